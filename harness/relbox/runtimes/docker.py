"""The Docker runtime, for Podman's engine too: one locked-down container for each phase."""

import contextlib
import dataclasses
import functools
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import docker
from docker.types import DeviceRequest, LogConfig, Mount

from relbox.core import janitor
from relbox.core.errors import InfrastructureError, RelboxError
from relbox.core.settings import Settings
from relbox.packaging import images
from relbox.packaging.builder import Inspected
from relbox.packaging.engine import connect, engine_errors, remove_container
from relbox.packaging.manifest import Flavour, find_folder
from relbox.packaging.registries import ImageStore
from relbox.runtimes.base import HOSTS, SOCKET_MOUNT, SOCKET_NAME, WEIGHTS_MOUNT, Launch, Process, Program, Runtime
from relbox.runtimes.relay import Relays

_NOBODY = "65534:65534"
_MAX_PROCESSES = 4096


def cannot_see_files(error: docker.errors.APIError) -> bool:
    """Whether the engine refused a container because it lacks a folder of this machine."""
    return "bind source path does not exist" in str(error.explanation)


class DockerRuntime(Runtime):
    name = "docker"
    private_folders = ("/tmp", "/dev/shm", "/dev/mqueue", SOCKET_MOUNT)

    def __init__(self, settings: Settings) -> None:
        self.api = connect(settings)
        with engine_errors():
            self.facts: dict[str, Any] = self.api.info()
        super().__init__(settings)
        self.owner = settings.environ.get("RELBOX_OWNER") or uuid.uuid4().hex
        janitor.watch("owner", self.owner)
        self.labels = {janitor.OWNER_LABEL: self.owner}
        self.store = ImageStore(self.api, settings, containerd="io.containerd.snapshotter" in str(self.facts))
        self._relays = Relays(self.api, self.labels, settings)
        path = getattr(self.api.get_adapter(self.api.base_url), "socket_path", None)
        self.socket = Path(path) if path else None
        """The engine's own, unless the engine is remote."""
        # A Unix socket in a mounted folder crosses neither a virtual machine nor a network, and SELinux forbids it.
        self.shares_folders = (
            sys.platform == "linux"
            and self.socket is not None
            and "Docker Desktop" not in self.facts["OperatingSystem"]
            and "name=selinux" not in str(self.facts.get("SecurityOptions"))
        )
        # A harness that is itself a container shares a named volume with its methods, and gives each one folder of it.
        self._socket_roots = (self.sockets, self.sockets)
        if volume := settings.environ.get("RELBOX_SOCKET_VOLUME"):
            with engine_errors():
                self._socket_roots = (Path(SOCKET_MOUNT), Path(self.api.inspect_volume(volume)["Mountpoint"]))
            self.shares_folders = True

    @property
    def rootless(self) -> bool:
        """Podman does not always say so, but the owner of the engine's socket tells."""
        return self.socket is not None and self.socket.stat().st_uid != 0

    @property
    def can_cap_cpus(self) -> bool:
        """A rootless engine is seldom given the kernel's controller for that, and Podman claims it all the same."""
        return bool(self.facts.get("CpuCfsQuota")) and not (self.rootless and sys.platform == "linux")

    def resolve(self, method: str, flavour: Flavour) -> Program:
        if method.startswith(("sif:", "docker-archive:")):
            raise RelboxError(f"{method} is a file, and runs only with `--runtime apptainer`.")
        folder = find_folder(method)
        with engine_errors():
            if folder is None:
                return self._program(method, self.store.fetch(method), built_here=False)
            found = images.method_image(self.api, folder, flavour, self.settings)
            return dataclasses.replace(self._program(method, found, built_here=True), built_in=folder.built_in)

    def adopt(self, title: str, folder: Path) -> Program:
        with engine_errors():
            return self._program(title, images.kept_code_image(self.api, folder, self.settings), built_here=True)

    def load(self, archive: Path) -> None:
        with engine_errors():
            self.store.load(archive)

    def within_limits(self, launch: Launch) -> Launch:
        cpus, memory_bytes = self.facts["NCPU"], self.facts["MemTotal"]
        memory_bytes = launch.memory_bytes if launch.memory_bytes <= memory_bytes else memory_bytes * 9 // 10
        return dataclasses.replace(launch, cpus=min(launch.cpus, cpus), memory_bytes=memory_bytes)

    def start(self, program: Program, launch: Launch) -> Process:
        launch = self.within_limits(launch)
        with engine_errors():
            if self.shares_folders:
                try:
                    return self._start_with_shared_folder(program, launch)
                except docker.errors.APIError as error:
                    if not cannot_see_files(error):
                        raise
                    self.shares_folders = False
            return self._start_with_relay(program, launch)

    def keep(self, program: Program) -> None:
        with engine_errors():
            self.api.tag(program.target, "localhost/relbox-predictors", program.identity[-12:])

    def check_health(self) -> None:
        with engine_errors():
            self.api.ping()

    def close(self) -> None:
        owned = {"label": f"{janitor.OWNER_LABEL}={self.owner}"}
        with contextlib.suppress(InfrastructureError), engine_errors():
            self._relays.close()
            # An engine that was restarted removes the containers, and keeps their scratch volumes.
            if not self.api.containers(all=True, filters=owned) and not self.api.volumes(owned)["Volumes"]:
                janitor.forget("owner", self.owner)
        super().close()

    def _program(self, title: str, found: Inspected, *, built_here: bool) -> Program:
        labels = found["Config"].get("Labels") or {}
        images.check_protocol(title, labels)
        image = self.store.identify(title, found)
        # A stranger's label could claim any code.
        code_digest = labels[images.CODE_LABEL] if built_here else str(image.id)
        return Program(title=title, code_digest=code_digest.removeprefix("sha256:"), image=image, target=found["Id"])

    def _start_with_shared_folder(self, program: Program, launch: Launch) -> Process:
        sockets = self.socket_folder(self._socket_roots[0])
        on_host = self._socket_roots[1] / sockets.name
        mounts = [Mount(SOCKET_MOUNT, str(on_host), type="bind")]
        for name, path in launch.weights.items():
            mounts.append(Mount(f"{WEIGHTS_MOUNT}/{name}", str(path), type="bind", read_only=True))
        if not launch.network:
            (sockets / "hosts").write_text(HOSTS)
            (sockets / "hosts").chmod(0o444)
            mounts.append(Mount("/etc/hosts", str(on_host / "hosts"), type="bind", read_only=True))
        # The engine then sets up no network at all, which halves the start. That leaves /etc/hosts to us.
        return self._run(program, launch, mounts, sockets, lambda: None, network_disabled=not launch.network)

    def _start_with_relay(self, program: Program, launch: Launch) -> Process:
        sockets = self.socket_folder()
        mounts = [self._relays.upload(path, f"{WEIGHTS_MOUNT}/{name}") for name, path in launch.weights.items()]
        relay = self._relays.start(sockets / SOCKET_NAME)
        try:
            return self._run(program, launch, [relay.mount, *mounts], sockets, relay.stop, network_disabled=False)
        except BaseException:
            relay.stop()
            raise

    def _run(
        self,
        program: Program,
        launch: Launch,
        mounts: list[Mount],
        sockets: Path,
        after_stop: Callable[[], None],
        *,
        network_disabled: bool,
    ) -> Process:
        devices = {"count": -1} if launch.gpus == "all" else {"device_ids": (launch.gpus or "").split(",")}
        # An engine refuses a cap that it cannot enforce. The variables limit threads, and the server watches memory.
        can_cap_memory = self.facts.get("MemoryLimit")
        host = self.api.create_host_config(
            network_mode="host" if launch.network else "none",
            extra_hosts=None if network_disabled else {"relbox": "127.0.0.1"},
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            nano_cpus=launch.cpus * 10**9 if self.can_cap_cpus else None,
            mem_limit=launch.memory_bytes if can_cap_memory else None,
            memswap_limit=launch.memory_bytes if can_cap_memory else None,
            shm_size=launch.memory_bytes,
            pids_limit=_MAX_PROCESSES if self.facts.get("PidsLimit") else None,
            mounts=[*mounts, Mount("/tmp", None, type="volume", labels=self.labels)],
            device_requests=[DeviceRequest(capabilities=[["gpu"]], **devices)] if launch.gpus else None,
            # Its output reaches the harness alone, so that an image cannot fill the engine's disk with logs.
            log_config=LogConfig(type="none"),
            auto_remove=True,
        )
        container = self.api.create_container(
            program.target,
            hostname="relbox",
            network_disabled=network_disabled,
            # A rootless engine has fewer user ids than the host, and the user's own may not be among them.
            user=f"{os.getuid()}:{os.getgid()}" if os.getuid() and not self.rootless else _NOBODY,
            environment=self.variables(launch),
            labels=self.labels,
            healthcheck={"test": ["NONE"]},
            host_config=host,
            use_config_proxy=False,
        )["Id"]
        remove = functools.partial(remove_container, self.api, container)
        try:
            output = self.api.attach(container, stream=True)
            self.api.start(container)
        except BaseException:
            remove()
            raise
        weights = {name: f"{WEIGHTS_MOUNT}/{name}" for name in launch.weights}
        return _Container(sockets, weights, output, [remove, after_stop])


class _Container(Process):
    def __init__(
        self, sockets: Path, weights: dict[str, str], output: Iterator[bytes], removals: list[Callable[[], None]]
    ) -> None:
        super().__init__(sockets / SOCKET_NAME, weights, output)
        self._removals = removals

    def stop(self) -> None:
        for remove in self._removals:
            remove()
        shutil.rmtree(self.socket.parent, ignore_errors=True)
