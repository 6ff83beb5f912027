"""The multiclass and recommendation metrics against independent definitions, and what each kind refuses."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from relbox_sdk import TaskType
from relbox_sdk.sample import sample_split

MULTICLASS = sample_split(TaskType.MULTICLASS_CLASSIFICATION)[0]
RECOMMENDATION = sample_split(TaskType.RECOMMENDATION)[0]


@given(seed=st.integers(0, 10_000), classes=st.integers(3, 9))
def test_multiclass_metrics_equal_scikit_learns(seed, classes):
    random = np.random.default_rng(seed)
    labels, probabilities = random.integers(-1, classes, 20), random.dirichlet(np.full(classes, 0.05), 20)
    with_unknown = np.c_[np.zeros(20), probabilities]
    assert MULTICLASS.kind.score(labels, probabilities) == pytest.approx(
        {
            "log_loss": metrics.log_loss(labels, with_unknown, labels=range(-1, classes)),
            "accuracy": metrics.accuracy_score(labels, probabilities.argmax(axis=1)),
            "macro_f1": metrics.f1_score(labels, probabilities.argmax(axis=1), average="macro"),
        }
    )


@given(seed=st.integers(0, 10_000))
def test_recommendation_metrics_follow_relbenchs_definitions(seed):
    random, task = np.random.default_rng(seed), RECOMMENDATION
    true, given = (
        [random.permutation(9)[: random.integers(low, high)].tolist() for _ in range(20)]
        for low, high in ((1, 8), (0, 5))
    )
    expected = []
    for items, ranked in zip(true, given, strict=True):
        hits = [item in items for item in ranked]
        precisions = [sum(hits[:rank]) / rank for rank, hit in enumerate(hits, 1) if hit]
        expected.append([sum(precisions) / min(len(items), task.k), sum(hits) / task.k, sum(hits) / len(items)])
    labels = task.kind.labels(pa.chunked_array([[[0], *true]])[1:])
    found = task.kind.score(labels, task.kind.as_array(task, given))
    assert [found["map"], found["precision"], found["recall"]] == pytest.approx(np.mean(expected, axis=0))


@pytest.mark.parametrize(
    ("task", "predictions", "problem"),
    [
        (MULTICLASS, [[0.5, 0.5, 0.5]], "add up to 1"),
        (MULTICLASS, [[1.5, -0.5, 0.0]], "at least 0"),
        (RECOMMENDATION, [[1, 2, 1]], "repeated an item"),
        (RECOMMENDATION, [[0.9, 0.2]], "not items"),
    ],
)
def test_predictions_that_would_inflate_a_score_are_refused(task, predictions, problem):
    assert problem in task.kind.problem(task, task.kind.as_array(task, predictions))


@pytest.mark.parametrize(("task", "predictions"), [(MULTICLASS, [0.1, 0.9]), (RECOMMENDATION, [[1, 2, 3, 4, 5]])])
def test_a_wrong_shape_is_refused(task, predictions):
    with pytest.raises(ValueError, match="for each row"):
        task.kind.as_array(task, predictions)
