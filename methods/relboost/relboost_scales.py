"""The scales on which learners see labels: one for each metric, with the loss whose optimum that metric rewards."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit, logit

from relbox_tabular.effects import softmax, through_curve, through_softmax


class Scale:
    """It is fitted to weighted labels. `forward` turns labels into targets, and `back` outputs into predictions."""

    objective: Mapping[str, Any]
    """LightGBM's parameters for the loss."""
    start: Any
    """The output that is best without any feature."""

    def __init__(self, labels: np.ndarray, weights: np.ndarray, classes: int) -> None:
        raise NotImplementedError

    def forward(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def back(self, outputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def slope(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The loss's derivative by the outputs."""
        raise NotImplementedError

    def typical(self, labels: np.ndarray) -> Any:
        """The best constant prediction."""
        return np.mean(labels)

    def effects(self, start: np.ndarray, parts: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bases and effects of predictions, from those of outputs, in the shapes of `tree_parts`."""
        return through_curve(self.back, start[:, 0], parts[:, 0])


class LogOdds(Scale):
    objective = {"objective": "binary", "metric": "auc"}

    def __init__(self, labels: np.ndarray, weights: np.ndarray, classes: int) -> None:
        self.start = float(logit((labels @ weights + 0.5) / (len(labels) + 1)))

    def back(self, outputs: np.ndarray) -> np.ndarray:
        return expit(outputs)

    def slope(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return expit(outputs) - targets


class SignedRoot(Scale):
    """For the median. A square root shortens long tails and leaves medians in place."""

    objective = {"objective": "l1"}

    def __init__(self, labels: np.ndarray, weights: np.ndarray, classes: int) -> None:
        self.low, self.high = labels.min(), labels.max()
        self.origin, self.centre, self.unit, self.start = np.clip(0, self.low, self.high), 0.0, 1.0, 0.0
        roots = self.forward(labels)
        self.centre = float(np.median(roots))
        self.unit = 1.25 * float(np.abs(roots - self.centre).mean()) or 1.0

    def forward(self, labels: np.ndarray) -> np.ndarray:
        return (np.sign(labels - self.origin) * np.abs(labels - self.origin) ** 0.5 - self.centre) / self.unit

    def back(self, outputs: np.ndarray) -> np.ndarray:
        roots = outputs * self.unit + self.centre
        return np.clip(self.origin + roots * np.abs(roots), self.low, self.high)

    def slope(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        # The absolute error is rounded near zero.
        return np.clip(20 * (outputs - targets), -1, 1)

    def typical(self, labels: np.ndarray) -> Any:
        return np.median(labels)


class Standardised(Scale):
    """For the mean, which any curved scale would move."""

    objective = {"objective": "l2"}

    def __init__(self, labels: np.ndarray, weights: np.ndarray, classes: int) -> None:
        self.low, self.high, self.start = labels.min(), labels.max(), 0.0
        self.centre, self.unit = float(np.average(labels, weights=weights)), float(labels.std()) or 1.0

    def forward(self, labels: np.ndarray) -> np.ndarray:
        return (labels - self.centre) / self.unit

    def back(self, outputs: np.ndarray) -> np.ndarray:
        return np.clip(outputs * self.unit + self.centre, self.low, self.high)

    def slope(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return outputs - targets


class Softmax(Scale):
    """One output for each class."""

    def __init__(self, labels: np.ndarray, weights: np.ndarray, classes: int) -> None:
        self.objective = {"objective": "multiclass", "num_class": classes}
        self.start = np.log(np.bincount(labels.astype(np.int64), weights, classes) + 0.5)
        self.start -= self.start.max()

    def back(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs)

    def slope(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        slope = softmax(outputs)
        slope[np.arange(len(targets)), targets.astype(np.int64)] -= 1
        return slope

    def typical(self, labels: np.ndarray) -> Any:
        counts = np.bincount(labels.astype(np.int64), minlength=len(self.start)) + 1
        return counts / counts.sum()

    def effects(self, start: np.ndarray, parts: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return through_softmax(start, parts, classes)


SCALES: Mapping[str, type[Scale]] = {"roc_auc": LogOdds, "mae": SignedRoot, "rmse": Standardised, "log_loss": Softmax}
