import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from relbox.core.errors import MethodError
from relbox.protocol.scoring import finite_score, interval, score
from relbox_sdk import TaskType
from relbox_sdk.sample import sample_split

BINARY = sample_split(TaskType.BINARY_CLASSIFICATION)[0]
REGRESSION = sample_split(TaskType.REGRESSION)[0]


def table(labels, entities=None):
    return pa.table({"label": labels, "user": np.arange(len(labels)) if entities is None else entities})


@given(seed=st.integers(0, 10_000), levels=st.integers(1, 20))
def test_metrics_equal_scikit_learns_with_ties(seed, levels):
    random = np.random.default_rng(seed)
    labels, predictions = np.r_[0, 1, random.integers(0, 2, 50)], random.integers(0, levels + 1, 52) / levels
    assert score(BINARY, table(labels), predictions) == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(labels, predictions),
            "average_precision": metrics.average_precision_score(labels, predictions),
            "accuracy": metrics.accuracy_score(labels, predictions > 0.5),
            "f1": metrics.f1_score(labels, predictions >= 0.5),
        }
    )
    values = random.normal(size=52)
    assert score(REGRESSION, table(values), predictions) == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(values, predictions),
            "rmse": metrics.root_mean_squared_error(values, predictions),
            "r2": metrics.r2_score(values, predictions),
        }
    )


@pytest.mark.parametrize(("task", "metric"), [(BINARY, "roc_auc"), (REGRESSION, "mae")])
def test_repeating_an_entitys_rows_does_not_narrow_the_interval(task, metric):
    random = np.random.default_rng(0)
    labels, predictions = random.integers(0, 2, 80), random.random(80)
    low, high = interval(task, table(labels), predictions)
    assert low < score(task, table(labels), predictions)[metric] < high
    repeated = table(np.tile(labels, 10), np.tile(np.arange(80), 10))
    assert interval(task, repeated, np.tile(predictions, 10)) == pytest.approx((low, high))


def test_a_score_that_is_not_finite_is_a_failure():
    with pytest.raises(MethodError, match="has the rmse inf"):
        finite_score(REGRESSION, table(np.array([1e200, 0.0])), np.zeros(2))
