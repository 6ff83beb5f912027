"""A supply of fresh servers for one method. The next ones start, and the used ones stop, while work goes on."""

import collections
import contextlib
from concurrent.futures import Future, ThreadPoolExecutor

from relbox.core.errors import RelboxError
from relbox.protocol.client import Session
from relbox.protocol.method import ReadyMethod
from relbox.runtimes.base import Runtime

_AHEAD = 2


class Servers:
    """A server that was started ahead has been sent no data."""

    def __init__(self, method: ReadyMethod, runtime: Runtime, *, runs: int = 1) -> None:
        self.method = method
        self.runtime = runtime
        self._expected = 0
        self._starting: collections.deque[Future[Session]] = collections.deque()
        self._background = ThreadPoolExecutor(2 * _AHEAD + 2)
        self.expect(runs)

    def expect(self, runs: int) -> None:
        """Say how many runs may still come, so that no server is started for nothing."""
        self._expected = runs * (1 if self.method.is_system else 2)

    def start_ahead(self) -> None:
        while len(self._starting) < min(self._expected, _AHEAD):
            self._starting.append(self._background.submit(self.method.start, self.runtime))

    def take(self, timeout: float) -> Session:
        self._expected = max(self._expected, 1)
        self.start_ahead()
        self._starting[0].exception(max(timeout, 0))
        self._expected -= 1
        session = self._starting.popleft().result()
        self.start_ahead()
        return session

    def retire(self, session: Session) -> None:
        self._background.submit(session.close)

    def discard_started(self) -> None:
        """After a fault of the machine, servers that were started before it may be dead."""
        while self._starting:
            with contextlib.suppress(RelboxError, OSError):
                self.retire(self._starting.popleft().result())

    def close(self) -> None:
        self.discard_started()
        self._background.shutdown()
