"""Every metric, defined once. They use NumPy alone, which starts a second sooner than scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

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


def _accuracy(labels: np.ndarray, predictions: np.ndarray) -> Weighted:
    return _mean_of((predictions > 0.5 if predictions.ndim == 1 else predictions.argmax(axis=1)) == labels)


def _log_loss(labels: np.ndarray, probabilities: np.ndarray) -> Weighted:
    """A label of -1, which is none of the classes, had the probability 0. Clipping keeps the loss finite."""
    given = np.where(labels < 0, 0, probabilities[np.arange(len(labels)), labels])
    return _mean_of(-np.log(given.clip(np.finfo(float).eps, 1 - np.finfo(float).eps)))


def _macro_f1(labels: np.ndarray, probabilities: np.ndarray) -> Weighted:
    """The mean over the classes that are a label or the likeliest class of some row."""
    true, called, size = labels + 1, probabilities.argmax(axis=1) + 1, probabilities.shape[1] + 1

    def score(weights: np.ndarray | None) -> float:
        hits = np.bincount(true, (true == called) * (1 if weights is None else weights), size)
        total = np.bincount(true, weights, size) + np.bincount(called, weights, size)
        return float(np.mean(2 * hits[total > 0] / total[total > 0]))

    return score


class ItemLists(NamedTuple):
    """A recommendation's labels: the items of all rows, one row after another, and how many each row has."""

    items: np.ndarray
    counts: np.ndarray

    def hits(self, recommended: np.ndarray) -> np.ndarray:
        """Whether each recommended item is in its row's list."""
        # One integer stands for each pair of row and item. The padding, -1, becomes a number that no item has.
        stride = int(max(self.items.max(), recommended.max())) + 2
        offsets = np.arange(len(self.counts)) * stride
        return np.isin(offsets[:, None] + recommended.astype(np.int64), np.repeat(offsets, self.counts) + self.items)


def _mean_average_precision(labels: ItemLists, recommended: np.ndarray) -> Weighted:
    hits, k = labels.hits(recommended), recommended.shape[1]
    precision = hits.cumsum(axis=1) / np.arange(1, k + 1)
    return _mean_of((precision * hits).sum(axis=1) / np.minimum(labels.counts, k))


ROC_AUC = Metric("roc_auc", "ROC AUC", _roc_auc)
AVERAGE_PRECISION = Metric("average_precision", "average precision", _average_precision)
ACCURACY = Metric("accuracy", "accuracy", _accuracy)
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
LOG_LOSS = Metric("log_loss", "log loss", _log_loss, higher_is_better=False, optimum=0.0)
MACRO_F1 = Metric("macro_f1", "macro F1", _macro_f1)
MAP = Metric("map", "MAP", _mean_average_precision)
PRECISION = Metric("precision", "precision", lambda labels, items: _mean_of(labels.hits(items).mean(axis=1)))
RECALL = Metric("recall", "recall", lambda labels, items: _mean_of(labels.hits(items).sum(axis=1) / labels.counts))

METRICS = {
    metric.name: metric
    for metric in (ROC_AUC, AVERAGE_PRECISION, ACCURACY, F1, MAE, RMSE, R2, LOG_LOSS, MACRO_F1, MAP, PRECISION, RECALL)
}
