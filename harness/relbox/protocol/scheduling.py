"""Running many fits in one server: side by side where that is safe, and again after an unclear failure."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from relbox.core.errors import MethodError, UnclearError
from relbox.protocol.client import Session
from relbox.protocol.fit import Fit, FitHandle, FitResult
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.method import ReadyMethod

# Up to this many training rows a fit gains little from a second core, and several fit in memory at once.
SMALL_ROWS = 200_000
# A drawn configuration may need several times the memory of the default.
_MEMORY_MARGIN = 4

Allowance = Callable[[], float]
"""Gives the seconds that a fit may take, when it starts."""


def most_at_once(method: ReadyMethod, fits: int) -> int:
    return min(method.launch.cpus, fits) if method.description.parallel_trials else 1


def run_fits(server: LoadedServer, fits: Sequence[Fit], allowance: Allowance) -> Iterator[tuple[int, FitResult]]:
    """Each fit's position and result, as it finishes. A fit that fails affects no other."""
    left, method = dict(enumerate(fits)), server.runner.method
    count, memory_bytes = most_at_once(method, len(fits)), method.launch.memory_bytes
    if count > 1 and server.split.labels["train"].rows > SMALL_ROWS:
        # The first fit runs alone, and shows how many fit in memory.
        first = _alone(server, left.pop(0), allowance)
        yield 0, first
        room = memory_bytes // (_MEMORY_MARGIN * (first.peak_memory_bytes or memory_bytes))
        # With two rounds or more, one long fit does not leave the other cores idle.
        count = min(count, len(left) // 2, room)
    if count > 1:
        for position, result in _side_by_side(server, dict(left), allowance, count):
            del left[position]
            yield position, result
        if left:
            server.stop()
    for position, fit in left.items():
        yield position, _alone(server, fit, allowance)


def _alone(server: LoadedServer, fit: Fit, allowance: Allowance) -> FitResult:
    for _ in range(2):
        result, is_clear = _attempt(server, server.session(), fit, allowance, server.runner.method.launch.cpus)
        if is_clear:
            break
        server.stop()
    return result


def _side_by_side(
    server: LoadedServer, fits: Mapping[int, Fit], allowance: Allowance, count: int
) -> Iterator[tuple[int, FitResult]]:
    """Stops at the first unclear failure, which any of the fits in progress may have caused."""
    session = server.session()
    threads = server.runner.method.launch.cpus // count
    pool = ThreadPoolExecutor(count)
    try:
        futures = {pool.submit(_attempt, server, session, fit, allowance, threads): at for at, fit in fits.items()}
        for future in as_completed(futures):
            result, is_clear = future.result()
            if not is_clear:
                return
            yield futures[future], result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _attempt(
    server: LoadedServer, session: Session, fit: Fit, allowance: Allowance, threads: int
) -> tuple[FitResult, bool]:
    """The result, and False if the fit failed for a reason that may not be its own."""
    if (seconds := allowance()) <= 0:
        return FitResult(error="was not run, because the run's time limit was too near"), True
    handle = FitHandle(server, session, fit, threads=threads, seconds=seconds)
    try:
        result = handle.result(handle.fit_and_predict())
    except UnclearError as error:
        return handle.failure(error), False
    except MethodError as error:
        result = handle.failure(error)
    handle.release()
    return result, True
