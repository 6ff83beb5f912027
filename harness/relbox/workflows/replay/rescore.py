"""Checking a record against its stored predictions and the labels. Nothing is run, so nothing is tolerated."""

import numpy as np

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.protocol import scoring
from relbox.records.folder import Part, StoredRun
from relbox.records.predictions import Predictions
from relbox.records.record import FinalFit, Record, Seconds, Trial
from relbox.sources.loading import CensoredTask
from relbox.tasks.splits import Splits
from relbox.workflows.bench.recording import count_rows
from relbox.workflows.replay.comparison import Comparison
from relbox_sdk.arrays import to_numpy


def rescore(stored: StoredRun, data: CensoredTask) -> Comparison:
    record, splits, task = stored.record, data.splits, data.splits.outer.task
    comparison = Comparison(record, task)
    _compare_task(comparison, record, data)
    if comparison.differences:
        return comparison
    test = matching_predictions(stored, splits, "test")
    by_trial = {0: test.default, record.selected_trial: test.selected}
    scores = {trial: scoring.score(task, splits.test, each) for trial, each in by_trial.items() if each is not None}
    for fit in record.final_fits:
        name = "stored test predictions" if fit.trial == record.selected_trial else "stored default predictions"
        comparison.add_scores(name, fit.test_metrics, scores[fit.trial])
    comparison.add_score("test score", task.metric, record.test_score, scores[record.selected_trial][task.metric])
    default = scores.get(0 if record.kind == "model" else None, {})
    comparison.add_score("default test score", task.metric, record.default_test_score, default.get(task.metric))
    interval = scoring.interval(task, splits.test, test.selected)
    for recorded, found in zip(record.test_interval or (None, None), interval, strict=True):
        comparison.add_score("test interval", task.metric, recorded, found)
    if record.kind == "model":
        _compare_tuning(comparison, record, splits, matching_predictions(stored, splits, "val"))
    else:
        comparison.add_fact("validation score", record.val_score, None)
    seconds = Seconds.of(record.seconds.prepare, record.trials, record.final_fits)
    for name in Seconds.__struct_fields__:
        comparison.add_fact(
            f"{name} seconds", round(getattr(record.seconds, name), 6), round(getattr(seconds, name), 6)
        )
    fits: list[Trial | FinalFit] = [*record.trials, *record.final_fits]
    if (peak := max(fit.peak_memory_bytes for fit in fits)) > record.peak_memory_bytes:
        comparison.add_fact("peak memory", record.peak_memory_bytes, peak)
    return comparison


def matching_predictions(stored: StoredRun, splits: Splits, part: Part) -> Predictions:
    """The stored predictions, if they are for exactly this part's rows and a method could have given them."""
    found, rows, task = stored.predictions(part), getattr(splits, part), splits.outer.task
    path = stored.folder / f"{part}.parquet"
    anchors = ((found.times, task.time_col), (found.entities, task.entity_col))
    if not all(np.array_equal(values, to_numpy(rows[column])) for values, column in anchors):
        raise RelboxError(f"{path} does not hold the {len(rows)} {part} rows of {stored.record.task}.")
    for predictions in (found.selected, found.default):
        if predictions is not None:
            if predictions.shape[1:] != task.kind.shape(task):
                raise RelboxError(f"{path} holds predictions of another shape than {stored.record.task} asks for.")
            if problem := task.kind.problem(task, predictions):
                raise RelboxError(f"{path} holds predictions that no run stores: the method {problem}.")
    return found


def _compare_task(comparison: Comparison, record: Record, data: CensoredTask) -> None:
    splits, task = data.splits, data.splits.outer.task
    for name in ("task_type", "metric", "history", "per_event"):
        comparison.add_fact(name.replace("_", " "), getattr(record, name), getattr(task, name))
    comparison.add_fact("classes", record.classes, list(data.classes))
    comparison.add_fact("rows", record.rows, count_rows(splits))
    if record.sealed:
        comparison.add_fact("steps", record.steps, len(splits.timeline))
    comparison.add_fact("data fingerprint", record.data_fingerprint, files.value_digest(record.fingerprints))


def _compare_tuning(comparison: Comparison, record: Record, splits: Splits, val: Predictions) -> None:
    task = splits.inner.task
    good = {trial.index: trial.val_metrics for trial in record.trials if not trial.error}
    for index, predictions in {0: val.default, record.selected_trial: val.selected}.items():
        found = {} if predictions is None else scoring.score(task, splits.val, predictions)
        comparison.add_scores(f"stored validation predictions of trial {index}", good.get(index or 0, {}), found)
    comparison.add_score("validation score", task.metric, record.val_score, found[task.metric])
    metric = task.kind.metrics[task.metric]
    errors = [(metric.error(scores[task.metric]), index) for index, scores in good.items() if task.metric in scores]
    comparison.add_fact("best trial", record.selected_trial, min(errors, default=(0, None))[1])
