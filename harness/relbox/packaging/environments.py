"""Locking a method's requirements, and installing a lock into a cached virtual environment, both with uv."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.catalog import METHODS
from relbox.packaging.manifest import Flavour, MethodFolder

PYTHON_VERSION = "3.11"
SITE_PACKAGES = f"lib/python{PYTHON_VERSION}/site-packages"
IMAGE_VENV = "/opt/relbox/venv"
_PLATFORMS = [f"python_version == '{PYTHON_VERSION}' and sys_platform != 'win32'"]


def write_lock(requirements: Sequence[Path], target: Path, settings: Settings, *, cpu_torch: bool = False) -> None:
    """Resolve for Linux and macOS, with hashes and without index addresses. Pins in `target` stay where they can."""
    arguments = ["pip", "compile", *map(str, requirements), "--universal", "--generate-hashes", "--no-header"]
    arguments += ["--python-version", PYTHON_VERSION, "--fork-strategy", "fewest", "--no-annotate"]
    with tempfile.TemporaryDirectory() as project:
        # uv takes the platforms to resolve for from a project file only.
        Path(project, "pyproject.toml").write_text(f"[tool.uv]\nenvironments = {_PLATFORMS}\n")
        arguments += ["--project", project, "--output-file", str(target)]
        _uv([*arguments, *_torch_source(settings, cpu_torch)], settings)


def lock_method(method: MethodFolder, settings: Settings) -> list[Path]:
    own = method.folder / "requirements.in"
    if not own.exists():
        raise RelboxError(f"{own} does not exist. List the method's packages there; without it the SDK's lock is used.")
    flavours: list[Flavour] = ["cpu", "cuda"] if method.torch else ["cpu"]
    for flavour in flavours:
        cpu_torch = method.torch and flavour == "cpu"
        write_lock([METHODS / "sdk" / "requirements.in", own], method.lock_path(flavour), settings, cpu_torch=cpu_torch)
    return [method.lock_path(flavour) for flavour in flavours]


def environment(lock: Path, settings: Settings, *, for_image: bool = False, extras: Sequence[str] = ()) -> Path:
    """The environment with exactly this lock, and `extras` (arguments of `pip install`) on top. Built once.

    On Linux an image holds the very packages that the local runtime uses.
    """
    machine = {"arm64": "aarch64"}.get(platform.machine(), platform.machine())
    target = ["--python-platform", f"{machine}-manylinux_2_36"] if for_image and sys.platform != "linux" else []
    venv = settings.cache / "environments" / files.value_digest([files.file_digest(lock), target, extras])[:16]
    with files.locked(venv):
        if not (venv / "complete").exists() or not (venv / "bin" / "python").exists():
            print(f"Installing the locked packages of {lock.parent.name} (once)...", file=sys.stderr)
            _uv(["venv", "--clear", "--no-project", "--python", PYTHON_VERSION, str(venv)], settings)
            source = _torch_source(settings, cpu_torch=bool(re.search(r"^torch==\S+\+cpu", lock.read_text(), re.M)))
            install = ["pip", "install", "--python", str(venv), *target, *source]
            _uv([*install, "--require-hashes", "--no-deps", "--requirements", str(lock)], settings)
            if extras:
                _uv([*install, *extras], settings)
            else:
                _compile(venv)
            (venv / "complete").touch()
    return venv


def _compile(venv: Path) -> None:
    # Containers are read-only, so bytecode must exist beforehand. It names the image's path, not the user's home.
    # A few packages ship files that do not compile, such as templates; they are never imported.
    arguments = ["-m", "compileall", "-qq", "-j", "0", "-x", r"/tests/|/transformers/models/"]
    subprocess.run(
        [venv / "bin" / "python", *arguments, "-d", f"{IMAGE_VENV}/{SITE_PACKAGES}", venv / SITE_PACKAGES],
        capture_output=True,
        check=False,
    )


def _torch_source(settings: Settings, cpu_torch: bool) -> list[str]:
    """Torch's CPU build is not on the default index: it comes from pip's wheel folders, or from PyTorch itself."""
    if not cpu_torch:
        return []
    for folder in settings.environ.get("PIP_FIND_LINKS", "").split():
        if any(Path(folder).glob("torch-*+cpu-*.whl")):
            return ["--find-links", folder]
    return ["--torch-backend", "cpu"]


def _uv(arguments: Sequence[str], settings: Settings) -> None:
    import uv

    environ = dict(settings.environ or os.environ)
    if "PIP_INDEX_URL" in environ:
        environ.setdefault("UV_DEFAULT_INDEX", environ["PIP_INDEX_URL"])
    result = subprocess.run([uv.find_uv_bin(), "--quiet", *arguments], env=environ, capture_output=True, text=True)
    if result.returncode:
        raise RelboxError(f"`uv {' '.join(arguments[:2])}` failed:\n{result.stderr.strip()}")
