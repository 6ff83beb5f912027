"""The kinds of task. Each says here, once, what its labels and predictions are and how they are scored."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from relbox_sdk import metrics
from relbox_sdk.arrays import to_numpy
from relbox_sdk.metrics import ItemLists, Metric

if TYPE_CHECKING:
    from relbox_sdk.task import Task

# Squares of larger predictions overflow, and JSON cannot hold an infinite score.
_LARGEST = 1e150


class TaskType(enum.StrEnum):
    BINARY_CLASSIFICATION = "binary_classification"
    REGRESSION = "regression"
    MULTICLASS_CLASSIFICATION = "multiclass_classification"
    RECOMMENDATION = "recommendation"


def _by_name(*chosen: Metric) -> Mapping[str, Metric]:
    return {metric.name: metric for metric in chosen}


class TaskKind:
    title: str
    label_type: pa.DataType
    metrics: Mapping[str, Metric]
    """All that a record holds."""
    selectable: Sequence[str]
    """Those by which a task may be tuned and ranked. The first is the default."""

    def shape(self, task: Task) -> tuple[int, ...]:
        """The shape of one row's prediction."""
        return ()

    def width(self, task: Task) -> int:
        """How many numbers one row's prediction has."""
        return math.prod(self.shape(task))

    def as_array(self, task: Task, predictions: Any) -> np.ndarray:
        """What a method returned, as float64. Raises ValueError for a wrong shape."""
        values, width = np.asarray(predictions, dtype="<f8"), self.width(task)
        if values.ndim == 0 or values.size != len(values) * width:
            wanted = f"{width} numbers" if width > 1 else "one number"
            raise ValueError(f"predictions have the shape {values.shape}; return {wanted} for each row")
        return values.reshape(len(values), *self.shape(task))

    def labels(self, column: pa.ChunkedArray) -> Any:
        """A label column in the form that the metrics take."""
        return to_numpy(column)

    def score(self, labels: Any, predictions: np.ndarray) -> dict[str, float]:
        return {name: metric(labels, predictions) for name, metric in self.metrics.items()}

    def why_unscorable(self, labels: Any) -> str | None:
        """What keeps these labels from giving a score, as the end of a sentence about them."""
        return None

    def problem(self, task: Task, predictions: np.ndarray) -> str | None:
        """What is wrong with the values, as the end of a sentence about the method."""
        if bad := np.count_nonzero(~(np.abs(predictions) < _LARGEST).reshape(len(predictions), -1).all(axis=1)):
            return f"returned NaN or infinity for {bad} of {len(predictions)} rows; return finite numbers"
        return None


class Binary(TaskKind):
    title = "binary classification"
    label_type = pa.int64()
    metrics = _by_name(metrics.ROC_AUC, metrics.AVERAGE_PRECISION, metrics.ACCURACY, metrics.F1)
    selectable = ("roc_auc",)

    def why_unscorable(self, labels: np.ndarray) -> str | None:
        return None if np.ptp(labels) else "are of one class, so ROC AUC is undefined"

    def problem(self, task: Task, predictions: np.ndarray) -> str | None:
        if found := super().problem(task, predictions):
            return found
        if predictions.min() < 0 or predictions.max() > 1:
            return (
                f"returned probabilities from {predictions.min():g} to {predictions.max():g}, outside [0, 1]; return "
                "the probability of label 1"
            )
        return None


class Regression(TaskKind):
    title = "regression"
    label_type = pa.float64()
    metrics = _by_name(metrics.MAE, metrics.RMSE, metrics.R2)
    selectable = ("mae", "rmse")


class Multiclass(TaskKind):
    title = "multiclass classification"
    label_type = pa.int64()
    metrics = _by_name(metrics.LOG_LOSS, metrics.ACCURACY, metrics.MACRO_F1)
    selectable = ("log_loss",)

    def shape(self, task: Task) -> tuple[int, ...]:
        return (task.num_classes,)

    def problem(self, task: Task, predictions: np.ndarray) -> str | None:
        if found := super().problem(task, predictions):
            return found
        # Larger sums would buy a lower log loss. This much is left for rounding in float32.
        if predictions.min() < 0 or np.abs(predictions.sum(axis=1) - 1).max() > 1e-4:
            return "returned rows that are not probabilities; each row's must be at least 0, and add up to 1"
        return None


class Recommendation(TaskKind):
    title = "recommendation"
    label_type = pa.list_(pa.int64())
    metrics = _by_name(metrics.MAP, metrics.PRECISION, metrics.RECALL)
    selectable = ("map",)

    def shape(self, task: Task) -> tuple[int, ...]:
        return (task.k,)

    def as_array(self, task: Task, predictions: Any) -> np.ndarray:
        """Lists of fewer than `k` items are padded with -1."""
        if not (isinstance(predictions, np.ndarray) and predictions.shape[1:] == (task.k,)):
            predictions = [[*items, *[-1] * (task.k - len(items))] for items in predictions]
            if (longest := max(map(len, predictions), default=0)) > task.k:
                raise ValueError(f"a recommendation has {longest} items; return at most k = {task.k} for each row")
        return super().as_array(task, predictions)

    def labels(self, column: pa.ChunkedArray) -> ItemLists:
        lists = column.combine_chunks()
        return ItemLists(to_numpy(lists.flatten()), np.diff(to_numpy(lists.offsets)))

    def problem(self, task: Task, predictions: np.ndarray) -> str | None:
        if found := super().problem(task, predictions):
            return found
        if predictions.min() < -1 or np.any(predictions % 1):
            return f"returned values that are not items; return positions in {task.item_table}, or -1 for none"
        ordered = np.sort(predictions, axis=1)
        if repeats := np.count_nonzero(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any(axis=1)):
            return f"repeated an item in {repeats} of {len(predictions)} rows; each row's items must be distinct"
        return None


KINDS: Mapping[TaskType, TaskKind] = {
    TaskType.BINARY_CLASSIFICATION: Binary(),
    TaskType.REGRESSION: Regression(),
    TaskType.MULTICLASS_CLASSIFICATION: Multiclass(),
    TaskType.RECOMMENDATION: Recommendation(),
}
