import numpy as np
import pytest
from lightgbm_model import LightGBM

from relbox_sdk import Context, TaskType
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
