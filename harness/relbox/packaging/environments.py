"""Installing a lock into a cached virtual environment, with uv."""

import collections
import csv
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from relbox.core import files
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.locks import WHEEL_PATTERN, Lock

IMAGE_VENV = "/opt/relbox/venv"
_ARM_LINUX = {"sys_platform": "linux", "platform_machine": "aarch64"}


def environment(
    path: Path,
    settings: Settings,
    *,
    trusted: bool = False,
    image_machine: str | None = None,
    extras: Sequence[str] = (),
) -> Path:
    """The environment with exactly this lock, and `extras` (arguments of `pip install`) on top. Built once.

    Unless the lock is built in or `trusted`, none of its packages' code runs here. `image_machine` is the processor of
    the Linux image that it is for. On Linux an image usually holds the very packages that the sandbox uses.
    """
    lock = Lock(path)
    foreign = image_machine and (sys.platform, platform.machine()) != ("linux", image_machine)
    target = ["--python-platform", f"{image_machine}-manylinux_2_36"] if foreign else []
    markers = {"sys_platform": "linux", "platform_machine": str(image_machine)} if foreign else {}

    def install(venv: Path) -> None:
        say(f"Installing the locked packages of {lock.path.parent.name} (once)...")
        source = cpu_torch_source(settings) if needs_cpu_torch_source(lock, markers) else []
        command = ["pip", "install", "--python", str(venv), *target, *source]
        _install(command, lock, settings, trusted=trusted or lock.built_in)
        if extras:
            run_uv([*command, *extras], settings)
        else:
            compile_packages(venv)

    return build_once([files.file_digest(lock.path), target, extras], lock.python, install, settings)


def build_once(key: object, python: str, fill: Callable[[Path], None], settings: Settings) -> Path:
    """The cached environment with this key. `python` is a version or an interpreter, and `fill` adds the packages."""
    venv = settings.cache / "environments" / files.value_digest(key)[:16]
    with files.locked(venv):
        if not (venv / "complete").exists() or not (venv / "bin" / "python").exists():
            run_uv(["venv", "--clear", "--no-project", "--python", python, str(venv)], settings)
            fill(venv)
            (venv / "complete").touch()
    return venv


def compile_packages(venv: Path) -> None:
    """A method cannot write bytecode, so it must exist beforehand. Files that do not compile are never imported."""
    inside = IMAGE_VENV / site_packages(venv).relative_to(venv)
    compile_all(venv, site_packages(venv), inside, "-j", "0", "-x", r"/tests/|/transformers/models/")


def _install(command: Sequence[str], lock: Lock, settings: Settings, *, trusted: bool) -> None:
    if not trusted and (options := [entry for entry in lock.requirements if entry.startswith("-")]):
        raise RelboxError(f"{lock.path} holds `{options[0]}`, which `relbox lock` never writes; lock it again.")
    with tempfile.NamedTemporaryFile("w", suffix=".txt", encoding="utf-8") as file:
        file.write(WHEEL_PATTERN.sub(lambda wheel: lock.wheels[wheel[1]].absolute().as_uri(), lock.text))
        file.flush()
        only_wheels = [] if trusted else ["--no-build"]
        try:
            run_uv([*command, "--require-hashes", "--no-deps", *only_wheels, "--requirements", file.name], settings)
        except RelboxError as error:
            advice = "\nBuild scripts do not run during an install. `relbox lock` builds the wheels that are missing."
            raise RelboxError(f"{error}{advice * ('disabled' in str(error))}") from None


def site_packages(venv: Path) -> Path:
    return min(venv.glob("lib/python3.*/site-packages"))


def base_python(venv: Path) -> Path:
    """The interpreter that the environment is made from. No package of the lock can have replaced it."""
    return (venv / "bin" / "python").readlink()


def compile_all(venv: Path, folder: Path, path_in_image: Path | str, *options: str) -> None:
    """The bytecode names the image's path, not the user's home. No `.pth` file or module of the folder is run."""
    command = [base_python(venv), "-I", "-S", "-m", "compileall", "-qq", *options, "-d", path_in_image, folder]
    subprocess.run(command, capture_output=True, check=False)


def is_as_installed(venv: Path) -> bool:
    """Compare each file's size with its wheel's list, and its time with the install's. Too slow for every run."""
    sizes = collections.defaultdict(set)  # Two wheels may hold one path.
    try:
        installed, packages = (venv / "complete").stat().st_mtime, site_packages(venv)
        for record in packages.glob("*.dist-info/RECORD"):
            for name, _, size in csv.reader(record.read_text(encoding="utf-8").splitlines()):
                if size and not name.endswith(".pyc") and not name.startswith(".."):
                    sizes[name].add(int(size))
        found = ((name, (packages / name).stat()) for name in sizes)
        return all(status.st_size in sizes[name] and status.st_mtime <= installed for name, status in found)
    except (OSError, ValueError):
        return False


def needs_cpu_torch_source(lock: Lock, markers: Mapping[str, str]) -> bool:
    """Whether the hashes of the torch that this platform gets are those of `cpu_torch_source`.

    A lock made from PyTorch's index has that index's wheels for every platform. One made from a wheel folder has the
    folder's CPU build where that fits, and the default index's torch elsewhere, as on ARM. `markers` override this
    machine's.
    """
    from packaging.requirements import Requirement

    pins = [Requirement(entry) for entry in lock.requirements if entry.startswith("torch==")]

    def has_cpu_build(where: Mapping[str, str]) -> bool:
        facts = {**where, "python_version": lock.python, "python_full_version": f"{lock.python}.0"}
        return any("+cpu" in str(pin.specifier) and (not pin.marker or pin.marker.evaluate(facts)) for pin in pins)

    return has_cpu_build(markers) or has_cpu_build(_ARM_LINUX)


def cpu_torch_source(settings: Settings) -> list[str]:
    """Torch's CPU build is not on the default index: it comes from pip's wheel folders, or from PyTorch itself."""
    for folder in settings.environ.get("PIP_FIND_LINKS", "").split():
        if any(Path(folder).glob("torch-*+cpu-*.whl")):
            return ["--find-links", folder]
    return ["--torch-backend", "cpu"]


def run_uv(arguments: Sequence[str], settings: Settings, folder: Path | None = None) -> str:
    import uv

    environ = dict(settings.environ or os.environ)
    if "PIP_INDEX_URL" in environ:
        environ.setdefault("UV_DEFAULT_INDEX", environ["PIP_INDEX_URL"])
    command = [uv.find_uv_bin(), "--quiet", *arguments]
    result = subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True)
    if result.returncode:
        raise RelboxError(f"`uv {' '.join(arguments[:2])}` failed:\n{result.stderr.strip()[-4000:]}")
    return result.stdout
