"""Correcting any method's probabilities by how often they came true on held-out periods."""

from typing import Self

import msgspec
import numpy as np

# The labels are blended with the method's own probabilities, as if this many more rows had borne those out.
# A few held-out rows then change little, and many decide alone.
_TRUSTED_ROWS = 30
_SMALLEST_PROBABILITY = 1e-12
# A slope above zero keeps the order of the rows, and so the ROC AUC.
_SLOPE_BOUNDS = (0.01, None)
_MOST_CELLS = 1_000_000


class Calibration(msgspec.Struct):
    """softmax(slope * log(probability) + offset), with an offset for each class.

    Two classes have a slope each, which is beta calibration. More classes share one, as in temperature scaling.
    """

    slopes: list[float]
    offsets: list[float]

    @classmethod
    def fit(cls, labels: np.ndarray, probabilities: np.ndarray) -> Self:
        """`probabilities` are of label 1, or a row for each label. The label -1 is none of the classes."""
        from scipy.optimize import minimize

        given = _by_class(probabilities)
        classes = given.shape[1]
        rows = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))[: _MOST_CELLS // classes]
        given, logs = given[rows], np.log(given[rows])
        trusted = _TRUSTED_ROWS * (classes - 1)
        target = (len(rows) * (labels[rows, None] == np.arange(classes)) + trusted * given) / (len(rows) + trusted)
        slopes = 2 if classes == 2 else 1

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            fitted = _log_softmax(parameters[:slopes] * logs + parameters[slopes:])
            errors = np.exp(fitted) - target
            by_slope = (errors * logs).reshape(-1, slopes).sum(axis=0)
            return -np.sum(target * fitted), np.concatenate([by_slope, errors.sum(axis=0)])

        unchanged = np.repeat([1.0, 0.0], [slopes, classes])
        bounds = [_SLOPE_BOUNDS] * slopes + [(None, None)] * classes
        best = minimize(loss_and_gradient, unchanged, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(best[:slopes].tolist(), best[slopes:].tolist())

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        corrected = np.exp(_log_softmax(self.slopes * np.log(_by_class(probabilities)) + self.offsets))
        return corrected[:, 1] if probabilities.ndim == 1 else corrected


def _by_class(probabilities: np.ndarray) -> np.ndarray:
    columns = np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities
    return columns.clip(min=_SMALLEST_PROBABILITY)


def _log_softmax(scores: np.ndarray) -> np.ndarray:
    return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
