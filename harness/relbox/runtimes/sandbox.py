"""The sandbox runtime: the method's locked environment in Linux namespaces, laid out like an image.

This module decides what a method may see. `confine.py` makes it so.
"""

import itertools
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from relbox.core.errors import InfrastructureError
from relbox.core.settings import Settings
from relbox.packaging.code import IMAGE_CODE
from relbox.packaging.environments import IMAGE_VENV, base_python
from relbox.runtimes.base import HOSTS, SOCKET_MOUNT, WEIGHTS_MOUNT, Launch, Program
from relbox.runtimes.host import HostRuntime, Place

_Mount = tuple[str, object, object]

_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib64", "libexec", "include")
_SYSTEM = (
    *("/sys", "/nix/store", "/usr/local/cuda", "/usr/share/zoneinfo", "/usr/share/fonts"),
    *("/etc/ld.so.cache", "/etc/alternatives", "/etc/os-release"),
    *("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"),
)
_FOR_NETWORK = (
    *("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/ssl/certs", "/etc/ssl/cert.pem"),
    *("/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust", "/etc/ca-certificates"),
    "/usr/share/ca-certificates",
)
_GPU_DEVICES = ("nvidia*", "dxg")  # WSL reaches the GPU through dxg.


def check_sandbox() -> None:
    """Raise InfrastructureError where the platform has no sandbox."""
    if sys.platform != "linux":
        raise InfrastructureError("The sandbox needs Linux.")
    result = subprocess.run(_confined("/tmp", [], network=False), capture_output=True, text=True)
    if result.returncode:
        raise InfrastructureError(
            f"{result.stderr.strip()}. It needs Linux 5.12 or later, with user namespaces open to ordinary users. "
            "Containers close them, and so does Ubuntu's setting kernel.apparmor_restrict_unprivileged_userns."
        )


class SandboxRuntime(HostRuntime):
    name = "sandbox"
    private_folders = ("/tmp", "/dev/shm", SOCKET_MOUNT)

    def __init__(self, settings: Settings) -> None:
        check_sandbox()
        super().__init__(settings)

    def place(self, program: Program, launch: Launch, shared: Path, scratch: Path) -> Place:
        scratch = scratch.absolute()
        for name in ("root", "tmp"):
            (scratch / name).mkdir()
        weights = {name: f"{WEIGHTS_MOUNT}/{name}" for name in launch.weights}
        mounts = [
            *self._host_mounts(base_python(Path(program.target)), launch),
            ("read", program.target, IMAGE_VENV),
            ("read", program.code, IMAGE_CODE),
            *(("read", folder, weights[name]) for name, folder in launch.weights.items()),
            ("write", shared, SOCKET_MOUNT),
            ("write", scratch / "tmp", "/tmp"),
            ("memory", launch.memory_bytes, "/dev/shm"),
        ]
        if not launch.network:
            (scratch / "hosts").write_text(HOSTS)
            mounts.append(("read", scratch / "hosts", "/etc/hosts"))
        wrapper = _confined(scratch / "root", mounts, network=launch.network)
        return Place(
            venv=IMAGE_VENV, code=IMAGE_CODE, shared=SOCKET_MOUNT, temporary="/tmp", weights=weights, wrapper=wrapper
        )

    def _host_mounts(self, python: Path, launch: Launch) -> list[_Mount]:
        """The system's programs and libraries, and the Python that the environment is made from."""
        prefixes = [Path("/"), Path("/usr"), Path("/usr/local"), python.parents[1], python.resolve().parents[1]]
        paths = [prefix / name for prefix in prefixes for name in _PROGRAM_FOLDERS]
        paths += map(Path, _SYSTEM + _FOR_NETWORK if launch.network else _SYSTEM)
        if launch.gpus:
            paths += [device for pattern in _GPU_DEVICES for device in Path("/dev").glob(pattern)]
        shown = [path for path in dict.fromkeys(paths) if path.exists()]
        # The machine's own Python packages are hidden, because some hold data: the demo's tables are one of them.
        hidden = [found for path in shown if "lib" in path.name for found in path.glob("python3*/*-packages")]
        private = [Path.home(), Path.cwd(), self.settings.cache.resolve(), self.settings.relbench_cache.resolve()]
        for path in shown:
            real = path.resolve()
            hidden += [path / each.relative_to(real) for each in private if real in each.parents and each.is_dir()]
        return [*(("read", path, path) for path in shown), *(("hide", "1m", path) for path in hidden)]


def _confined(root: Path | str, mounts: Iterable[_Mount], *, network: bool) -> list[str]:
    script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("confine.py"))]
    return [*script, os.fspath(root), "host" if network else "none", *map(str, itertools.chain(*mounts)), "--"]
