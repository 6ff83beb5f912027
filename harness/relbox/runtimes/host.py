"""What the sandbox and the local runtime share: a frozen code folder and a locked environment on this machine."""

import abc
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.core import cache, janitor
from relbox.core.errors import InfrastructureError, RelboxError
from relbox.core.runtimes import is_isolated
from relbox.core.scratch import scratch_folder
from relbox.packaging import code
from relbox.packaging.copied_packages import copied_environment
from relbox.packaging.environments import environment, is_as_installed, site_packages
from relbox.packaging.locks import Lock, current_lock
from relbox.packaging.manifest import Flavour, find_folder
from relbox.runtimes.base import SOCKET_NAME, Launch, Process, Program, Runtime
from relbox.runtimes.child import ChildProcess

# Where LightGBM's wheel for macOS looks for OpenMP: in Homebrew's folders and in MacPorts'.
_MAC_OPENMP = ("/opt/homebrew/opt/libomp", "/usr/local/opt/libomp", "/opt/local/lib/libomp")


def check_openmp() -> None:
    if sys.platform == "darwin" and not any(Path(folder).is_dir() for folder in _MAC_OPENMP):
        raise InfrastructureError("Outside Docker, LightGBM needs OpenMP on macOS; run `brew install libomp`.")


@dataclass(frozen=True, kw_only=True)
class Place:
    """A method's folders, as its process sees them."""

    venv: str
    code: str
    shared: str
    temporary: str
    weights: Mapping[str, str]
    wrapper: Sequence[str] = ()
    """The command that starts the process there."""

    @property
    def python(self) -> list[str]:
        return [*self.wrapper, f"{self.venv}/bin/python"]


class HostRuntime(Runtime):
    def resolve(self, method: str, flavour: Flavour) -> Program:
        folder = find_folder(method)
        if folder is None:
            raise RelboxError(f"{method} is an image, and images run only in the docker or apptainer runtime.")
        if folder.built_in and not folder.needs_lock:
            venv = copied_environment(self.settings)
        else:
            venv = self._environment(method, current_lock(folder, flavour))
        digest = code.code_digest(folder, flavour)
        frozen = code.method_code(folder, flavour, digest, venv, self.settings)
        return self._program(method, digest, venv, frozen, built_in=folder.built_in)

    def adopt(self, title: str, folder: Path) -> Program:
        sources, digest = code.kept_code(folder)
        venv = self._environment(title, Lock(folder / code.LOCK_FILE))
        frozen = code.frozen_code(sources, digest, venv, self.settings, {})
        return self._program(title, digest, venv, frozen, built_in=False)

    def start(self, program: Program, launch: Launch) -> Process:
        sockets, scratch = self.socket_folder(), scratch_folder(self.settings)
        place = self.place(program, launch, sockets, scratch)
        variables = self._variables(place, launch) | {"RELBOX_SOCKET": f"{place.shared}/{SOCKET_NAME}"}
        command = [*place.python, "-m", "relbox_sdk.serve", place.code]
        return ChildProcess(command, variables, socket_folder=sockets, scratch=scratch, weights=place.weights)

    def run_attached(self, program: Program, launch: Launch, module: str, folder: Path) -> int:
        """Run `python -m MODULE FOLDER WEIGHTS` on the user's terminal, and return its exit status.

        The folder is writable, and WEIGHTS is JSON that gives each of the weights' folders.
        """
        scratch = scratch_folder(self.settings)
        place = self.place(program, launch, folder, scratch)
        command = [*place.python, "-m", module, place.shared, json.dumps(place.weights)]
        variables = self._variables(place, launch)
        # In a session of its own it can use the terminal, and cannot type into the user's shell.
        with subprocess.Popen(command, env=variables, cwd=scratch, start_new_session=True) as child:
            janitor.watch("group", child.pid)
            try:
                return child.wait()
            finally:
                child.terminate()
                janitor.forget("group", child.pid)

    @abc.abstractmethod
    def place(self, program: Program, launch: Launch, shared: Path, scratch: Path) -> Place:
        """Set up where one process runs. The harness reads `shared` too, and `scratch` is the process's alone."""

    def check_program(self, program: Program) -> None:
        assert program.code
        cache.require_intact(program.code.parent)
        venv = Path(program.target)
        if not is_as_installed(venv):
            (venv / "complete").unlink(missing_ok=True)
            raise InfrastructureError(
                f"The environment {venv} was damaged, and the next command installs it again. If this recurs, run "
                "`uv cache clean`."
            )
        if (site_packages(venv) / "lightgbm").is_dir():
            check_openmp()

    def _variables(self, place: Place, launch: Launch) -> dict[str, str]:
        variables = self.variables(launch) | {
            "PATH": os.pathsep.join([f"{place.venv}/bin", os.defpath]),
            "PYTHONPATH": place.code,
            "PYTHONUNBUFFERED": "1",
            "HOME": place.temporary,
            "TMPDIR": place.temporary,
        }
        devices = self.settings.environ.get("CUDA_VISIBLE_DEVICES") if launch.gpus == "all" else launch.gpus or ""
        return variables if devices is None else variables | {"CUDA_VISIBLE_DEVICES": devices}

    def _environment(self, title: str, lock: Lock) -> Path:
        if lock.system_packages and is_isolated(self.name):
            raise RelboxError(
                f"{title} needs system packages, which only an image can pin. Run it with Docker, or install them "
                "on this machine and pass `--runtime local`."
            )
        return environment(lock.path, self.settings, trusted=not is_isolated(self.name))

    def _program(self, title: str, digest: str, venv: Path, frozen: Path, *, built_in: bool) -> Program:
        with contextlib.suppress(PermissionError):
            os.utime(venv)  # Pruning goes by last use.
        sandboxed = is_isolated(self.name)
        return Program(
            title=title, code_digest=digest, target=str(venv), code=frozen, built_in=built_in, sandboxed=sandboxed
        )
