"""The final fits on the outer split, and their walk through the test period.

A fit answers one step before its server is sent the next. A server that has walked is never fitted in again.
"""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from relbox.core.console import say
from relbox.core.errors import MethodError, UnclearError
from relbox.core.scratch import scratch_folder
from relbox.protocol import scheduling, scoring
from relbox.protocol.audit import audit, needs_audit
from relbox.protocol.fit import Fit, FitHandle, FitResult
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.method import ReadyMethod
from relbox.protocol.runner import Runner
from relbox.protocol.stepping import RestoredEachStep, Stepper, open_fitted, open_saved
from relbox.records.record import Trial
from relbox.tasks.splits import SplitFiles, Splits
from relbox.tasks.steps import later_steps, split_after
from relbox_sdk.wire import method_pb2 as pb


def final_fits(
    runner: Runner, splits: Splits, trials: Sequence[Trial], save_to: Path | None = None, *, sealed: bool = True
) -> dict[int | None, FitResult]:
    """Fit these trials' configurations, the selected one first. A system has no trials; its result is under None.

    Raises MethodError if the first fails. If the default's fails, the first's notes say so.
    """
    fits: dict[int | None, Fit] = {
        trial.index: Fit(title=f"refit of trial {trial.index}", config=trial.config, carry=trial.carry)
        for trial in trials
    } or {None: Fit(title="run", config=runner.options.config)}
    first, *others = fits.values()
    results = predict_test(runner, splits, [replace(first, save_to=save_to), *others], sealed=sealed)
    for failed in [result for result in results if result.error]:
        say(f"{runner.progress.title}: has no default score, because it {failed.error}")
        results[0].notes["default_refit_error"] = failed.error
    return {index: result for index, result in zip(fits, results, strict=True) if not result.error}


def can_be_sealed(method: ReadyMethod, splits: Splits) -> bool:
    return len(splits.timeline) == 1 or method.description.can_step or method.description.can_save


def predict_test(runner: Runner, splits: Splits, fits: Sequence[Fit], *, sealed: bool = True) -> list[FitResult]:
    """Raises MethodError if the first fit fails. Without `sealed`, all test anchors are answered at once."""
    sealed = len(splits.timeline) == 1 or (sealed and can_be_sealed(runner.method, splits))
    is_small = splits.outer.labels["train"].rows <= scheduling.SMALL_ROWS
    if is_small and 1 < len(fits) == scheduling.most_at_once(runner.method, len(fits)):
        # Any failure is repeated alone, where its cause is clear.
        with contextlib.suppress(MethodError):
            return _Walk(runner, splits, sealed=sealed).run(fits)
    results = [_alone(runner, splits, fits[0], sealed)]
    for fit in fits[1:]:
        try:
            results.append(_alone(runner, splits, fit, results[0].sealed))
        except (MethodError, TimeoutError) as error:
            results.append(FitResult(error=str(error) or "exceeded the run's time limit"))
    return results


def _alone(runner: Runner, splits: Splits, fit: Fit, sealed: bool) -> FitResult:
    def attempt(walk: _Walk) -> FitResult:
        # A new server knows nothing of the steps that the lost one was sent, so the walk may start again.
        with contextlib.suppress(UnclearError):
            return walk.run([fit])[0]
        return walk.run([fit])[0]

    try:
        return attempt(_Walk(runner, splits, sealed=sealed))
    except _SaveError:
        return attempt(_Walk(runner, splits, sealed=runner.method.description.can_step, may_save=False))


class _SaveError(MethodError):
    """The harness saved the method for its own ends, and that failed."""


