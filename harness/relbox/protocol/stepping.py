"""Asking a fitted method for one step after another, whether it takes steps or can only be saved and restored."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from relbox.core import files
from relbox.core.scratch import scratch_folder
from relbox.protocol.fit import Fit, FitHandle, FitResult
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.runner import Runner
from relbox.tasks.labels import typed
from relbox.tasks.splits import SplitFiles, Splits, anchors_of
from relbox.tasks.steps import Step, split_after
from relbox_sdk import Explanation
from relbox_sdk.wire import method_pb2 as pb


class Stepper(Protocol):
    def predict(self, step: Step) -> np.ndarray:
        """Apply the step, and answer its anchors."""


class RestoredEachStep:
    """Stands in for a method that takes no steps: it opens the method's saved state anew on each step's whole split."""

    def __init__(self, server: LoadedServer, fit: Fit) -> None:
        self._server = server
        self._fit = fit
        self._pending: list[Step] = []
        self._root = scratch_folder(server.runner.servers.runtime.settings)

    def predict(self, step: Step) -> np.ndarray:
        self._pending.append(step)
        if step.anchors is None:
            return np.empty(0)
        server, runner = self._server, self._server.runner
        server.replace_split(split_after(server.split, self._pending, Path(tempfile.mkdtemp(dir=self._root))))
        self._pending = []
        in_use = {Path(each.path) for each in (*server.split.tables.values(), *server.split.labels.values())}
        for path in set(self._root.glob("*/*")) - in_use:
            files.remove(path)
        # The record's time for preparing stays that of the fit. A step's counts as predicting.
        prepare_seconds = dict(runner.prepare_seconds)
        handle = FitHandle(
            server, server.session(), self._fit, threads=runner.method.launch.cpus, seconds=runner.seconds_left
        )
        runner.prepare_seconds = prepare_seconds
        predictions = handle.fit_and_predict()
        handle.release()
        return predictions


class SavedMethod:
    """A restored method that answers any number of calls. Each has the whole time limit."""

    def __init__(self, server: LoadedServer, fit: Fit) -> None:
        runner = server.runner
        self._server = server
        self._handle = FitHandle(
            server, server.session(), fit, threads=runner.method.launch.cpus, seconds=runner.options.time_limit
        )
        self._handle.restore()
        self.stepper: Stepper = self._handle if runner.method.description.can_step else RestoredEachStep(server, fit)
        self._last_anchors: pa.Table | None = None

    def predict(self, anchors: pa.Table | None = None) -> FitResult:
        """For these anchors, in their order. Without any, which only a first call may do, for the split's own."""
        runner, split = self._server.runner, self._server.split
        runner.restart_clock()
        self._handle.restart_clock()
        self._last_anchors = anchors
        if anchors is None:
            return self._handle.result(self._handle.predict())
        step = Step(cutoff=split.cutoff, anchors=typed(anchors_of(anchors, split.task), split.task))
        return self._handle.result(self.stepper.predict(step))

    def explain(self, anchors: pa.Table | None = None) -> list[Explanation]:
        """For these anchors, or for those that `predict` answered last. The method must declare `can_explain`."""
        if anchors is not None and (self._last_anchors is None or not anchors.equals(self._last_anchors)):
            self.predict(anchors)
        return self._handle.explain()


@contextlib.contextmanager
def open_saved(
    runner: Runner, splits: Splits | SplitFiles, state: Path, title: str = "prediction"
) -> Iterator[SavedMethod]:
    """`state` is what a fit's `save_to` holds."""
    with LoadedServer(runner, {pb.PHASE_OUTER: splits.first if isinstance(splits, Splits) else splits}) as server:
        yield SavedMethod(server, Fit(title=title, restore_from=state))


@contextlib.contextmanager
def open_fitted(runner: Runner, splits: Splits, fit: Fit) -> Iterator[Stepper]:
    """A final fit in a server of its own, once it has answered the first step."""
    with LoadedServer.for_final_fit(runner, splits.inner, splits.first) as server:
        threads = runner.method.launch.cpus
        handle = FitHandle(server, server.session(), fit, threads=threads, seconds=runner.seconds_left)
        handle.fit_and_predict()
        if runner.method.description.can_step:
            yield handle
            return
        state = scratch_folder(runner.servers.runtime.settings) / "state"
        handle.save(state)
    with open_saved(runner, splits, state, fit.title) as saved:
        yield saved.stepper
