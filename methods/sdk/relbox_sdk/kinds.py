"""The kinds of task. Each says here, once, what its labels and predictions are and how they are scored."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from relbox_sdk import metrics
from relbox_sdk.arrays import to_numpy
from relbox_sdk.metrics import Metric

if TYPE_CHECKING:
    from relbox_sdk.task import Task

# Squares of larger predictions overflow, and JSON cannot hold an infinite score.
_LARGEST = 1e150


class TaskType(enum.StrEnum):
    BINARY_CLASSIFICATION = "binary_classification"
    REGRESSION = "regression"


def _by_name(*chosen: Metric) -> Mapping[str, Metric]:
    return {metric.name: metric for metric in chosen}


class TaskKind:
    title: str
    label_type: pa.DataType
    metrics: Mapping[str, Metric]
    """All that a record holds."""
    selectable: Sequence[str]
    """Those by which a task may be tuned and ranked. The first is the default."""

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
        if bad := np.count_nonzero(~(np.abs(predictions) < _LARGEST)):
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
    selectable = ("mae",)


KINDS: Mapping[TaskType, TaskKind] = {TaskType.BINARY_CLASSIFICATION: Binary(), TaskType.REGRESSION: Regression()}
