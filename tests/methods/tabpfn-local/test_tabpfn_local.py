"""The real tabpfn package on tiny random checkpoints."""

import dataclasses

import numpy as np
import pyarrow as pa
import pytest
import tabpfn_checkpoints
from learner_checks import relabelled
from tabpfn.model_loading import ModelSource
from tabpfn_local import V2, V2_5, V3, RDBLearn, TabPFNRelLocal
from toy_club import MEMBERS, club_split, club_task, day, fitted, label_table, predicted, reopened, with_table

from relbox_sdk import Table, TaskType
from relbox_sdk.sample import sample_split

MODELS = {
    "v2": (RDBLearn, {"tfm": "tabpfn-v2", "max_depth": 2}),
    "v2.5": (RDBLearn, {"tfm": "tabpfn-v2.5", "max_depth": 2}),
    "v3": (TabPFNRelLocal, {"max_depth": 2}),
}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return tabpfn_checkpoints.write_all(tmp_path_factory.mktemp("weights"))


@pytest.fixture
def fit(weights, tmp_path_factory):
    def run(version, task, **options):
        model_class, config = MODELS[version]
        folder = tmp_path_factory.mktemp("fit") / "prepared"
        return fitted(model_class, task, folder, config=config, **{"weights": weights, **options})

    return run


def test_the_declared_files_are_the_librarys_defaults():
    sources = [
        getattr(ModelSource, f"get_{kind}_{version}")()
        for version in ("v2", "v2_5", "v3")
        for kind in ("classifier", "regressor")
    ]
    declared = [(weights.repository, file) for weights in (*V2, V2_5, V3) for file in weights.files]
    assert declared == [(source.repo_id, source.default_filename) for source in sources]
    assert [weights.repository in weights.licence for weights in (*V2, V2_5, V3)] == [False, False, True, True]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("version", MODELS)
def test_a_prediction_depends_on_its_anchor_and_not_on_the_rest_of_the_call(fit, version, binary):
    task = club_task(binary)
    split = club_split(task, outer=False)
    # The context knows one tip, of 5. A second amount comes with the anchors of one member only.
    tips = pa.table({"member": [0, 1], "at": pa.array([day(0), day(45)], pa.timestamp("ns")), "tip": [5.0, 9.0]})
    split = with_table(split, "tips", Table(tips, fkey_col_to_pkey_table={"member": "members"}, time_col="at"))
    model = fit(version, task, split=split, estimators=4)
    together = predicted(model, task)
    assert len(set(together)) > MEMBERS
    assert ((together > 0) & (together < 1)).all() if binary else 20 < together.mean() < 180
    model.rows_per_call = lambda frame: 5
    np.testing.assert_allclose(predicted(model, task), together, rtol=1e-4, atol=1e-5)


def test_a_table_larger_than_the_pool_gives_each_estimator_recent_rows_of_its_own(fit):
    task = club_task()
    model = fit("v3", task, context_rows=6, estimators=3)
    assert model.contexts.rows.min() >= 2 * MEMBERS
    members = model._estimator.executor_.ensemble_members
    assert [len(member.X_train) for member in members] == [6, 6, 6]
    assert len(set(predicted(model, task))) > 1


def test_a_context_of_one_class_predicts_that_class(fit):
    task = club_task()
    split = club_split(task, outer=False)
    for label in (0, 1):
        rows = split.train.arrow.set_column(2, "outcome", pa.array([label] * len(split.train)))
        model = fit("v2", task, split=dataclasses.replace(split, train=label_table(rows, "train")))
        np.testing.assert_allclose(predicted(model, task), label)


def test_columns_without_a_value_in_the_context_are_left_out_and_infinities_are_missing(fit):
    task = club_task()
    split = club_split(task, outer=False)
    members = split.db.table_dict["members"].arrow.append_column("empty", pa.nulls(MEMBERS, pa.float64()))
    members = members.append_column("ratio", pa.array([np.inf, *range(MEMBERS - 1)]))
    model = fit("v2", task, split=with_table(split, "members", Table(members, pkey_col="id")))
    assert "members.ratio" in model.inputs
    assert "members.empty" not in model.inputs
    assert np.isfinite(predicted(model, task)).all()


def test_a_saved_model_predicts_the_same_and_works_on_newer_data(fit, tmp_path):
    task = club_task(binary=False)
    model = fit("v3", task)
    same = reopened(model, task, club_split(task, outer=False), tmp_path / "same")
    np.testing.assert_array_equal(predicted(same, task), predicted(model, task))
    newer = reopened(model, task, club_split(task, outer=True), tmp_path / "newer")
    assert len(set(predicted(newer, task, "test"))) > MEMBERS


def test_a_missing_checkpoint_is_named_before_the_library_could_fetch_it(fit, tmp_path, monkeypatch):
    monkeypatch.setattr("tabpfn.TabPFNClassifier", None)
    with pytest.raises(FileNotFoundError, match="tabpfn-v3-classifier"):
        fit("v3", club_task(), weights={V3.name: tmp_path})


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_classes_beyond_the_tenth_share_one_probability_by_their_counts(fit, version):
    task, split, _ = sample_split(TaskType.MULTICLASS_CLASSIFICATION)
    task, split = dataclasses.replace(task, num_classes=14), relabelled(split, lambda frame: frame.index % 13)
    predictions = predicted(fit(version, task, split=split), task)
    assert task.kind.problem(task, predictions) is None and predictions.min() > 0
    counts = np.bincount(split.train.numpy("label"))
    np.testing.assert_allclose(predictions[:, 13] * (counts[12] + 1), predictions[:, 12])


def test_a_regression_follows_the_metric_and_keeps_labels_of_any_size_apart(fit):
    task, split, _ = sample_split(TaskType.REGRESSION)
    usual = predicted(fit("v2", task, split=split), task)
    assert not np.allclose(
        predicted(fit("v2", mean := dataclasses.replace(task, metric="rmse"), split=split), mean), usual
    )
    for origin, unit in ((1e11, 1), (0, 1e-7)):
        moved = relabelled(split, lambda frame, origin=origin, unit=unit: origin + unit * frame["label"])
        np.testing.assert_allclose((predicted(fit("v2", task, split=moved), task) - origin) / unit, usual, atol=0.02)