class _Walk:
    """Fits that share one server, and take each step together."""

    def __init__(self, runner: Runner, splits: Splits, *, sealed: bool, may_save: bool = True) -> None:
        self._runner = runner
        self._splits = splits
        self._sealed = sealed
        self._has_steps = sealed and len(splits.timeline) > 1
        self._is_audited = sealed and needs_audit(splits)
        description = runner.method.description
        needs_state = self._is_audited or (self._has_steps and not description.can_step)
        self._saves = may_save and description.can_save and needs_state

    def run(self, fits: Sequence[Fit]) -> list[FitResult]:
        runner = self._runner
        with contextlib.ExitStack() as stack:
            # The servers stop before the pool is waited for, which ends the other fits when one has failed.
            pool = stack.enter_context(ThreadPoolExecutor(len(fits)))
            split, folder = self._splits.first, Path()
            if self._saves or not self._sealed:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._scratch())))
            if not self._sealed:
                split = self._whole_split(folder)
            server = stack.enter_context(self._server(split, fits[0]))
            session, threads = server.session(), runner.method.launch.cpus // len(fits)
            handles = [FitHandle(server, session, fit, threads=threads, seconds=runner.seconds_left) for fit in fits]
            states = {handle: folder / f"state-{number}" for number, handle in enumerate(handles)}

            def together(action: Callable[[FitHandle], np.ndarray]) -> list[np.ndarray]:
                def named(handle: FitHandle) -> np.ndarray:
                    with self._naming(handle.fit):
                        return action(handle)

                return list((pool.map if len(handles) > 1 else map)(named, handles))

            answers = [together(lambda handle: self._fit(handle, states[handle]))]
            start = time.monotonic()
            steppers = {handle: self._stepper(handle, states[handle], stack) for handle in handles}
            for number, step in enumerate(later_steps(self._splits) if self._has_steps else (), 2):
                runner.progress.show(f"step {number}/{len(self._splits.timeline)}")
                answers.append(together(lambda handle, step=step: steppers[handle].predict(step)))  # type: ignore[misc]
            stand_in_seconds = 0 if runner.method.description.can_step else time.monotonic() - start
            server.stop()
            results = []
            for handle, parts in zip(handles, zip(*answers, strict=True), strict=True):
                result = handle.result(np.concatenate(parts))
                with self._naming(handle.fit):
                    self._check(result.predictions, handle.fit, states[handle])
                seconds = result.predict_seconds + stand_in_seconds
                results.append(replace(result, sealed=self._sealed, predict_seconds=seconds))
                runner.progress.show("", finished=1)
            return results

    def _scratch(self) -> Path:
        return scratch_folder(self._runner.servers.runtime.settings)

    def _server(self, split: SplitFiles, fit: Fit) -> LoadedServer:
        if fit.restore_from:
            return LoadedServer(self._runner, {pb.PHASE_OUTER: split})
        return LoadedServer.for_final_fit(self._runner, self._splits.inner, split)

    def _whole_split(self, folder: Path) -> SplitFiles:
        """All anchors, with the database of the last step, which has their entities, and no test label."""
        if self._splits.growth is None:
            return self._splits.outer
        steps = (replace(step, anchors=None, labels=None) for step in later_steps(self._splits))
        return split_after(self._splits.outer, steps, folder)

    def _fit(self, handle: FitHandle, state: Path) -> np.ndarray:
        predictions = handle.fit_and_predict()
        if handle.fit.save_to:
            handle.save(handle.fit.save_to)
        if self._saves:
            try:
                handle.save(state)
            except UnclearError:
                raise
            except MethodError as error:
                raise _SaveError(error) from None
        return predictions

    def _stepper(self, handle: FitHandle, state: Path, stack: contextlib.ExitStack) -> Stepper:
        if self._runner.method.description.can_step or not self._has_steps:
            return handle
        handle.release()
        fit = Fit(title=handle.fit.title, restore_from=state)
        return RestoredEachStep(stack.enter_context(self._server(self._splits.first, fit)), fit)

    def _check(self, predictions: np.ndarray, fit: Fit, state: Path) -> None:
        runner, splits = self._runner, self._splits
        if splits.outer.task.target_col in splits.test.column_names:
            scoring.finite_score(splits.outer.task, splits.test, predictions)
        if self._is_audited:
            runner.progress.show("audit")
            with contextlib.ExitStack() as stack:
                # A method that cannot be saved is fitted again, with the same seed.
                if self._saves:
                    stepper = stack.enter_context(open_saved(runner, splits, state, "audit")).stepper
                else:
                    stepper = stack.enter_context(open_fitted(runner, splits, fit))
                audit(stepper, splits, predictions, on_gpu=bool(runner.method.launch.gpus))

    @contextlib.contextmanager
    def _naming(self, fit: Fit) -> Iterator[None]:
        try:
            yield
        except MethodError as error:
            raise type(error)(f"{self._runner.log.clean(str(error))} (in the {fit.title})") from None
