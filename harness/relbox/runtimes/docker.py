"""The Docker runtime: one locked-down container for each phase, reached over a Unix socket."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import docker
from docker.types import DeviceRequest, LogConfig, Mount

from relbox.core import janitor
from relbox.core.errors import InfrastructureError, RelboxError
from relbox.core.image import Image
from relbox.core.settings import Settings
from relbox.packaging import images
from relbox.packaging.manifest import Flavour, find_folder
from relbox.runtimes.base import (
    SOCKET_MOUNT,
    SOCKET_NAME,
    WEIGHTS_MOUNT,
    Launch,
    Process,
    Program,
    Runtime,
    is_digest_reference,
)
from relbox_sdk.wire import PROTOCOL_VERSION

_NOBODY = "65534:65534"
_MAX_PROCESSES = 4096


@contextlib.contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        raise InfrastructureError(f"The Docker engine refused: {error.explanation}") from None
    except docker.errors.DockerException as error:
        raise InfrastructureError(f"No Docker engine answers ({type(error).__name__}); start one.") from None
    except OSError as error:
        # The client's connection errors are OSErrors without a number.
        raise InfrastructureError(
            f"The Docker engine was lost: {error}" if error.errno is None else str(error)
        ) from None


def connect(settings: Settings) -> docker.APIClient:
    with engine_errors():
        return docker.from_env(environment=settings.environ, timeout=600, max_pool_size=64).api


def check_protocol(method: str, labels: Mapping[str, str]) -> None:
    version = labels.get(images.PROTOCOL_LABEL)
    if version != str(PROTOCOL_VERSION):
        speaks = f"speaks protocol version {version[:20]!r}" if version else f"has no {images.PROTOCOL_LABEL} label"
        raise RelboxError(f"The image {method} {speaks}, and this relbox speaks version {PROTOCOL_VERSION}.")


class DockerRuntime(Runtime):
    name = "docker"

    def __init__(self, settings: Settings) -> None:
        self.api = connect(settings)
        super().__init__(settings)
        self.owner = settings.environ.get("RELBOX_OWNER") or uuid.uuid4().hex
        janitor.watch("owner", self.owner)
        # A harness that is itself a container shares a named volume with its methods, and gives each one folder of it.
        self._socket_roots = (self.sockets, self.sockets)
        if volume := settings.environ.get("RELBOX_SOCKET_VOLUME"):
            with engine_errors():
                self._socket_roots = (Path(SOCKET_MOUNT), Path(self.api.inspect_volume(volume)["Mountpoint"]))

    def resolve(self, method: str, flavour: Flavour) -> Program:
        folder = find_folder(method)
        with engine_errors():
            found = images.method_image(self.api, folder, flavour, self.settings) if folder else self._fetch(method)
        labels = found["Config"].get("Labels") or {}
        check_protocol(method, labels)
        return Program(
            title=method,
            # A stranger's label could claim any code.
            code_digest=(labels["org.relbox.code"] if folder else found["Id"]).removeprefix("sha256:"),
            image=Image(id=found["Id"], digest=_pullable(method, found)),
            target=found["Id"],
            built_in=bool(folder and folder.built_in),
        )

    def start(self, program: Program, launch: Launch) -> Process:
        sockets = self.socket_folder(self._socket_roots[0])
        on_host = self._socket_roots[1] / sockets.name
        weights = {name: f"{WEIGHTS_MOUNT}/{name}" for name in launch.weights}
        mounts = [
            Mount(SOCKET_MOUNT, str(on_host), type="bind"),
            Mount("/tmp", None, type="volume", labels={janitor.OWNER_LABEL: self.owner}),
            *(Mount(weights[name], str(path), type="bind", read_only=True) for name, path in launch.weights.items()),
        ]
        if not launch.network:
            (sockets / "hosts").write_text("127.0.0.1 localhost relbox\n")
            (sockets / "hosts").chmod(0o444)
            mounts.append(Mount("/etc/hosts", str(on_host / "hosts"), type="bind", read_only=True))
        devices = {"count": -1} if launch.gpus == "all" else {"device_ids": (launch.gpus or "").split(",")}
        host = self.api.create_host_config(
            network_mode="host" if launch.network else "none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            nano_cpus=launch.cpus * 10**9,
            mem_limit=launch.memory_bytes,
            memswap_limit=launch.memory_bytes,
            shm_size=launch.memory_bytes,
            pids_limit=_MAX_PROCESSES,
            mounts=mounts,
            device_requests=[DeviceRequest(capabilities=[["gpu"]], **devices)] if launch.gpus else None,
            # Its output reaches the harness alone, so that an image cannot fill the engine's disk with logs.
            log_config=LogConfig(type="none"),
            auto_remove=True,
        )
        with engine_errors():
            container = self.api.create_container(
                program.target,
                hostname="relbox",
                # The engine then sets up no network at all, which halves the start. That leaves /etc/hosts to us.
                network_disabled=not launch.network,
                user=f"{os.getuid()}:{os.getgid()}" if os.getuid() else _NOBODY,
                environment=launch.environment,
                labels={janitor.OWNER_LABEL: self.owner},
                healthcheck={"test": ["NONE"]},
                host_config=host,
                use_config_proxy=False,
            )["Id"]
            try:
                output = self.api.attach(container, stream=True)
                self.api.start(container)
            except BaseException:
                remove_container(self.api, container)
                raise
        return _Container(self.api, container, sockets, weights, output)

    def keep(self, program: Program) -> None:
        with engine_errors():
            self.api.tag(program.target, "localhost/relbox-predictors", program.identity[-12:])

    def check_health(self) -> None:
        with engine_errors():
            self.api.ping()

    def close(self) -> None:
        owned = {"label": f"{janitor.OWNER_LABEL}={self.owner}"}
        with contextlib.suppress(InfrastructureError), engine_errors():
            # An engine that was restarted removes the containers, and keeps their scratch volumes.
            if not self.api.containers(all=True, filters=owned) and not self.api.volumes(owned)["Volumes"]:
                janitor.forget("owner", self.owner)
        super().close()

    def _fetch(self, reference: str) -> dict[str, Any]:
        """An id or a digest names one image for ever. A tag that came from a registry is looked up there again."""
        if reference.startswith(("sif:", "docker-archive:")):
            raise RelboxError(f"{reference} is a file, and runs only with `--runtime apptainer`.")
        local = images.inspect(self.api, reference)
        if local and (is_digest_reference(reference) or not _pullable(reference, local)):
            return local
        if reference.startswith("sha256:"):
            raise RelboxError(f"This engine has no image {reference}, and a local id cannot be pulled.")
        return images.pull(self.api, reference)


def _pullable(reference: str, image: dict[str, Any]) -> str | None:
    """The image's digest in a registry, preferably in the repository that `reference` names."""
    if is_digest_reference(reference):
        return reference
    # Some engines list a digest for every tag, pushed or not.
    digests = [digest for digest in image.get("RepoDigests") or () if not digest.startswith("localhost/relbox")]
    repository = docker.utils.parse_repository_tag(reference)[0]
    return min(digests, key=lambda digest: not digest.startswith(f"{repository}@"), default=None)


def remove_container(api: docker.APIClient, container: str) -> None:
    with contextlib.suppress(InfrastructureError), engine_errors():
        try:
            api.remove_container(container, force=True, v=True)
        except docker.errors.APIError as error:
            if error.status_code == 409:  # The engine is already removing it.
                api.wait(container, condition="removed", timeout=30)


class _Container(Process):
    def __init__(
        self, api: docker.APIClient, container: str, sockets: Path, weights: dict[str, str], output: Iterator[bytes]
    ) -> None:
        super().__init__(sockets / SOCKET_NAME, weights, output)
        self._api = api
        self._container = container

    def stop(self) -> None:
        remove_container(self._api, self._container)
        shutil.rmtree(self.socket.parent, ignore_errors=True)
