import dataclasses

import numpy as np
import pyarrow as pa
import pytest
from learner_checks import CHECKS
from lightgbm_model import LightGBM

from relbox_sdk import Context, Table, TaskType
from relbox_sdk.sample import sample_split

CONFIG = {"n_estimators": 30, "bagging_fraction": 0.8, "bagging_freq": 1, "extra_trees": True, "min_data_in_leaf": 2}


def predictions(kind, **context):
    task, split, _ = sample_split(kind)
    model = LightGBM(CONFIG, Context(**context))
    model.fit(task, split.db, split.train, None, seed=0)
    return model.predict(task, split.db, split.test)


@pytest.mark.parametrize("kind", LightGBM.task_types)
@pytest.mark.parametrize("small_cells", [0, 10**6])
def test_predictions_do_not_depend_on_threads(kind, small_cells, monkeypatch):
    monkeypatch.setattr("relbox_tabular.boosting._SMALL_CELLS", small_cells)
    alone = predictions(kind, threads=1)
    assert alone.std() > 0
    np.testing.assert_array_equal(alone, predictions(kind, threads=2))


def test_the_row_cap_applies_only_above_it():
    whole = predictions(TaskType.REGRESSION)
    np.testing.assert_array_equal(predictions(TaskType.REGRESSION, settings={"max_rows": 10_000}), whole)
    assert not np.array_equal(predictions(TaskType.REGRESSION, settings={"max_rows": 100}), whole)


def fit(task, split):
    model = LightGBM({"n_estimators": 40})
    model.fit(task, split.db, split.train, None, seed=0)
    return model


@pytest.mark.parametrize("check", CHECKS)
def test_it_is_a_sound_learner(check):
    check(fit)


def test_an_entitys_text_is_not_copied_for_each_of_its_labels():
    """The copies would hold 3 GB, more than an Arrow string array can."""
    task, split, _ = sample_split(TaskType.REGRESSION)
    users = split.db.table_dict["users"].arrow
    users = users.append_column("essay", pa.array([f"{row:10000}" for row in range(len(users))]))
    db = dataclasses.replace(split.db, table_dict={"users": Table(users, pkey_col="id")})
    labels = Table(split.train.arrow.take(np.arange(300_000) % len(split.train)))
    model = LightGBM({"n_estimators": 2})
    model.fit(task, db, labels, None, seed=0)
    assert model.predict(task, db, split.test).std() > 0
    assert pa.default_memory_pool().max_memory() < 2**30
