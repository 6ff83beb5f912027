"""The server's watch over one worker: relaying its events and output, and naming the cause of its death."""

import codecs
import contextlib
import os
import re
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from multiprocessing import Pipe
from multiprocessing.connection import wait
from pathlib import Path

from relbox_sdk.serve.launcher import Launcher
from relbox_sdk.serve.scratch import Scratch
from relbox_sdk.wire import method_pb2 as pb

_TICK_SECONDS = 0.05


def failure(message: str, cause: str = "CAUSE_METHOD") -> pb.Event:
    return pb.Event(failure=pb.Event.Failure(message=message, cause=cause))


class Supervisor:
    def __init__(self, launcher: Launcher, session: pb.Session, scratch: Scratch, splits: list[pb.Split]) -> None:
        self._launcher = launcher
        self._memory_bytes = session.memory_bytes
        self._folder = Path(tempfile.mkdtemp(dir=scratch.root))
        self._connection, theirs = Pipe()
        self._log, log_end = os.pipe()
        os.set_blocking(self._log, False)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._pid = launcher.fork(theirs.fileno(), log_end)
        self._status: int | None = None
        self._busy = threading.Lock()
        # Holding the pipe's other end keeps it from reading as ready for ever if the method closes its output.
        self._log_end = log_end
        theirs.close()
        self._connection.send((session, scratch, splits, self._folder))

    def call(self, name: str, request: object, is_wanted: Callable[[], bool]) -> Generator[pb.Event, None, pb.Event]:
        """Yield the call's events, and return its last one. A worker that does not finish is killed."""
        last = None
        with self._busy:
            try:
                last = yield from self._relay(name, request, is_wanted)
            finally:
                if last is None or last.HasField("failure"):
                    self._end()
            yield from self._output()
        return last

    def close(self) -> None:
        """Waits for a cancelled call to notice."""
        with self._busy, contextlib.suppress(EOFError, OSError):
            self._end()
        self._connection.close()
        os.close(self._log)
        os.close(self._log_end)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _relay(self, name: str, request: object, is_wanted: Callable[[], bool]) -> Generator[pb.Event, None, pb.Event]:
        next_check = time.monotonic() + _TICK_SECONDS
        with contextlib.suppress(EOFError, ConnectionError):
            self._connection.send((name, request))
            while is_wanted():
                ready = wait([self._connection, self._log], _TICK_SECONDS)
                yield from self._output()
                if self._connection in ready:
                    event = pb.Event.FromString(self._connection.recv_bytes())
                    if event.WhichOneof("event") in ("done", "failure"):
                        return event
                    yield event
                if time.monotonic() > next_check:
                    next_check = time.monotonic() + _TICK_SECONDS
                    if 0 < self._memory_bytes < self._used_bytes():
                        return failure(f"exceeded its memory cap of {self._cap}")
                    if self._launcher.has_exited(self._pid) and not self._connection.poll():
                        break
        status = self._end()
        if status >= 0:
            return failure(f"exited with status {status}")
        if status == -signal.SIGKILL:
            return failure(f"was killed, most likely for exceeding its memory cap of {self._cap}", "CAUSE_UNCLEAR")
        return failure(f"crashed with signal {-status} ({signal.strsignal(-status)})")

    @property
    def _cap(self) -> str:
        return f"{self._memory_bytes / 2**20:.0f} MiB"

    def _used_bytes(self) -> int:
        """Without the pages of mapped files, which the kernel can drop. 0 where there is no /proc."""
        try:
            status = Path(f"/proc/{self._pid}/status").read_text()
        except OSError:
            return 0
        return 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)))

    def _output(self) -> Iterator[pb.Event]:
        with contextlib.suppress(BlockingIOError):
            yield pb.Event(log=self._decoder.decode(os.read(self._log, 1 << 16)))

    def _end(self) -> int:
        if self._status is None:
            self._status = self._launcher.end(self._pid)
        return self._status
