"""The local runtime: a subprocess in the method's own locked environment, without isolation."""

import os

from relbox.catalog import code
from relbox.catalog.environments import environment
from relbox.catalog.manifest import Flavour, find_folder
from relbox.errors import RelboxError
from relbox.runtimes.base import SOCKET_NAME, Launch, Process, Program, Runtime
from relbox.runtimes.child import ChildProcess, scratch_folder


class LocalRuntime(Runtime):
    name = "local"

    def resolve(self, method: str, flavour: Flavour) -> Program:
        folder = find_folder(method)
        if folder is None:
            raise RelboxError(f"{method} is an image, and images run only in the docker or apptainer runtime.")
        digest = code.code_digest(folder, flavour)
        venv = environment(folder.lock(flavour), self.settings)
        location = (str(venv), str(code.method_code(folder, digest, venv, self.settings)))
        return Program(title=method, code_digest=digest, location=location, built_in=folder.built_in)

    def start(self, program: Program, launch: Launch) -> Process:
        venv, sources = program.location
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
