"""Checking and scoring predictions. It uses NumPy alone, which starts a second sooner than scikit-learn."""

from typing import Literal

import numpy as np

from relbox.core.errors import MethodError
from relbox_sdk import Task

_BOOTSTRAP_ROUNDS = 200
# Squares of larger predictions overflow, and JSON cannot hold an infinite score.
_LARGEST = 1e150


def metric_of(task: Task) -> Literal["roc_auc", "mae"]:
    return "roc_auc" if task.is_binary else "mae"


def loss(task: Task, metrics: dict[str, float]) -> float:
    """What selection minimises."""
    return -metrics["roc_auc"] if task.is_binary else metrics["mae"]


def check_predictions(task: Task, predictions: np.ndarray, rows: int) -> None:
    if len(predictions) != rows:
        raise MethodError(
            f"returned {len(predictions)} predictions for {rows} rows; return one per row, in input order"
        )
    if bad := np.count_nonzero(~(np.abs(predictions) < _LARGEST)):
        raise MethodError(f"returned NaN or infinity for {bad} of {rows} rows; return finite numbers")
    if task.is_binary and (predictions.min() < 0 or predictions.max() > 1):
        raise MethodError(
            f"returned probabilities from {predictions.min():g} to {predictions.max():g}, outside [0, 1]; return the "
            "probability of label 1"
        )


def score(task: Task, labels: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    if not task.is_binary:
        squared, variance = float(np.mean((labels - predictions) ** 2)), float(np.var(labels))
        return {
            "mae": float(np.mean(np.abs(labels - predictions))),
            "rmse": squared**0.5,
            "r2": 1 - squared / variance if variance else float(squared == 0),
        }
    positives, negatives = _counts(_ranks(predictions), labels, np.ones(len(labels)))
    precision = np.cumsum(positives[::-1]) / np.cumsum((positives + negatives)[::-1])
    # RelBench's thresholds, which differ at exactly one half.
    called = predictions >= 0.5
    return {
        "roc_auc": _auc(positives, negatives),
        "average_precision": float(np.sum(precision * positives[::-1]) / positives.sum()),
        "accuracy": float(np.mean((predictions > 0.5) == labels)),
        "f1": float(2 * labels[called].sum() / (called.sum() + labels.sum())),
    }


def interval(task: Task, entities: np.ndarray, labels: np.ndarray, predictions: np.ndarray) -> tuple[float, float]:
    """The 95% bootstrap interval of the selection metric. Entities are resampled, since one's rows go together."""
    members = _ranks(entities)
    count = members.max() + 1
    ranks, errors = _ranks(predictions), np.abs(labels - predictions)
    random = np.random.default_rng(0)
    scores: list[float] = []
    while len(scores) < _BOOTSTRAP_ROUNDS:
        weights = np.bincount(random.integers(count, size=count), minlength=count).astype(float)[members]
        if not task.is_binary:
            scores.append(float(np.average(errors, weights=weights)))
        elif 0 < np.sum(weights * labels) < weights.sum():
            scores.append(_auc(*_counts(ranks, labels, weights)))
    low, high = np.percentile(scores, [2.5, 97.5])
    return float(low), float(high)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _counts(ranks: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight of positive and of negative rows at each distinct prediction, lowest first."""
    positives = np.bincount(ranks, weights * labels)
    return positives, np.bincount(ranks, weights) - positives


def _auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    return float(np.sum(positives * (np.cumsum(negatives) - negatives / 2)) / (positives.sum() * negatives.sum()))
