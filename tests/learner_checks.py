"""What every tabular learner must do. A check takes `fit`, which turns a task and a split into a fitted method."""

import dataclasses

import numpy as np
import pyarrow as pa

from relbox_sdk import Table, TaskType
from relbox_sdk.sample import sample_split


def relabelled(split, change):
    """`change` gets a label table as a data frame."""

    def part(table):
        rows = table.arrow.drop_columns("label").append_column("label", pa.array(change(table.df)))
        return Table(rows, time_col=table.time_col, parts=table.parts)

    return dataclasses.replace(split, train=part(split.train), val=part(split.val))


def _predict(fit, task, split):
    return task.kind.as_array(task, fit(task, split).predict(task, split.db, split.test))


def follows_the_metric(fit):
    """One label in five is 100 and the others are 0, so the median is 0 and the mean 20."""
    task, split, _ = sample_split(TaskType.REGRESSION)
    random = np.random.default_rng(0)
    split = relabelled(split, lambda frame: 100.0 * (random.permutation(len(frame)) % 5 == 0))
    median, mean = (_predict(fit, dataclasses.replace(task, metric=name), split) for name in ("mae", "rmse"))
    assert median.mean() < 6 and 13 < mean.mean() < 28


def learns_labels_of_any_size(fit):
    task, split, labels = sample_split(TaskType.REGRESSION)
    task = dataclasses.replace(task, metric="rmse")
    usual = np.square(_predict(fit, task, split) - labels).mean()
    assert usual < 0.85 * labels.var()
    for origin, unit in ((1e12, 1), (0, 1e-40), (0, 1e40)):
        moved = relabelled(split, lambda frame, origin=origin, unit=unit: origin + unit * frame["label"])
        assert np.square((_predict(fit, task, moved) - origin) / unit - labels).mean() < 1.2 * usual, (origin, unit)


def learns_classes_and_allows_for_an_unseen_one(fit):
    task, split, labels = sample_split(TaskType.MULTICLASS_CLASSIFICATION)
    task = dataclasses.replace(task, num_classes=4)
    predictions = _predict(fit, task, split)
    assert task.kind.problem(task, predictions) is None and predictions[:, 3].max() < 0.2
    assert task.kind.score(labels, predictions)["accuracy"] > np.bincount(labels).max() / len(labels) + 0.08


CHECKS = [follows_the_metric, learns_labels_of_any_size, learns_classes_and_allows_for_an_unseen_one]


def reasons_add_up_to_the_prediction(fit, kind, monkeypatch):
    task, split, _ = sample_split(kind)
    method = fit(task, split)
    predictions = method.predict(task, split.db, split.test).reshape(len(split.test), -1).max(axis=1)
    few = method.explain(task, split.db, split.test)
    monkeypatch.setattr("relbox_dfs.reasons.MOST_REASONS", 10**6)
    for short, whole, prediction in zip(few, method.explain(task, split.db, split.test), predictions, strict=True):
        effects = np.array([reason.effect for reason in whole.reasons])
        rounding = 0.5 if kind == TaskType.REGRESSION and prediction % 1 == 0 else 0
        assert abs(whole.base + effects.sum() - prediction) < 1e-4
        assert task.num_classes or abs(whole.base - few[0].base) < 1e-4 + 2 * rounding
        assert short.reasons == whole.reasons[:5]
        assert np.isclose(short.covered, np.abs(effects[:5]).sum() / np.abs(effects).sum())
