"""Splitting a prediction into a base and an effect of each column, in the prediction's own units.

A learner's raw output is a start plus one part for each column. These functions carry that sum through what turns the
raw output into a prediction.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_PATH_POINTS = 32


def sigmoid(outputs: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -outputs))


def softmax(outputs: np.ndarray) -> np.ndarray:
    shares = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def tree_parts(booster: Any, matrix: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """A LightGBM booster's SHAP values: starts of the shape (rows, outputs), and parts of (rows, outputs, columns)."""
    values = booster.predict(matrix, pred_contrib=True, num_threads=threads)
    values = values.reshape(len(matrix), -1, matrix.shape[1] + 1)
    return values[:, :, -1], values[:, :, :-1]


def through_curve(
    curve: Callable[[np.ndarray], np.ndarray], start: np.ndarray, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bases and effects for a single output. Each part is scaled by the curve's slope between start and end."""
    total, base = parts.sum(axis=1), curve(start)
    total = np.where(total == 0, 1e-6, total)
    return base, parts * ((curve(start + total) - base) / total)[:, None]


def through_softmax(start: np.ndarray, parts: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bases and effects for each row's probability of its class, by the mean gradient between start and end."""
    rows, total = np.arange(len(parts)), parts.sum(axis=2)
    gradient = np.zeros_like(total)
    points, weights = np.polynomial.legendre.leggauss(_PATH_POINTS)
    for point, weight in zip((points + 1) / 2, weights / 2, strict=True):
        shares = softmax(start + point * total)
        own = weight * shares[rows, classes]
        gradient -= own[:, None] * shares
        gradient[rows, classes] += own
    return softmax(start)[rows, classes], np.einsum("rc,rcf->rf", gradient, parts)
