"""The Apptainer runtime, for clusters: the method's image as a SIF file, without the host's folders or a network."""

import contextlib
import csv
import io
import os
import shutil
from pathlib import Path

import msgspec

from relbox.core import cache
from relbox.core.errors import InfrastructureError, RelboxError
from relbox.core.image import Image
from relbox.core.scratch import scratch_folder
from relbox.core.settings import Settings
from relbox.packaging.engine import engine_errors
from relbox.packaging.images import check_protocol
from relbox.packaging.manifest import Flavour, find_folder
from relbox.runtimes import sif
from relbox.runtimes.base import SOCKET_MOUNT, WEIGHTS_MOUNT, Launch, Process, Program, Runtime
from relbox.runtimes.child import ChildProcess
from relbox.runtimes.docker import DockerRuntime

_HOME = "/home/relbox"
_FILE_SOURCES = {"docker-archive": sif.from_archive, "sif": sif.from_file}
# Sites bind their shared disks into every container, and the labels lie on those.
_ISOLATION_OPTIONS = ["--containall", "--cleanenv", "--no-eval", "--no-mount", "cwd,bind-paths,hostfs"]
# For the same reason Apptainer gets none of its own variables, such as APPTAINER_BIND.
_HOST_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "HOME", "USER")


def can_mount() -> bool:
    return os.access("/dev/fuse", os.R_OK | os.W_OK)


class ApptainerRuntime(Runtime):
    name = "apptainer"
    private_folders = ("/tmp", "/var/tmp", "/dev/shm", _HOME, SOCKET_MOUNT)

    def __init__(self, settings: Settings) -> None:
        if not shutil.which("apptainer", path=settings.environ.get("PATH")):
            raise InfrastructureError("`apptainer` is not on PATH; install it, or load its module.")
        super().__init__(settings)

    def resolve(self, method: str, flavour: Flavour) -> Program:
        """An engine, where one answers, builds folders and finds images. Without one, Apptainer pulls."""
        kind, colon, name = method.partition(":")
        if colon and kind in _FILE_SOURCES:
            if not (file := Path(name).expanduser().absolute()).is_file():
                raise RelboxError(f"{method} names {file}, which is not a file.")
            return self._program(method, _FILE_SOURCES[kind](file, self.settings))
        try:
            engine = DockerRuntime(self.settings)
        except InfrastructureError:
            if find_folder(method):
                raise RelboxError(
                    f"Building the image of {method} needs Docker, and no engine answers. Build it on a machine that "
                    "has one. Then name it here as REPOSITORY@sha256:... (from `relbox publish`), as "
                    "docker-archive:FILE (from `docker save`) or as sif:FILE."
                ) from None
            if method.startswith("sha256:"):
                raise RelboxError(f"No engine here has {method}, and an id cannot be pulled.") from None
            return self._program(method, sif.from_registry(method, self.settings))
        with contextlib.closing(engine), engine_errors():
            source = engine.resolve(method, flavour)
            found = sif.from_engine(engine.api, source.target, source.identity, self.settings)
            return self._program(method, found, source)

    def find(self, image: Image, owner: str) -> Program:
        if found := sif.find(image, self.settings):
            return self._program(f"the image of {owner}", found)
        return super().find(image, owner)

    def load(self, archive: Path) -> None:
        sif.from_archive(archive, self.settings)

    def keep(self, program: Program) -> None:
        if program.image and (found := sif.find(program.image, self.settings)):
            sif.keep(found, self.settings)

    def start(self, program: Program, launch: Launch) -> Process:
        sockets, scratch = self.socket_folder(), scratch_folder(self.settings)
        weights = {name: f"{WEIGHTS_MOUNT}/{name}" for name in launch.weights}
        command = [
            "apptainer",
            "--silent",
            "run",
            *_ISOLATION_OPTIONS,
            "--workdir",
            str(scratch),
            "--home",
            _HOME,
        ]
        command += ["--pwd", "/tmp", "--hostname", "relbox", *_mount(sockets, SOCKET_MOUNT)]
        for name, folder in launch.weights.items():
            command += _mount(folder, weights[name], "ro")
        if not launch.network:
            command += ["--net", "--network", "none"]
        host, inside = self.settings.environ, self.variables(launch)
        if launch.gpus:
            command.append("--nv")
            if devices := host.get("CUDA_VISIBLE_DEVICES") if launch.gpus == "all" else launch.gpus:
                inside["CUDA_VISIBLE_DEVICES"] = devices
        variables = {name: host[name] for name in _HOST_VARIABLES if name in host}
        variables |= {f"APPTAINERENV_{name}": value for name, value in inside.items()}
        return ChildProcess(
            [*command, program.target], variables, socket_folder=sockets, scratch=scratch, weights=weights
        )

    def check_program(self, program: Program) -> None:
        cache.require_intact(Path(program.target).parent)

    def _program(self, title: str, found: sif.Sif, source: Program | None = None) -> Program:
        check_protocol(title, found.labels)
        image = found.image
        if source and source.image:
            image = msgspec.structs.replace(source.image, sif_digest=image.sif_digest)
        return Program(
            title=title,
            code_digest=source.code_digest if source else str(image.id or image.sif_digest).removeprefix("sha256:"),
            image=image,
            target=found.path if can_mount() else str(sif.unpacked(found, self.settings)),
            built_in=bool(source and source.built_in),
        )


def _mount(source: Path, target: str, *options: str) -> list[str]:
    """Apptainer reads the value as a CSV row, so a path may hold commas and colons."""
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(["type=bind", f"source={source}", f"destination={target}", *options])
    return ["--mount", row.getvalue()]
