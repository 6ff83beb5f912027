"""Every metric, defined once. They use NumPy alone, which starts a second sooner than scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Weighted = Callable[[np.ndarray | None], float]
"""A score as a function of the rows' weights. None weighs them equally."""


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    weighted: Callable[[Any, np.ndarray], Weighted]
    """Takes labels and predictions, and does once the work that every resample of the rows would repeat."""
    higher_is_better: bool = True
    optimum: float = 1.0
    in_label_units: bool = False
    """Whether the score grows with the labels' scale, so that only relative differences mean something."""

    def __call__(self, labels: Any, predictions: np.ndarray, weights: np.ndarray | None = None) -> float:
        return self.weighted(labels, predictions)(weights)

    def error(self, score: float) -> float:
        """The distance from a perfect score. Lower is better, for every metric."""
        return self.optimum - score if self.higher_is_better else score - self.optimum


def _mean_of(values: np.ndarray) -> Weighted:
    return lambda weights: float(np.average(values, weights=weights))


def _counts_by_prediction(labels: np.ndarray, predictions: np.ndarray) -> Callable[[np.ndarray | None], np.ndarray]:
    """From weights to those of the positive and of the negative rows at each distinct prediction, lowest first."""
    ranks = np.unique(predictions, return_inverse=True)[1]

    def counts(weights: np.ndarray | None) -> np.ndarray:
        positives = np.bincount(ranks, labels if weights is None else weights * labels)
        return np.array([positives, np.bincount(ranks, weights) - positives])

    return counts


def _roc_auc(labels: np.ndarray, predictions: np.ndarray) -> Weighted:
    counts = _counts_by_prediction(labels, predictions)

    def score(weights: np.ndarray | None) -> float:
        """NaN where the rows are of one class."""
        positives, negatives = counts(weights)
        pairs = positives.sum() * negatives.sum()
        return float(np.sum(positives * (np.cumsum(negatives) - negatives / 2)) / pairs) if pairs else np.nan

    return score


def _average_precision(labels: np.ndarray, predictions: np.ndarray) -> Weighted:
    counts = _counts_by_prediction(labels, predictions)

    def score(weights: np.ndarray | None) -> float:
        positives, negatives = counts(weights)[:, ::-1]
        precision = np.cumsum(positives) / np.cumsum(positives + negatives).clip(min=np.finfo(float).tiny)
        return float(np.sum(precision * positives) / positives.sum())

    return score


def _f1(labels: np.ndarray, predictions: np.ndarray) -> Weighted:
    # RelBench calls a row positive from one half for F1, and only above one half for accuracy.
    called = predictions >= 0.5
    hits, total = _mean_of(labels * called), _mean_of(labels + called)
    return lambda weights: 2 * hits(weights) / total(weights)


def _rmse(labels: np.ndarray, predictions: np.ndarray) -> Weighted:
    squared = _mean_of((labels - predictions) ** 2)
    return lambda weights: squared(weights) ** 0.5


def _r2(labels: np.ndarray, predictions: np.ndarray) -> Weighted:
    squared = _mean_of((labels - predictions) ** 2)

    def score(weights: np.ndarray | None) -> float:
        variance = _mean_of((labels - _mean_of(labels)(weights)) ** 2)(weights)
        return 1 - squared(weights) / variance if variance else float(squared(weights) == 0)

    return score


ROC_AUC = Metric("roc_auc", "ROC AUC", _roc_auc)
AVERAGE_PRECISION = Metric("average_precision", "average precision", _average_precision)
ACCURACY = Metric("accuracy", "accuracy", lambda labels, predictions: _mean_of((predictions > 0.5) == labels))
F1 = Metric("f1", "F1", _f1)
MAE = Metric(
    "mae",
    "MAE",
    lambda labels, predictions: _mean_of(np.abs(labels - predictions)),
    higher_is_better=False,
    optimum=0.0,
    in_label_units=True,
)
RMSE = Metric("rmse", "RMSE", _rmse, higher_is_better=False, optimum=0.0, in_label_units=True)
R2 = Metric("r2", "R²", _r2)

METRICS = {metric.name: metric for metric in (ROC_AUC, AVERAGE_PRECISION, ACCURACY, F1, MAE, RMSE, R2)}
