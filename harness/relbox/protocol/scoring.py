"""Checking and scoring a method's predictions, by the rules of the task's kind."""

import numpy as np
import pyarrow as pa

from relbox.core.errors import MethodError
from relbox_sdk import Task
from relbox_sdk.arrays import to_numpy
from relbox_sdk.metrics import Weighted

_BOOTSTRAP_ROUNDS = 200


def read_predictions(task: Task, data: bytes, rows: int, items: int) -> np.ndarray:
    """Raises MethodError for an answer that breaks the contract. `items` is how many the method has been sent."""
    row_bytes = 8 * task.kind.width(task)
    if len(data) != rows * row_bytes:
        raise MethodError(
            f"returned {len(data) // row_bytes} predictions for {rows} rows; return one per row, in input order"
        )
    predictions = np.frombuffer(data, "<f8").reshape(rows, *task.kind.shape(task))
    if problem := task.kind.problem(task, predictions):
        raise MethodError(problem)
    if task.item_table and predictions.max() >= items:
        raise MethodError(f"recommended the item {predictions.max():.0f}, but {task.item_table} has only {items} rows")
    return predictions


def score(task: Task, rows: pa.Table, predictions: np.ndarray) -> dict[str, float]:
    """Every metric of the task's kind. `rows` is a label table."""
    return task.kind.score(task.kind.labels(rows[task.target_col]), predictions)


def finite_score(task: Task, rows: pa.Table, predictions: np.ndarray) -> dict[str, float]:
    """Raises MethodError for a score that no record could hold."""
    with np.errstate(all="ignore"):
        metrics = score(task, rows, predictions)
    for name, value in metrics.items():
        if not np.isfinite(value):
            raise MethodError(f"has the {name} {value}, because its predictions or the labels are too large")
    return metrics


def weighted_score(task: Task, rows: pa.Table, predictions: np.ndarray) -> Weighted:
    """The task's metric, as a function of the rows' weights."""
    return task.kind.metrics[task.metric].weighted(task.kind.labels(rows[task.target_col]), predictions)


def interval(task: Task, rows: pa.Table, predictions: np.ndarray) -> tuple[float, float]:
    return bootstrap(task, rows, weighted_score(task, rows, predictions))


def bootstrap(task: Task, rows: pa.Table, weighted: Weighted, rounds: int = _BOOTSTRAP_ROUNDS) -> tuple[float, float]:
    """The 95% interval of a function of the rows' weights. Entities are resampled, since one's rows go together."""
    members = np.unique(to_numpy(rows[task.entity_col]), return_inverse=True)[1]
    count = members.max() + 1
    random = np.random.default_rng(0)
    scores: list[float] = []
    while len(scores) < rounds:
        weights = np.bincount(random.integers(count, size=count), minlength=count).astype(float)[members]
        if not np.isnan(found := weighted(weights)):  # A resample of one class has no ROC AUC.
            scores.append(found)
    low, high = np.percentile(scores, [2.5, 97.5])
    return float(low), float(high)
