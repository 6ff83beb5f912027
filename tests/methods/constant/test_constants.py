"""The constants of each kind of task, against plain loops."""

import dataclasses
from collections import Counter

import numpy as np
import pytest
from constant_models import GlobalConstant, PerEntityConstant

from relbox_sdk import TaskType
from relbox_sdk.sample import sample_split


def predicted(kind, **changes):
    """The task, all training labels, and for each test row its own labels and the two constants' predictions."""
    task, split, _ = sample_split(kind)
    task, answers = dataclasses.replace(task, **changes), []
    for model in (GlobalConstant(), PerEntityConstant()):
        model.fit(task, split.db, split.train, None, seed=0)
        answers.append(model.predict(task, split.db, split.test))
    known = split.train.arrow.to_pylist()
    own = [[row["label"] for row in known if row["user"] == user] for user in split.test.numpy("user")]
    assert any(own) and not all(own)
    return task, [row["label"] for row in known], zip(own, *answers, strict=True)


@pytest.mark.parametrize(("metric", "statistic"), [("mae", np.median), ("rmse", np.mean)])
def test_a_regression_follows_the_metric(metric, statistic):
    _, labels, rows = predicted(TaskType.REGRESSION, metric=metric)
    for own, overall, personal in rows:
        assert (overall, personal) == pytest.approx((statistic(labels), statistic(own or labels)))


def test_class_shares_are_smoothed_so_that_an_unseen_class_is_possible():
    _, labels, rows = predicted(TaskType.MULTICLASS_CLASSIFICATION, num_classes=4)
    shares = np.array([labels.count(code) + 1 for code in range(4)]) / (len(labels) + 4)
    for own, overall, personal in rows:
        assert overall == pytest.approx(shares)
        assert personal == pytest.approx(([own.count(code) for code in range(4)] + 2 * shares) / (len(own) + 2))


@pytest.mark.parametrize("k", [1, 4, 20])
def test_own_items_come_first_and_popular_ones_fill_up(k):
    _, labels, rows = predicted(TaskType.RECOMMENDATION, k=k)
    popularity = Counter(item for label in labels for item in label)
    popular = sorted(popularity, key=lambda item: (-popularity[item], item))
    for own, overall, personal in rows:
        visits = Counter(item for label in own for item in label)
        assert overall.tolist() == [*popular, *[-1] * k][:k]
        assert personal.tolist() == [*sorted(popular, key=visits.__getitem__, reverse=True), *[-1] * k][:k]
