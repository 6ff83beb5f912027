"""The final fits on the outer split, and their test predictions."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from relbox.core.errors import MethodError, UnclearError
from relbox.protocol import scheduling
from relbox.protocol.fit import Fit, FitHandle, FitResult
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.runner import Runner
from relbox.records.record import Trial
from relbox.tasks.splits import Splits
from relbox_sdk.wire import method_pb2 as pb


def final_fits(
    runner: Runner, splits: Splits, trials: Sequence[Trial], save_to: Path | None = None
) -> dict[int | None, FitResult]:
    """Fit these trials' configurations, the selected one first. A system has no trials; its result is under None."""
    fits: dict[int | None, Fit] = {
        trial.index: Fit(
            title=f"refit of trial {trial.index}",
            config=trial.config,
            carry=trial.carry,
            save_to=None if position else save_to,
        )
        for position, trial in enumerate(trials)
    } or {None: Fit(title="run", save_to=save_to)}
    return dict(zip(fits, predict_test(runner, splits, list(fits.values())), strict=True))


def predict_test(runner: Runner, splits: Splits, fits: Sequence[Fit]) -> list[FitResult]:
    """Raises MethodError if any of the fits fails."""
    is_small = splits.outer.labels["train"].rows <= scheduling.SMALL_ROWS
    if is_small and 1 < len(fits) == scheduling.most_at_once(runner.method, len(fits)):
        with contextlib.suppress(UnclearError):
            return _in_one_server(runner, splits, fits)
    return [_alone(runner, splits, fit) for fit in fits]


def _alone(runner: Runner, splits: Splits, fit: Fit) -> FitResult:
    with contextlib.suppress(UnclearError):
        return _in_one_server(runner, splits, [fit])[0]
    return _in_one_server(runner, splits, [fit])[0]


def _in_one_server(runner: Runner, splits: Splits, fits: Sequence[Fit]) -> list[FitResult]:
    def work(handle: FitHandle) -> FitResult:
        try:
            predictions = handle.fit_and_predict()
            if handle.fit.save_to:
                handle.save(handle.fit.save_to)
        except MethodError as error:
            raise type(error)(f"{handle.failure(error).error} (in the {handle.fit.title})") from None
        runner.progress.show("", finished=1)
        return handle.result(predictions)

    inner = {pb.PHASE_INNER: splits.inner} if runner.method.is_system and not fits[0].restore_from else {}
    # The server stops before the pool is waited for, which ends the other fits when one has failed.
    with ThreadPoolExecutor(len(fits)) as pool, LoadedServer(runner, {**inner, pb.PHASE_OUTER: splits.outer}) as server:
        session, threads = server.session(), runner.method.launch.cpus // len(fits)
        handles = [FitHandle(server, session, fit, threads=threads, seconds=runner.seconds_left) for fit in fits]
        return list(pool.map(work, handles))
