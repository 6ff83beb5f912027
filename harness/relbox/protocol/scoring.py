"""Checking and scoring a method's predictions, by the rules of the task's kind."""

import numpy as np
import pyarrow as pa

from relbox.core.errors import MethodError
from relbox_sdk import Task
from relbox_sdk.arrays import to_numpy

_BOOTSTRAP_ROUNDS = 200


def check_predictions(task: Task, predictions: np.ndarray, rows: int) -> None:
    if len(predictions) != rows:
        raise MethodError(
            f"returned {len(predictions)} predictions for {rows} rows; return one per row, in input order"
        )
    if problem := task.kind.problem(task, predictions):
        raise MethodError(problem)


def score(task: Task, rows: pa.Table, predictions: np.ndarray) -> dict[str, float]:
    """Every metric of the task's kind. `rows` is a label table."""
    return task.kind.score(task.kind.labels(rows[task.target_col]), predictions)


def interval(task: Task, rows: pa.Table, predictions: np.ndarray) -> tuple[float, float]:
    """The 95% bootstrap interval of the task's metric. Entities are resampled, since one's rows go together."""
    weighted = task.kind.metrics[task.metric].weighted(task.kind.labels(rows[task.target_col]), predictions)
    members = np.unique(to_numpy(rows[task.entity_col]), return_inverse=True)[1]
    count = members.max() + 1
    random = np.random.default_rng(0)
    scores: list[float] = []
    while len(scores) < _BOOTSTRAP_ROUNDS:
        weights = np.bincount(random.integers(count, size=count), minlength=count).astype(float)[members]
        if not np.isnan(found := weighted(weights)):  # A resample of one class has no ROC AUC.
            scores.append(found)
    low, high = np.percentile(scores, [2.5, 97.5])
    return float(low), float(high)
