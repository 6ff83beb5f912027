"""The harness's side of the gRPC contract with one started server. Nothing that comes back is trusted."""

import contextlib
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc
import pyarrow as pa

from relbox.core import files
from relbox.core.errors import InfrastructureError, MethodError, UnclearError
from relbox.runtimes.base import Launch, Program, Runtime
from relbox.tasks.splits import SplitFiles
from relbox.tasks.steps import Step
from relbox.tasks.table_file import TableFile, parquet_bytes
from relbox_sdk.wire import CHUNK_BYTES, PROTOCOL_VERSION, call_shapes
from relbox_sdk.wire import method_pb2 as pb
from relbox_sdk.wire.messages import task_message, to_micros

_START_SECONDS = 300
# A step whose files are no larger than this in all takes a single call.
_INLINE_BYTES = 2 << 20
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", 4 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.min_reconnect_backoff_ms", 20_000),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
]
_FAILURES = {pb.Event.Failure.CAUSE_UNCLEAR: UnclearError, pb.Event.Failure.CAUSE_MACHINE: InfrastructureError}


class Session:
    """Deadlines are on the clock of `time.monotonic`. Passing one raises TimeoutError."""

    def __init__(self, runtime: Runtime, program: Program, launch: Launch, greeting: pb.Session) -> None:
        self._runtime = runtime
        self._tables: set[str] = set()
        self._process = runtime.start(program, launch)
        self._channel = grpc.insecure_channel(f"unix:{self._process.socket}", _CHANNEL_OPTIONS)
        self._calls = {
            name: getattr(self._channel, shape)(f"/relbox.v1.Method/{name}", ask.SerializeToString, reply.FromString)
            for name, shape, ask, reply in call_shapes()
        }
        try:
            self._await_socket()
            request = pb.Session(cpus=launch.cpus, memory_bytes=launch.memory_bytes, weights=self._process.weights)
            request.MergeFrom(greeting)
            self._lifeline = self._calls["Attach"](request, wait_for_ready=True)
            self.description: pb.Description = self._unary("Describe", pb.Empty(), wait_for_ready=True)
            with self._errors():
                next(self._lifeline, None)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._process.stop()
        self._channel.close()

    def put(self, path: Path, digest: str, deadline: float) -> None:
        """Send a cached file. If it is not what it was when written, its cache entry is dropped."""

        def chunks() -> Iterator[pb.Chunk]:
            with contextlib.suppress(OSError), path.open("rb", buffering=0) as file:
                while data := file.read(CHUNK_BYTES):
                    yield pb.Chunk(data=data)

        if self._unary("Put", chunks(), deadline).digest != digest:
            if path.exists() and files.file_digest(path) == digest:
                raise MethodError("returned a wrong digest for a file that it was sent")
            path.unlink(missing_ok=True)
            raise InfrastructureError(f"The cached file {path} was damaged, and will be made again.")

    def load_split(self, phase: pb.Phase, split: SplitFiles, deadline: float) -> None:
        for table in (*split.tables.values(), *split.labels.values()):
            if table.digest not in self._tables:
                self.put(Path(table.path), table.digest, deadline)
                self._tables.add(table.digest)
        self._unary("LoadSplit", split_message(phase, split), deadline)

    def step_message(self, step: Step, deadline: float) -> pb.Step:
        """Large files are stored in the server first."""
        room = _INLINE_BYTES

        def file(rows: pa.Table) -> pb.Step.File:
            nonlocal room
            content = parquet_bytes(rows)
            if len(content) <= room:
                room -= len(content)
                return pb.Step.File(content=content)
            chunks = (pb.Chunk(data=content[at : at + CHUNK_BYTES]) for at in range(0, len(content), CHUNK_BYTES))
            return pb.Step.File(digest=self._unary("Put", chunks, deadline).digest)

        return pb.Step(
            cutoff_micros=to_micros(step.cutoff),
            tables={name: file(rows) for name, rows in step.tables.items()},
            late_links={name: file(rows) for name, rows in step.late_links.items()},
            labels=None if step.labels is None else file(step.labels),
            anchors=None if step.anchors is None else file(step.anchors),
        )

    def release(self, fit_id: str) -> None:
        with contextlib.suppress(MethodError, InfrastructureError, TimeoutError):
            self._unary("Release", pb.FitHandle(fit_id=fit_id))

    def call(self, name: str, request: object, deadline: float, listen: Callable[[pb.Event], None]) -> pb.Event.Done:
        """Make a streaming call, passing its logs, progress and data to `listen`."""
        with self._errors():
            events = self._calls[name](request, timeout=deadline - time.monotonic())
            try:
                for event in events:
                    if event.HasField("done"):
                        return event.done
                    if event.HasField("failure"):
                        raise _FAILURES.get(event.failure.cause, MethodError)(event.failure.message[:2000])
                    listen(event)
            finally:
                events.cancel()
        if time.monotonic() >= deadline:
            raise TimeoutError
        raise MethodError(f"ended the call {name} with neither `done` nor `failure`")

    def _unary(self, name: str, request: object, deadline: float | None = None, **options: bool) -> Any:
        with self._errors():
            timeout = deadline - time.monotonic() if deadline else _START_SECONDS
            return self._calls[name](request, timeout=timeout, **options)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            code, details = error.code(), (error.details() or "")[-2000:].strip()
            if code == grpc.StatusCode.DEADLINE_EXCEEDED:
                raise TimeoutError from None
            if code == grpc.StatusCode.FAILED_PRECONDITION:
                # A process that died, and left no traceback, may have been killed from outside.
                kind = UnclearError if details.startswith("the process died") else MethodError
                raise kind(f"cannot be imported:\n{details}") from None
            if code == grpc.StatusCode.UNIMPLEMENTED:
                raise MethodError(f"does not speak version {PROTOCOL_VERSION} of the protocol ({details})") from None
            if code == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" not in details:
                raise InfrastructureError(f"The method's scratch folder cannot be written: {details}") from None
            if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
                raise self._lost() from None
            raise UnclearError(f"broke the protocol: {details}") from None

    def _lost(self) -> UnclearError:
        self._process.ended.wait(1)
        self._runtime.check_health()
        output = self._process.last_output
        return UnclearError("lost its server, which exited or was killed" + (f":\n{output}" if output else ""))

    def _await_socket(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while True:
            # Not through a link, which a container could point at another socket of the host.
            with contextlib.suppress(FileNotFoundError):
                if stat.S_ISSOCK(self._process.socket.lstat().st_mode):
                    return
            if self._process.ended.wait(0.004):
                raise self._lost()
            if time.monotonic() > deadline:
                raise MethodError(f"opened no socket within {_START_SECONDS} s")


def split_message(phase: pb.Phase, split: SplitFiles) -> pb.Split:
    def table(name: str, file: TableFile) -> pb.Table:
        keys = [pb.Table.ForeignKey(column=column, parent=parent) for column, parent in file.fkeys.items()]
        return pb.Table(name=name, digest=file.digest, pkey_col=file.pkey_col, time_col=file.time_col, fkeys=keys)

    return pb.Split(
        phase=phase,
        task=task_message(split.task),
        cutoff_micros=to_micros(split.cutoff),
        tables=[table(*item) for item in split.tables.items()],
        labels=[table(*item) for item in split.labels.items()],
    )
