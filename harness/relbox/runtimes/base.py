"""The interface that every runtime implements."""

import abc
import collections
import os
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
from relbox.core.errors import InfrastructureError, RelboxError
from relbox.core.image import Image
from relbox.core.machine import proxy_variables
from relbox.core.settings import Settings
from relbox.packaging.manifest import Flavour

SOCKET_NAME = "method.sock"
SOCKET_MOUNT = "/run/relbox"
WEIGHTS_MOUNT = "/weights"
_ID_OR_DIGEST = re.compile(r"(\w[\w.:/-]*@)?sha256:[0-9a-f]{64}")
HOSTS = "127.0.0.1 localhost relbox\n"
"""The /etc/hosts of a method without a network."""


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
    sandboxed: bool = False

    @property
    def identity(self) -> str:
        """What run ids and cache entries are keyed on."""
        # What the same code made without isolation may rest on the labels, so the sandbox must not reuse it.
        code = f"sandboxed:{self.code_digest}" if self.sandboxed else self.code_digest
        return (self.image and (self.image.id or self.image.sif_digest)) or code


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
    private_folders: ClassVar[tuple[str, ...]] = ()
    """The writable folders that only the method sees. Its server empties them between trials."""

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

    def adopt(self, title: str, folder: Path) -> Program:
        """The program whose code folder was kept elsewhere, as in a saved predictor."""
        raise RelboxError(f"{title} was saved as code, which {self.name} cannot run; leave out `--runtime`.")

    def find(self, image: Image, owner: str) -> Program:
        """The very image that `owner`, a record or a saved predictor, names."""
        # The file may be a stranger's: anything but an id or a digest could name a folder, or a tag that has moved.
        references = [each for each in (image.id, image.digest) if each and _ID_OR_DIGEST.fullmatch(each)]
        reason = "A SIF file needs Apptainer, and is found once a command has named it, as `relbox verify sif:FILE`."
        for reference in references:
            try:
                return self.resolve(reference, "cpu")
            except InfrastructureError:
                raise
            except RelboxError as error:
                reason = str(error)
        raise RelboxError(f"The image {image.digest or image.id or image.sif_digest} of {owner} is missing. {reason}")

    def load(self, archive: Path) -> None:  # noqa: B027
        """Take in the image that `docker save` wrote, so that `find` finds it."""

    def within_limits(self, launch: Launch) -> Launch:
        """With the caps lowered to what the runtime has. An engine's virtual machine may be smaller than its host."""
        return launch

    def variables(self, launch: Launch) -> dict[str, str]:
        """What every started method finds in its environment."""
        proxies = proxy_variables(self.settings.environ) if launch.network else {}
        return launch.environment | proxies | {"RELBOX_PRIVATE_FOLDERS": os.pathsep.join(self.private_folders)}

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
