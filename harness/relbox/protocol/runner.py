"""What the phases of one run share: the method's servers, the clock, the progress bar and the log."""

import contextlib
import hashlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from relbox.core.console import Progress
from relbox.core.errors import MethodError
from relbox.core.options import Options
from relbox.protocol.log import RunLog
from relbox.protocol.method import ReadyMethod
from relbox.protocol.servers import Servers
from relbox.runtimes.base import Runtime
from relbox_sdk.wire import method_pb2 as pb


class Runner:
    def __init__(
        self, servers: Servers, options: Options, progress: Progress, *, seed: int, prepared: Path | None = None
    ) -> None:
        """`prepared` replaces the cache of preprocessing, to have it done afresh."""
        settings = servers.runtime.settings
        self.servers = servers
        self.method = servers.method
        self.options = options
        self.progress = progress
        self.seed = seed
        self.cache = prepared or settings.cache
        self.log = RunLog(self.method.secrets.values(), settings)
        self.deadline = time.monotonic() + options.time_limit
        self.prepare_seconds: dict[tuple[int, int], float] = {}
        self.prepare_memory_bytes = 0

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def restart_clock(self) -> None:
        self.deadline = time.monotonic() + self.options.time_limit

    def charge(self, seconds: float) -> None:
        """Count work that was done earlier against the time limit."""
        self.deadline -= seconds

    @contextlib.contextmanager
    def time_limit(self) -> Iterator[None]:
        """Report a passed deadline as the method's fault."""
        try:
            yield
        except TimeoutError:
            raise MethodError(f"exceeded the run's time limit of {self.options.time_limit:g} s") from None


@contextlib.contextmanager
def open_runner(
    method: ReadyMethod,
    runtime: Runtime,
    options: Options,
    *,
    title: str,
    seed: int = 0,
    runs: int = 1,
    prepared: Path | None = None,
) -> Iterator[Runner]:
    """A runner with servers of its own. With `runs=0` none is started before it is needed."""
    with (
        contextlib.closing(Servers(method, runtime, runs=runs)) as servers,
        contextlib.closing(Progress(title, bars=sys.stderr.isatty())) as progress,
    ):
        runner = Runner(servers, options, progress, seed=seed, prepared=prepared)
        with runner.time_limit():
            yield runner


class Listener:
    """Takes the events of one call: its log, its progress and, up to a limit, its data."""

    def __init__(self, runner: Runner, title: str, sink: BinaryIO | None = None, max_bytes: int = 0) -> None:
        self._runner = runner
        self._title = title
        self._sink = sink
        self._max_bytes = max_bytes
        self.received_bytes = 0
        self.digest = hashlib.sha256()

    def __call__(self, event: pb.Event) -> None:
        if event.HasField("log"):
            self._runner.log.write(self._title, event.log)
        elif event.HasField("progress"):
            self._runner.progress.show(f"{self._title}: {event.progress.done}/{event.progress.total}")
        elif data := event.data:
            self.received_bytes += len(data)
            if self._sink is None or self.received_bytes > self._max_bytes:
                raise MethodError(f"sent more than the {self._max_bytes} bytes that this call may return")
            self._sink.write(data)
            self.digest.update(data)
