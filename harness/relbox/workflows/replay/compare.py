"""Scoring a run's stored predictions again, replaying its configurations, and saying how the results compare."""

import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.core.scratch import scratch_folder
from relbox.protocol import scoring
from relbox.protocol.final import final_fits
from relbox.protocol.hardware import hardware
from relbox.protocol.method import ReadyMethod
from relbox.protocol.procedure import RunResult
from relbox.protocol.runner import open_runner
from relbox.protocol.tuning import Tuning, tune
from relbox.records.folder import Part, StoredRun
from relbox.records.journal import Journal
from relbox.records.record import Record
from relbox.runtimes.base import Runtime
from relbox.tasks.splits import Splits
from relbox_sdk.metrics import METRICS


@dataclass
class Comparison:
    record: Record
    tolerance: float
    """For a score: absolute in ROC AUC, relative in MAE."""
    differences: list[str] = field(default_factory=list)
    within_tolerance: bool = True

    def add_score(self, name: str, metric: str, recorded: float | None, found: float | None) -> None:
        if recorded is None or found is None:
            self.differences.append(f"{name}: the {metric} is {recorded} in the record and {found} now")
            self.within_tolerance = False
        # NumPy releases add up in different orders, which moves the last digits of equal predictions' scores.
        elif not math.isclose(recorded, found, rel_tol=1e-12):
            self.differences.append(f"{name}: {metric} {found:.6f}, recorded {recorded:.6f} ({found - recorded:+.2g})")
            self.within_tolerance &= abs(found - recorded) <= self.tolerance * (
                recorded if METRICS[metric].in_label_units else 1
            )

    def add_predictions(self, name: str, stored: np.ndarray, found: np.ndarray) -> None:
        if changed := np.count_nonzero(stored != found):
            gap = np.abs(stored - found).max()
            self.differences.append(f"{name}: {changed} of {len(stored)} predictions differ, by up to {gap:.3g}")


def rescore(stored: StoredRun, splits: Splits) -> Comparison:
    """Whether the recorded scores are those of the stored predictions. Nothing is run, so nothing is tolerated."""
    comparison, task, record = Comparison(stored.record, tolerance=0), splits.outer.task, stored.record
    claims: list[tuple[Part, str, float | None]] = [("test", "prediction", record.test_score)]
    if record.kind == "model":
        claims.append(("val", "prediction", record.val_score))
        if record.default_test_score is not None:
            claims.append(("test", "default_prediction", record.default_test_score))
    for part, column, recorded in claims:
        labels = getattr(splits, part)
        predictions = stored.predictions(part).get(column, np.empty(0))
        if len(predictions) != len(labels):
            raise RelboxError(f"{stored.folder / part}.parquet has {len(predictions)} rows, not {len(labels)}.")
        found = scoring.score(task, labels, predictions)[task.metric]
        comparison.add_score(f"stored {part} {column.replace('_', ' ')}s", record.metric, recorded, found)
    return comparison


def replay(
    stored: StoredRun,
    splits: Splits,
    method: ReadyMethod,
    runtime: Runtime,
    options: Options,
    *,
    tolerance: float,
    with_trials: bool,
) -> Comparison:
    record = stored.record
    result = _run_again(record, splits, method, runtime, options, with_trials=with_trials)
    comparison, task = Comparison(record, tolerance), splits.outer.task
    for trial in result.trials.values():
        recorded = record.trials[trial.index].val_metrics[record.metric]
        comparison.add_score(f"trial {trial.index}", record.metric, recorded, trial.val_metrics.get(record.metric))
    if result.trials and result.selected != record.selected_trial:
        comparison.differences.append(f"trial {result.selected} would now be selected, not {record.selected_trial}")
    elif result.trials:
        stored_val = stored.predictions("val")["prediction"]
        comparison.add_predictions("validation", stored_val, result.val_predictions[result.selected])
    stored_test = stored.predictions("test")
    for fit, column, name in zip(record.final_fits, stored_test, ("test", "default's test"), strict=False):
        predictions = result.finals[fit.trial].predictions
        found = scoring.score(task, splits.test, predictions)[record.metric]
        comparison.add_predictions(name, stored_test[column], predictions)
        comparison.add_score(name, record.metric, fit.test_metrics[record.metric], found)
    if comparison.differences:
        then = {**msgspec.structs.asdict(record.hardware), "runtime": record.runtime}
        now = {**msgspec.structs.asdict(hardware(method)), "runtime": runtime.name}
        changes = [f"{name} {then[name]} then, {now[name]} now" for name in now if then[name] != now[name]]
        comparison.differences.append(f"hardware: {'; '.join(changes) or 'as recorded'}")
    return comparison


def _run_again(
    record: Record, splits: Splits, method: ReadyMethod, runtime: Runtime, options: Options, *, with_trials: bool
) -> RunResult:
    title, tuning = f"{record.method} on {record.task}", Tuning()
    with (
        tempfile.TemporaryDirectory(dir=scratch_folder(runtime.settings)) as scratch,
        # Preprocessing is part of the result, so its cache is not used.
        open_runner(method, runtime, options, title=title, seed=record.seed, prepared=Path(scratch)) as runner,
    ):
        if with_trials and record.trials:
            configs = {trial.index: trial.config for trial in record.trials if not trial.error}
            tuning = tune(runner, splits, configs, Journal(Path(scratch, "trials")))
            if tuning.error:
                raise tuning.error
        trials = {trial.index: trial for trial in record.trials} | tuning.trials
        chosen = [trials[fit.trial] for fit in record.final_fits if fit.trial is not None]
        return RunResult(**vars(tuning), finals=final_fits(runner, splits, chosen))
