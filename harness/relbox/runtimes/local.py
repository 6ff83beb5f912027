"""The local runtime: a subprocess in the method's own locked environment, without isolation."""

import collections
import contextlib
import csv
import os
from pathlib import Path

from relbox.core import cache
from relbox.core.errors import InfrastructureError, RelboxError
from relbox.core.scratch import scratch_folder
from relbox.packaging import code
from relbox.packaging.environments import SITE_PACKAGES, environment
from relbox.packaging.manifest import Flavour, find_folder, tree_digest
from relbox.runtimes.base import SOCKET_NAME, Launch, Process, Program, Runtime
from relbox.runtimes.child import ChildProcess


class LocalRuntime(Runtime):
    name = "local"

    def resolve(self, method: str, flavour: Flavour) -> Program:
        folder = find_folder(method)
        if folder is None:
            raise RelboxError(f"{method} is an image, and images run only in the docker or apptainer runtime.")
        digest = code.code_digest(folder, flavour)
        venv = environment(folder.lock(flavour), self.settings)
        with contextlib.suppress(PermissionError):
            os.utime(venv)  # Pruning goes by last use.
        frozen = code.method_code(folder, flavour, digest, venv, self.settings)
        return Program(title=method, code_digest=digest, target=str(venv), code=frozen, built_in=folder.built_in)

    def adopt(self, title: str, folder: Path) -> Program:
        """The program whose code folder was kept elsewhere, as in a saved predictor."""
        sources = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
        digest, venv = tree_digest(sources), environment(folder / code.LOCK_FILE, self.settings)
        frozen = code.frozen_code(sources, digest, venv, self.settings, {})
        return Program(title=title, code_digest=digest, target=str(venv), code=frozen)

    def start(self, program: Program, launch: Launch) -> Process:
        venv, sources = program.target, str(program.code)
        sockets, scratch = self.socket_folder(), scratch_folder(self.settings)
        variables = launch.environment | {
            "PATH": os.pathsep.join([f"{venv}/bin", os.defpath]),
            "PYTHONPATH": sources,
            "PYTHONUNBUFFERED": "1",
            "HOME": str(scratch),
            "TMPDIR": str(scratch),
            "RELBOX_SOCKET": str(sockets / SOCKET_NAME),
        }
        devices = self.settings.environ.get("CUDA_VISIBLE_DEVICES") if launch.gpus == "all" else launch.gpus or ""
        if devices is not None:
            variables["CUDA_VISIBLE_DEVICES"] = devices
        return ChildProcess(
            [f"{venv}/bin/python", "-m", "relbox_sdk.serve", sources],
            variables,
            socket_folder=sockets,
            scratch=scratch,
            weights={name: str(folder) for name, folder in launch.weights.items()},
        )

    def check_program(self, program: Program) -> None:
        assert program.code
        cache.require_intact(program.code.parent)
        venv = Path(program.target)
        if not _is_as_installed(venv):
            (venv / "complete").unlink(missing_ok=True)
            raise InfrastructureError(
                f"The environment {venv} was damaged, and the next command installs it again. If this recurs, run "
                "`uv cache clean`."
            )


def _is_as_installed(venv: Path) -> bool:
    """Compare each file's size with its wheel's list, and its time with the install's. Too slow for every run."""
    sizes = collections.defaultdict(set)  # Two wheels may hold one path.
    try:
        installed = (venv / "complete").stat().st_mtime
        for record in (venv / SITE_PACKAGES).glob("*.dist-info/RECORD"):
            for name, _, size in csv.reader(record.read_text(encoding="utf-8").splitlines()):
                if size and not name.endswith(".pyc"):
                    sizes[name].add(int(size))
        found = ((name, (venv / SITE_PACKAGES / name).stat()) for name in sizes)
        return all(status.st_size in sizes[name] and status.st_mtime <= installed for name, status in found)
    except (OSError, ValueError):
        return False
