"""Reaching a method's container when the engine cannot see this machine's files, as with Docker Desktop.

A second, small container shares a volume with the method's. It copies bytes between the method's socket there and its
own standard streams, which the engine's API carries here. The harness finds them on a local socket. So the
method's image needs nothing new, and neither container has a network.
"""

import contextlib
import socket
import tarfile
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import docker
from docker.types import LogConfig, Mount

from relbox.core.errors import InfrastructureError
from relbox.core.scratch import scratch_folder
from relbox.core.settings import Settings
from relbox.packaging.base_images import python_image
from relbox.packaging.builder import anonymous
from relbox.packaging.engine import engine_errors, remove_container
from relbox.runtimes.base import SOCKET_MOUNT, SOCKET_NAME

_BLOCK_BYTES = 1 << 20
# It writes one byte when the method may start, and another when it has reached the method's socket.
_PROGRAM = f"""
import os, socket, threading, time
os.chmod("{SOCKET_MOUNT}", 0o1777)
os.write(1, b"1")
method = socket.socket(socket.AF_UNIX)
while method.connect_ex("{SOCKET_MOUNT}/{SOCKET_NAME}"):
    time.sleep(0.005)
os.write(1, b"2")

def answer():
    with open(1, "wb", closefd=False) as output:
        while data := method.recv({_BLOCK_BYTES}):
            output.write(data)
            output.flush()
    os._exit(0)

threading.Thread(target=answer, daemon=True).start()
while data := os.read(0, {_BLOCK_BYTES}):
    method.sendall(data)
os._exit(0)
"""


class Relays:
    """The relays of one runtime, and the volumes that hold its weights."""

    def __init__(self, api: docker.APIClient, labels: Mapping[str, str], settings: Settings) -> None:
        self._api, self._labels, self._settings = api, dict(labels), settings
        self._uploaded: dict[Path, str] = {}
        self._lock = threading.Lock()

    def start(self, local_socket: Path) -> "Relay":
        """The socket appears when the method's server listens."""
        volume = self._api.create_volume(labels=self._labels)["Name"]
        mount = Mount(SOCKET_MOUNT, volume, type="volume", no_copy=True)
        return Relay(self._api, self._create(mount), mount, local_socket)

    def upload(self, folder: Path, target: str) -> Mount:
        """A read-only mount of a copy of the folder. The copy is made once for each command."""
        with self._lock:
            if folder not in self._uploaded:
                volume = self._api.create_volume(labels=self._labels)["Name"]
                container = self._create(Mount("/upload", volume, type="volume"))
                try:
                    with tempfile.TemporaryFile(dir=scratch_folder(self._settings)) as file:
                        with tarfile.open(fileobj=file, mode="w") as archive:
                            archive.add(folder, ".", filter=anonymous)
                        file.seek(0)
                        self._api.put_archive(container, "/upload", file)
                finally:
                    self._api.remove_container(container)  # Without its volume.
                self._uploaded[folder] = volume
        return Mount(target, self._uploaded[folder], type="volume", read_only=True, no_copy=True)

    def close(self) -> None:
        for volume in self._uploaded.values():
            self._api.remove_volume(volume)

    def _create(self, mount: Mount) -> str:
        host = self._api.create_host_config(
            network_mode="none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mounts=[mount],
            log_config=LogConfig(type="none"),
        )
        return self._api.create_container(
            python_image(self._api, self._settings)["Id"],
            entrypoint=["python3", "-I", "-S", "-c", _PROGRAM],
            user="0",
            stdin_open=True,
            network_disabled=True,
            labels=self._labels,
            host_config=host,
            use_config_proxy=False,
        )["Id"]


class Relay:
    def __init__(self, api: docker.APIClient, container: str, mount: Mount, local_socket: Path) -> None:
        self.mount = mount
        """What the method's container must mount."""
        self._api, self._container = api, container
        self._listener = socket.socket(socket.AF_UNIX)
        self._attached = api.attach_socket(container, params={"stdin": 1, "stdout": 1, "stream": 1})
        # The client wraps a plain socket in a file object, and hands over those of TLS and SSH as they are.
        self._engine: Any = getattr(self._attached, "_sock", self._attached)
        self._engine.settimeout(None)
        self._frames = self._engine.makefile("rb")
        api.start(container)
        if self._receive() != b"1":
            self.stop()
            raise InfrastructureError("The container that connects relbox to the method did not start.")
        threading.Thread(target=self._serve, args=(local_socket,), daemon=True).start()

    def stop(self) -> None:
        remove_container(self._api, self._container)
        self._listener.close()
        with contextlib.suppress(InfrastructureError), engine_errors():
            self._api.remove_volume(self.mount["Source"])

    def _receive(self) -> bytes:
        """The next piece of the container's output, or nothing at its end. The engine puts a header before each."""
        header = self._frames.read(8)
        return self._frames.read(int.from_bytes(header[4:])) if header else b""

    def _serve(self, local_socket: Path) -> None:
        with contextlib.suppress(OSError), contextlib.closing(self._engine), self._frames:
            # The server's first words may come in the same piece as the second byte.
            if not (first := self._receive()):
                return
            self._listener.bind(str(local_socket))
            self._listener.listen()
            with self._listener:
                client = self._listener.accept()[0]
            threading.Thread(target=self._forward, args=(client,), daemon=True).start()
            try:
                client.sendall(first[1:])
                while data := self._receive():
                    client.sendall(data)
            finally:
                client.shutdown(socket.SHUT_RDWR)

    def _forward(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client:
            while data := client.recv(_BLOCK_BYTES):
                self._engine.sendall(data)
