"""The protocol itself: trials on the inner split, selection, and the final fits on the outer split."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from relbox.core.console import say
from relbox.core.errors import MethodError, RelboxError
from relbox.core.options import Options
from relbox.protocol import scoring
from relbox.protocol.method import ReadyMethod
from relbox.protocol.phase import Fit, Outcome, Phase
from relbox.protocol.plan import plan
from relbox.protocol.work import Work
from relbox.records.journal import Journal
from relbox.records.record import Trial
from relbox.tasks.splits import SplitFiles, Splits
from relbox_sdk.arrays import to_numpy
from relbox_sdk.wire import method_pb2 as pb


@dataclass(kw_only=True)
class Solution:
    """What a run has produced so far. It is filled in as the run goes, so a failed run keeps its trials."""

    trials: dict[int, Trial] = field(default_factory=dict)
    selected: int | None = None
    val_predictions: dict[int | None, np.ndarray] = field(default_factory=dict)
    finals: dict[int | None, Outcome] = field(default_factory=dict)
    """By trial, the selected one first. A system's is under None."""

    @property
    def final(self) -> Outcome:
        return self.finals[self.selected]


def budget(method: ReadyMethod, options: Options) -> int:
    """The number of trials asked for. A method with nothing to tune has none, whatever was asked."""
    return method.declared.trials if options.trials is None or not method.declared.tiers else options.trials


def check_scorable(name: str, splits: Splits) -> None:
    task = splits.inner.task
    for part, rows in (("validation", splits.val), ("test", splits.test)):
        if task.is_binary and task.target_col in rows.column_names and np.ptp(to_numpy(rows[task.target_col])) == 0:
            raise RelboxError(f"All {part} labels of {name} are of one class, so ROC AUC is undefined.")


@contextlib.contextmanager
def within_time_limit(options: Options) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise MethodError(f"exceeded the run's time limit of {options.time_limit:g} s") from None


def solve(work: Work, splits: Splits, journal: Journal, solution: Solution) -> None:
    """Raises MethodError if the run fails."""
    with within_time_limit(work.options):
        if work.method.is_system:
            run_system(work, splits, solution)
            return
        work.servers.start_ahead()
        rows = splits.inner.labels["train"].rows
        configs = plan(work.method.declared, budget=budget(work.method, work.options), train_rows=rows, seed=work.seed)
        tune(work, splits, dict(enumerate(configs)), journal, solution)
        assert solution.selected is not None
        chosen = dict.fromkeys([solution.selected, *([] if solution.trials[0].error else [0])])
        refit(work, splits, [solution.trials[index] for index in chosen], solution)


def tune(
    work: Work, splits: Splits, configs: Mapping[int, dict[str, Any]], journal: Journal, solution: Solution
) -> None:
    """Score each configuration that the journal lacks, and select the best: the earlier one on a tie."""
    task, trials = splits.inner.task, solution.trials
    labels = to_numpy(splits.val[task.target_col])
    work.progress.expect(len(configs) + min(len(configs), 2))

    def keep(trial: Trial, predictions: np.ndarray) -> None:
        trials[trial.index] = trial
        if not trial.error:
            good = [each for each in list(trials.values()) if not each.error]
            solution.selected = min(good, key=lambda each: (scoring.loss(task, each.val_metrics), each.index)).index
            held = {**solution.val_predictions, trial.index: predictions}
            solution.val_predictions = {index: held[index] for index in held if index in (0, solution.selected)}
        work.progress.show("tuning", finished=1)

    def allowance() -> float:
        # Time is held back for the two final fits, which are larger than any trial.
        slowest = max(
            (each.fit_seconds + each.predict_seconds for each in list(trials.values()) if not each.error), default=0
        )
        spare = work.seconds_left - max(3 * slowest, work.options.time_limit / 5 if slowest else 0)
        return min(work.options.trial_time_limit or work.seconds_left / 2, spare)

    for index, config in configs.items():
        if (stored := journal.get(index)) and stored[0].config == config:
            keep(stored[0], stored[2])
            work.log.write(f"trial {index}", stored[1])
            work.charge(stored[0].fit_seconds + stored[0].predict_seconds)
    if trials:
        say(f"{work.progress.title}: resuming after {len(trials)} finished trials")
    pending = [index for index in configs if index not in trials]
    with Phase(work, {pb.PHASE_INNER: splits.inner}) as phase:
        if trials and work.method.description.prepare_stages:
            phase.open()  # Even with no trial left, the record owes the cost of preparing.
        fits = [Fit(step=f"trial {index}", config=configs[index], allowance=allowance) for index in pending]
        for position, outcome in phase.run(fits):
            facts = {name: value for name, value in vars(outcome).items() if name != "predictions"}
            metrics = {} if outcome.error else scoring.score(task, labels, outcome.predictions)
            trial = Trial(index=pending[position], config=configs[pending[position]], val_metrics=metrics, **facts)
            if trial.error:
                work.servers.runtime.check_program(work.method.program)
            journal.add(trial, work.log.clean(work.log.steps.get(fits[position].step, "")), outcome.predictions)
            keep(trial, outcome.predictions)
            if trial.error:
                say(f"{work.progress.title}: trial {trial.index} {trial.error}")
    if solution.selected is None:
        raise MethodError(f"has no trial left: the first {trials[min(trials)].error}")


def refit(work: Work, splits: Splits, trials: Sequence[Trial], solution: Solution, save_to: Path | None = None) -> None:
    """Fit these trials' configurations on the outer split. The first is the selected one."""
    fits = [
        Fit(
            step=f"refit of trial {trial.index}", config=trial.config, carry=trial.carry, save_to=None if i else save_to
        )
        for i, trial in enumerate(trials)
    ]
    work.progress.expect(len(solution.trials) + len(fits))
    outcomes = _final(work, {pb.PHASE_OUTER: splits.outer}, fits)
    solution.finals = {trial.index: outcome for trial, outcome in zip(trials, outcomes, strict=True)}


def run_system(work: Work, splits: Splits, solution: Solution, save_to: Path | None = None) -> None:
    both = {pb.PHASE_INNER: splits.inner, pb.PHASE_OUTER: splits.outer}
    solution.finals = {None: _final(work, both, [Fit(step="run", save_to=save_to)])[0]}


def predict_with_saved(work: Work, splits: Splits, state: Path) -> Outcome:
    return _final(work, {pb.PHASE_OUTER: splits.outer}, [Fit(step="prediction", restore_from=state)])[0]


def _final(work: Work, splits: Mapping[pb.Phase, SplitFiles], fits: Sequence[Fit]) -> list[Outcome]:
    outcomes = {}
    with Phase(work, splits) as phase:
        for position, outcome in phase.run(fits):
            if outcome.error:
                raise MethodError(f"{outcome.error} (in the {fits[position].step})")
            outcomes[position] = outcome
            work.progress.show("", finished=1)
    return [outcomes[position] for position in range(len(fits))]
