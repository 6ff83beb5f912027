"""Training examples, and the error by which learners are judged."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from relboost_scales import SCALES, Scale

from relbox_sdk import Task

PAST_LABELS = 3
"""Every matrix starts with the anchor's staleness, weekday and month, and this column. Screening drops none of them."""


@dataclass(frozen=True)
class Examples:
    matrix: np.ndarray
    categorical: np.ndarray
    """Whether each column holds category codes."""
    labels: np.ndarray
    entities: np.ndarray
    times: np.ndarray
    horizon: int
    task: Task
    copies: float
    """How many examples one label gives, on average."""

    @property
    def size(self) -> float:
        """The number of labels."""
        return len(self.labels) / self.copies

    @property
    def weights(self) -> np.ndarray:
        """The oldest example weighs a quarter of the newest."""
        age = self.times.max() - self.times
        weights = np.exp2(-2 * (age / max(1, age.max())))
        return weights / weights.mean()

    def scale(self) -> Scale:
        return SCALES[self.task.metric](self.labels, self.weights, self.task.num_classes)

    def rows(self, rows: np.ndarray | slice) -> "Examples":
        fields = {name: getattr(self, name)[rows] for name in ("matrix", "labels", "entities", "times")}
        return dataclasses.replace(self, **fields)

    def columns(self, columns: np.ndarray) -> "Examples":
        return dataclasses.replace(self, matrix=self.matrix[:, columns], categorical=self.categorical[columns])

    def error(self, predictions: np.ndarray) -> float:
        """The task's error. It is 1 where the metric is undefined, as AUC is on rows of one class."""
        metric = self.task.kind.metrics[self.task.metric]
        return float(np.nan_to_num(metric.error(metric(self.labels, predictions)), nan=1.0))


def ranks(values: np.ndarray) -> np.ndarray:
    """For each value, how many are lower. Equal values, itself included, count as one half each."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[positions]
