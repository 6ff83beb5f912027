"""Choosing the features that the ensemble learns from."""

from collections.abc import Sequence

import lightgbm
import numpy as np
from relboost_examples import PAST_LABELS, Examples, ranks
from relboost_learners import tree_dataset, tree_parameters

from relbox_dfs.features import LABELS, Aggregate, Feature

_SCREENED_CLASSES = 4
_ROUGH_TREES = {"learning_rate": 0.08, "feature_fraction": 0.15, "bagging_fraction": 0.5}
_ROUGH_BINS = {"max_bin": 31, "bin_construct_sample_cnt": 5000}
_DRIFT_ROWS = 4000
_MOST_DRIFT = 0.5
"""A rank correlation with the anchor's time."""


def steady_columns(examples: Examples, features: Sequence[Feature]) -> np.ndarray:
    """All columns but those that mostly tell the time, such as a total that only grows.

    Learners would use those to recall the level of each past period, and carry the last one into the future.
    """
    sample = examples.rows(slice(None, None, len(examples.labels) // _DRIFT_ROWS + 1))

    def drifts(column: int) -> bool:
        values = ranks(np.nan_to_num(sample.matrix[:, column], nan=-np.inf))
        return bool(np.ptp(values) and np.ptp(times)) and abs(np.corrcoef(values, times)[0, 1]) >= _MOST_DRIFT

    times = ranks(sample.times)
    kept = [at for at, each in enumerate(features, PAST_LABELS) if _may_drift(each) or not drifts(at)]
    return np.union1d(np.arange(PAST_LABELS + 1), kept).astype(np.int64)


def _may_drift(feature: Feature) -> bool:
    """Past labels follow the level that is wanted, and the entity's own numbers may be what moves it."""
    if feature.kind != "number" or not feature.column:
        return False
    if isinstance(feature.value, Aggregate):
        return feature.column.table == LABELS and feature.value.statistic == "mean"
    return feature.column.table == LABELS or not feature.hops


def useful_columns(examples: Examples, labels: float, seed: int, threads: int) -> np.ndarray:
    """Keep more columns the more `labels` there are to learn from: about 60 for 300, and 170 for 400,000."""
    order = np.argsort(-_gains(examples, seed, threads), kind="stable")
    return np.append(np.arange(PAST_LABELS + 1), order[order > PAST_LABELS][: int(25 * labels**0.15)])


def _gains(examples: Examples, seed: int, threads: int) -> np.ndarray:
    """Each column's use for telling apart the entities of one period.

    What lifts all labels of a period is taken out first. Many features could memorise it, and none foresees it.
    """
    questions = [examples.labels]
    if examples.task.num_classes:
        frequent = np.argsort(-np.bincount(examples.labels), kind="stable")[:_SCREENED_CLASSES]
        questions = [examples.labels == code for code in frequent]
    _, period = np.unique(examples.times // examples.horizon, return_inverse=True)
    parameters = tree_parameters(examples, seed, threads) | _ROUGH_TREES | _ROUGH_BINS
    gains, data = np.zeros(examples.matrix.shape[1]), tree_dataset(examples, examples.labels, 0)
    for labels in questions:
        targets = ranks(labels) / len(labels)
        targets -= targets.mean()
        targets -= (np.bincount(period, targets) / (np.bincount(period) + 30 * examples.copies))[period]
        booster = lightgbm.train(parameters, data.set_label(targets), 150, keep_training_booster=True)
        gains += booster.feature_importance("gain")
    return gains
