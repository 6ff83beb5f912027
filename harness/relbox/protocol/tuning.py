"""Trials on the inner split, and selecting the best."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from relbox.core.console import say
from relbox.core.errors import InfrastructureError, MethodError
from relbox.protocol import scoring
from relbox.protocol.fit import Fit, FitResult
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.runner import Runner
from relbox.protocol.scheduling import run_fits
from relbox.records.journal import Journal
from relbox.records.record import Trial
from relbox.tasks.splits import Splits
from relbox_sdk.wire import method_pb2 as pb

RUN_ERRORS = (MethodError, InfrastructureError, OSError)
"""What ends a run with a record of its failure."""


@dataclass(frozen=True, kw_only=True)
class Tuning:
    trials: dict[int, Trial] = field(default_factory=dict)
    selected: int | None = None
    val_predictions: dict[int | None, np.ndarray] = field(default_factory=dict)
    """By trial, of the selected one and of the default."""
    error: Exception | None = None
    """What ended the tuning early, or left it without a good trial. The finished trials are kept."""


def tune(runner: Runner, splits: Splits, configs: Mapping[int, dict[str, Any]], journal: Journal) -> Tuning:
    """Score each configuration that the journal lacks, and select the best: the earlier one on a tie."""
    tuner, error = _Tuner(runner, splits), None
    try:
        with runner.time_limit():
            tuner.run(configs, journal)
    except RUN_ERRORS as raised:
        error = raised
    return Tuning(trials=tuner.trials, selected=tuner.selected, val_predictions=tuner.predictions, error=error)


class _Tuner:
    def __init__(self, runner: Runner, splits: Splits) -> None:
        self._runner = runner
        self._splits = splits
        self.trials: dict[int, Trial] = {}
        self.selected: int | None = None
        self.predictions: dict[int | None, np.ndarray] = {}

    def run(self, configs: Mapping[int, dict[str, Any]], journal: Journal) -> None:
        runner, splits = self._runner, self._splits
        runner.progress.expect(len(configs) + min(len(configs), 2))
        self._resume(configs, journal)
        pending = [index for index in configs if index not in self.trials]
        fits = [Fit(title=f"trial {index}", config=configs[index]) for index in pending]
        with LoadedServer(runner, {pb.PHASE_INNER: splits.inner}) as server:
            if self.trials and runner.method.description.prepare_stages:
                server.session()  # Run prepare even if no trial is left, so that the record includes its time.
            for position, result in run_fits(server, fits, self._allowance):
                trial = self._trial(pending[position], configs[pending[position]], result)
                if trial.error:
                    runner.servers.runtime.check_program(runner.method.program)
                journal.add(trial, runner.log.clean(runner.log.steps.get(fits[position].title, "")), result.predictions)
                self._keep(trial, result.predictions)
                if trial.error:
                    say(f"{runner.progress.title}: trial {trial.index} {trial.error}")
        if self.selected is None:
            raise MethodError(f"has no trial left: the first {self.trials[min(self.trials)].error}")

    def _trial(self, index: int, config: dict[str, Any], result: FitResult) -> Trial:
        facts = {name: value for name, value in vars(result).items() if name in Trial.__struct_fields__}
        trial = Trial(index=index, config=config, **facts)
        if not trial.error:
            try:
                trial.val_metrics = scoring.finite_score(self._splits.inner.task, self._splits.val, result.predictions)
            except MethodError as error:
                trial.error = str(error)
        return trial

    def _resume(self, configs: Mapping[int, dict[str, Any]], journal: Journal) -> None:
        for index, config in configs.items():
            if (stored := journal.get(index)) and stored[0].config == config:
                trial, log, predictions = stored
                task = self._splits.inner.task
                self._keep(trial, predictions.reshape(-1, *task.kind.shape(task)))
                self._runner.log.write(f"trial {index}", log)
                self._runner.charge(trial.fit_seconds + trial.predict_seconds)
        if self.trials:
            say(f"{self._runner.progress.title}: resuming after {len(self.trials)} finished trials")

    def _keep(self, trial: Trial, predictions: np.ndarray) -> None:
        self.trials[trial.index] = trial
        if not trial.error:
            task = self._splits.inner.task
            metric = task.kind.metrics[task.metric]
            self.selected = min((metric.error(each.val_metrics[metric.name]), each.index) for each in self._good())[1]
            held = {**self.predictions, trial.index: predictions}
            self.predictions = {index: held[index] for index in held if index in (0, self.selected)}
        self._runner.progress.show("tuning", finished=1)

    def _good(self) -> list[Trial]:
        # A copy is read, because other threads add trials.
        return [trial for trial in list(self.trials.values()) if not trial.error]

    def _allowance(self) -> float:
        """Holds time back for the two final fits, which are larger than any trial."""
        options, left = self._runner.options, self._runner.seconds_left
        slowest = max((trial.fit_seconds + trial.predict_seconds for trial in self._good()), default=0)
        spare = left - max(3 * slowest, options.time_limit / 5 if slowest else 0)
        return min(options.trial_time_limit or left / 2, spare)
