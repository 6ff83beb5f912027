"""The gRPC service: stores what the harness sends, and passes each call to a supervised worker."""

import errno
import hashlib
import os
import signal
import tarfile
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import grpc

from relbox_sdk.serve.launcher import Launcher
from relbox_sdk.serve.scratch import Scratch
from relbox_sdk.serve.supervisor import Supervisor, failure
from relbox_sdk.wire import CHUNK_BYTES, call_shapes
from relbox_sdk.wire import method_pb2 as pb

_ATTACH_SECONDS = 120
Events = Iterator[pb.Event]


class _Service:
    def __init__(self, launcher: Launcher, scratch: Scratch) -> None:
        self.launcher = launcher
        self.scratch = scratch
        self.session = pb.Session()
        self.splits: dict[int, pb.Split] = {}
        self.fits: dict[str, Supervisor] = {}
        self.attached = threading.Event()
        self.detached = threading.Event()
        scratch.inputs.mkdir()
        self.stamps = scratch.stamps()

    def Attach(self, request: pb.Session, context: Any) -> Iterator[pb.Empty]:
        self.session = request
        if not context.add_callback(self.detached.set):
            self.detached.set()
        self.attached.set()
        yield pb.Empty()
        self.detached.wait()

    def Describe(self, request: pb.Empty, context: Any) -> pb.Description:
        try:
            description = self.launcher.describe()
        except (EOFError, OSError):
            description = "the process died while importing the method"
        if isinstance(description, str):
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, description[-2000:])
        return description

    def Put(self, chunks: Iterator[pb.Chunk], context: Any) -> pb.Blob:
        digest = hashlib.sha256()
        try:
            with tempfile.NamedTemporaryFile(dir=self.scratch.root, delete=False) as file:
                for chunk in chunks:
                    data = chunk.data
                    digest.update(data)
                    file.write(data)
        except OSError as error:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, str(error.strerror))
        Path(file.name).chmod(0o444)
        Path(file.name).replace(self.scratch.blob(digest.hexdigest()))
        self.stamps = self.scratch.stamps()
        return pb.Blob(digest=digest.hexdigest())

    def LoadSplit(self, request: pb.Split, context: Any) -> pb.Empty:
        self.splits[request.phase] = request
        return pb.Empty()

    def Prepare(self, request: pb.PrepareRequest, context: Any) -> Events:
        folder = self.scratch.prepared(request.phase, request.stage)
        last = pb.Event(done=pb.Event.Done())
        try:
            folder.mkdir()
            if request.cached_digest:
                with tarfile.open(self.scratch.blob(request.cached_digest)) as archive:
                    archive.extractall(folder)
                self.scratch.blob(request.cached_digest).unlink()
            else:
                last = yield from self._call("", "prepare", request, context, start=True)
                self.Release(pb.FitHandle(), context)
                if last.HasField("done"):
                    yield from _archive_events(folder)
        except OSError as error:
            last = failure(str(error), "CAUSE_MACHINE" if error.errno == errno.ENOSPC else "CAUSE_METHOD")
        self.stamps = self.scratch.stamps()
        yield last

    def Release(self, request: pb.FitHandle, context: Any) -> pb.Empty:
        if worker := self.fits.pop(request.fit_id, None):
            worker.close()
        return pb.Empty()

    def relay(self, name: str) -> Callable[[Any, Any], Events]:
        """The handler of a call that a worker answers alone."""

        def handler(request: Any, context: Any) -> Events:
            start = name in ("fit", "run", "restore")
            yield (yield from self._call(request.fit_id, name, request, context, start=start))

        return handler

    def _call(
        self, fit_id: str, name: str, request: object, context: Any, *, start: bool
    ) -> Generator[pb.Event, None, pb.Event]:
        try:
            if start:
                self.fits[fit_id] = Supervisor(self.launcher, self.session, self.scratch, list(self.splits.values()))
            last = yield from self.fits[fit_id].call(name, request, context.is_active)
        except (EOFError, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                return failure(str(error.strerror), "CAUSE_MACHINE")
            return failure("lost the process that starts its workers", "CAUSE_UNCLEAR")
        # No other fit follows the steps of the test period, so their many calls are spared this check.
        is_step = isinstance(request, pb.PredictRequest) and request.HasField("step")
        if not is_step and not self.stamps.items() <= self.scratch.stamps().items():
            return failure("edited the files of its input; treat them as read-only", "CAUSE_UNCLEAR")
        return last


def _archive_events(folder: Path) -> Events:
    reading, writing = os.pipe()

    def pack() -> None:
        with os.fdopen(writing, "wb") as pipe, tarfile.open(fileobj=pipe, mode="w|", bufsize=CHUNK_BYTES) as archive:
            archive.copybufsize = CHUNK_BYTES  # type: ignore[attr-defined]
            archive.add(folder, arcname=".")

    with ThreadPoolExecutor(1) as background, os.fdopen(reading, "rb") as pipe:
        packing = background.submit(pack)
        while data := pipe.read(CHUNK_BYTES):
            yield pb.Event(data=data)
        packing.result()


def serve(launcher: Launcher, socket_path: str, folder: Path) -> NoReturn:
    """Serve until the harness that attached goes away, or none comes."""

    def stop(*_: object) -> NoReturn:
        launcher.kill_all()
        os._exit(0)

    signal.signal(signal.SIGTERM, stop)
    service = _Service(launcher, Scratch(folder))
    handlers = {
        name: getattr(grpc, f"{shape}_rpc_method_handler")(
            getattr(service, name, None) or service.relay(name.lower()), request.FromString, reply.SerializeToString
        )
        for name, shape, request, reply in call_shapes()
    }
    server = grpc.server(ThreadPoolExecutor(256), [grpc.method_handlers_generic_handler("relbox.v1.Method", handlers)])
    # The harness may run as another user. The folder around the socket is what keeps others out.
    os.umask(0)
    server.add_insecure_port(f"unix:{socket_path}")
    os.umask(0o022)
    server.start()
    if service.attached.wait(_ATTACH_SECONDS):
        service.detached.wait()
    stop()
