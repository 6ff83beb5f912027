"""The interface that every runtime implements."""

import abc
import collections
import re
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from relbox.core import janitor
from relbox.core.image import Image
from relbox.core.settings import Settings
from relbox.packaging.manifest import Flavour

SOCKET_NAME = "method.sock"
SOCKET_MOUNT = "/run/relbox"
WEIGHTS_MOUNT = "/weights"


@dataclass(frozen=True, kw_only=True)
class Program:
    """A method that is built and can be started."""

    title: str
    """As the user named it."""
    code_digest: str
    image: Image | None = None
    target: str
    """What the runtime starts: an image's id, a SIF file or a virtual environment."""
    code: Path | None = None
    """The frozen copy of the method's code, where no image holds it."""
    built_in: bool = False

    @property
    def identity(self) -> str:
        """What run ids and cache entries are keyed on."""
        return (self.image and (self.image.id or self.image.sif_digest)) or self.code_digest


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What a started method is given."""

    cpus: int
    memory_bytes: int
    gpus: str | None = None
    network: bool = False
    weights: Mapping[str, Path] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        """Variables that keep libraries from starting a thread for each of the machine's cores."""
        names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
        # By default the idle threads of OpenMP and OpenBLAS spin for milliseconds, which slows a fit many times over
        # on a busy machine. This little spinning costs a small fit a sixth on an idle one, and less would cost more.
        spinning = {"GOMP_SPINCOUNT": "600", "OPENBLAS_THREAD_TIMEOUT": "16"}
        return dict.fromkeys(names, str(self.cpus)) | spinning | {"PYTHONHASHSEED": "0"}


class Process(abc.ABC):
    """A started server. `output` is everything that it prints, and ends when it does."""

    def __init__(self, socket: Path, weights: Mapping[str, str], output: Iterable[bytes]) -> None:
        self.socket = socket
        self.weights = weights
        """The weights' folders as the method sees them."""
        self.ended = threading.Event()
        self._tail: collections.deque[bytes] = collections.deque(maxlen=50)
        threading.Thread(target=self._drain, args=(output,), daemon=True).start()

    @property
    def last_output(self) -> str:
        return b"".join(list(self._tail))[-2000:].decode(errors="replace").strip()

    @abc.abstractmethod
    def stop(self) -> None:
        """End the server and remove what it wrote. Never raises."""

    def _drain(self, output: Iterable[bytes]) -> None:
        try:
            self._tail.extend(block[-2000:] for block in output)
        except Exception as error:  # Whatever the engine's client raises when the engine goes away.
            self._tail.append(str(error).encode())
        finally:
            self.ended.set()


class Runtime(abc.ABC):
    name: ClassVar[str]
    """Its key in `relbox.core.runtimes.RUNTIMES`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # A socket's path must stay under 108 bytes. The folder is private, because the sockets in it are open to all.
        self.sockets = Path(tempfile.mkdtemp(prefix="relbox-", dir="/tmp"))
        janitor.watch("folder", str(self.sockets))

    @abc.abstractmethod
    def resolve(self, method: str, flavour: Flavour) -> Program:
        """Build, or pull, what a built-in name, a folder or an image reference stands for."""

    @abc.abstractmethod
    def start(self, program: Program, launch: Launch) -> Process: ...

    def keep(self, program: Program) -> None:  # noqa: B027
        """Protect the program from pruning, because a saved predictor depends on it."""

    def check_health(self) -> None:  # noqa: B027
        """Raise InfrastructureError if a lost server is the runtime's fault, not the method's."""

    def check_program(self, program: Program) -> None:  # noqa: B027
        """Called when a method has failed. Raise InfrastructureError if the files that it runs from are damaged."""

    def close(self) -> None:
        shutil.rmtree(self.sockets, ignore_errors=True)

    def socket_folder(self, root: Path | None = None) -> Path:
        folder = (root or self.sockets) / uuid.uuid4().hex[:12]
        folder.mkdir()
        folder.chmod(0o777)
        return folder


def is_digest_reference(reference: str) -> bool:
    return re.fullmatch(r"[^@]+@sha256:[0-9a-f]{64}", reference) is not None
