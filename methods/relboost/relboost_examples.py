"""Training examples, the scale on which learners see their labels, and the error by which learners are judged."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from relbox_sdk.metrics import Metric


@dataclass(frozen=True)
class Examples:
    matrix: np.ndarray
    categorical: np.ndarray
    """Whether each column holds category codes."""
    labels: np.ndarray
    entities: np.ndarray
    times: np.ndarray
    horizon: int
    binary: bool
    metric: Metric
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

    def rows(self, rows: np.ndarray | slice) -> "Examples":
        fields = {name: getattr(self, name)[rows] for name in ("matrix", "labels", "entities", "times")}
        return dataclasses.replace(self, **fields)

    def columns(self, columns: np.ndarray) -> "Examples":
        return dataclasses.replace(self, matrix=self.matrix[:, columns], categorical=self.categorical[columns])

    def error(self, predictions: np.ndarray) -> float:
        """The task's error. It is 1 where the metric is undefined, as AUC is on rows of one class."""
        return float(np.nan_to_num(self.metric.error(self.metric(self.labels, predictions)), nan=1.0))


def ranks(values: np.ndarray) -> np.ndarray:
    """For each value, how many are lower. Equal values, itself included, count as one half each."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[positions]


class Scale:
    """Log-odds, or for a regression a signed square root, which shortens long tails and leaves medians in place."""

    def __init__(self, examples: Examples) -> None:
        self.binary, labels = examples.binary, examples.labels
        self.low, self.high = labels.min(), labels.max()
        if self.binary:
            self.start = float(logit((labels @ examples.weights + 0.5) / (len(labels) + 1)))
        else:
            self.origin, self.centre, self.unit, self.start = np.clip(0, self.low, self.high), 0.0, 1.0, 0.0
            roots = self.forward(labels)
            self.centre = float(np.median(roots))
            self.unit = 1.25 * float(np.abs(roots - self.centre).mean()) or 1.0

    def forward(self, labels: np.ndarray) -> np.ndarray:
        if self.binary:
            return labels
        return (np.sign(labels - self.origin) * np.abs(labels - self.origin) ** 0.5 - self.centre) / self.unit

    def back(self, outputs: np.ndarray) -> np.ndarray:
        if self.binary:
            return expit(outputs)
        roots = outputs * self.unit + self.centre
        return np.clip(self.origin + roots * np.abs(roots), self.low, self.high)
