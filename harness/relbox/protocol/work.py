"""What the phases of one run share: the method, its clock and its log."""

import hashlib
import time
from pathlib import Path
from typing import BinaryIO

from relbox.core.console import Progress
from relbox.core.errors import MethodError
from relbox.core.options import Options
from relbox.protocol.log import RunLog
from relbox.protocol.servers import Servers
from relbox_sdk.wire import method_pb2 as pb


class Work:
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

    def charge(self, seconds: float) -> None:
        """Count work that was done earlier against the time limit."""
        self.deadline -= seconds


class Listener:
    """Takes the events of one step: its log, its progress and, up to a limit, its data."""

    def __init__(self, work: Work, step: str, sink: BinaryIO | None = None, max_bytes: int = 0) -> None:
        self._work = work
        self._step = step
        self._sink = sink
        self._max_bytes = max_bytes
        self.received_bytes = 0
        self.digest = hashlib.sha256()

    def __call__(self, event: pb.Event) -> None:
        if event.HasField("log"):
            self._work.log.write(self._step, event.log)
        elif event.HasField("progress"):
            self._work.progress.show(f"{self._step}: {event.progress.done}/{event.progress.total}")
        elif data := event.data:
            self.received_bytes += len(data)
            if self._sink is None or self.received_bytes > self._max_bytes:
                raise MethodError(f"sent more than the {self._max_bytes} bytes that this call may return")
            self._sink.write(data)
            self.digest.update(data)
