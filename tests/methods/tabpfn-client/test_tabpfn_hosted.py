"""The real tabpfn-client against a stand-in server on loopback."""

import dataclasses
import pickle
import sys

import numpy as np
import pyarrow as pa
import pytest
import tabpfn_service
import tabpfn_stand_in
from tabpfn_hosted import TabPFNRelClient
from toy_club import MEMBERS, club_split, club_task, fitted, predicted, reopened, with_table

from relbox_sdk import Table

FIT, PREDICT = "/tabpfn/fit", "/tabpfn/predict"


@pytest.fixture(scope="module")
def server():
    assert "tabpfn_client" not in sys.modules, "the client would have fixed its address before the secrets arrived"
    with tabpfn_stand_in.running() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TABPFN_CLIENT_API_URL", server.url)
        patch.setenv("TABPFN_TOKEN", tabpfn_stand_in.TOKEN)
        tabpfn_service.connect()
        yield server


@pytest.fixture
def service(server, monkeypatch):
    """The stand-in, and a client that has forgotten its login and the limits."""
    server.reset()
    monkeypatch.setattr("tabpfn_client.config.Config.is_initialized", False)
    monkeypatch.setattr("tabpfn_client.client.ServiceClient._access_token", None)
    monkeypatch.setattr("tabpfn_client.client.ServiceClient._api_settings", None)
    return server


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(tabpfn_service.time, "sleep", seconds.append)
    return seconds


@pytest.fixture
def fit(service, tmp_path_factory):
    def run(task, **options):
        folder = tmp_path_factory.mktemp("fit") / "prepared"
        return fitted(TabPFNRelClient, task, folder, config={"max_depth": 2}, **options)

    return run


@pytest.mark.parametrize(("metric", "output"), [("roc_auc", "probas"), ("mae", "median"), ("rmse", "mean")])
def test_the_service_gets_the_papers_recipe_and_the_entitys_text(service, fit, metric, output):
    task = dataclasses.replace(club_task(metric == "roc_auc"), metric=metric)
    predictions = predicted(fit(task, seed=7, **TabPFNRelClient.profiles["paper"].settings), task)

    (request,) = service.bodies(PREDICT)
    assert request["task_config"]["predict_params"] == {"output_type": output}
    recipe = {"model_path": "v3_default", "n_estimators": 8, "random_state": 7, "ignore_pretraining_limits": True}
    assert request["task_config"]["tabpfn_config"].items() >= recipe.items()
    assert request["task_config"]["tabpfn_config"]["inference_config"] == {"SUBSAMPLE_SAMPLES": 100_000}
    (train,), (test,) = service.tables("x_train"), service.tables("x_test")
    assert list(train) == list(test)
    assert test["motto__raw_text"].tolist() == [f"motto number {member}" for member in range(MEMBERS)] * 2
    assert test["plan__raw_text"].tolist()[:3] == ["basic", "plus", "None"]
    assert predictions.tolist() == [np.ravel(row)[-1] for row in service.predict(request)["prediction"]]
    assert "posthog" not in sys.modules


def test_a_table_larger_than_the_pool_uploads_only_the_rows_drawn(service, fit):
    fit(club_task(), context_rows=3, estimators=2)
    draws = service.bodies(FIT)[0]["task_config"]["tabpfn_config"]["inference_config"]["SUBSAMPLE_SAMPLES"]
    (train,) = service.tables("x_train")
    assert [len(draw) for draw in draws] == [3, 3]
    assert set().union(*draws) == set(range(len(train)))


@pytest.mark.parametrize(
    ("name", "value", "use"),
    [
        ("test_set_max_rows", 7, len),
        ("test_set_max_cells", 200, np.size),
        ("predict_row_pairs_budget", 300, lambda rows: len(rows) * 4 * MEMBERS),
        ("dataset_max_size_bytes", 6000, lambda rows: rows.memory_usage(deep=True).sum()),
    ],
)
def test_predictions_are_asked_for_in_pieces_within_each_limit(service, fit, monkeypatch, name, value, use):
    task = club_task()
    model = fit(task)
    whole = predicted(model, task)
    service.limits[name] = value
    monkeypatch.setattr("tabpfn_client.client.ServiceClient._api_settings", None)
    np.testing.assert_allclose(predicted(model, task), whole)
    assert use(service.tables("x_test")[0]) > value
    assert all(use(rows) <= value for rows in service.tables("x_test")[1:])


@pytest.mark.parametrize(
    "name", ["train_set_max_rows", "train_set_max_cells", "train_set_max_upload_cells", "max_cols"]
)
def test_a_context_over_a_limit_is_refused_before_anything_is_uploaded(service, fit, name):
    service.limits[name] = 11
    with pytest.raises(ValueError, match=r"\b11\b"):
        fit(club_task())
    assert not service.uploads


def test_a_throttled_request_is_repeated_after_the_wait_asked_for_or_a_growing_one(service, fit, waits):
    service.throttle = {"/tabpfn/get_settings": [{"Retry-After": 9}], FIT: [{"Retry-After": 17}], PREDICT: [{}] * 3}
    task = club_task()
    assert len(predicted(fit(task), task)) == 2 * MEMBERS
    assert waits == [9, 17, 1, 2, 4]
    assert len(service.tables("x_train")) == 1


@pytest.mark.parametrize(("answers", "attempts"), [([{"Retry-After": 86_400}], 1), ([{}] * 50, 10)])
def test_a_spent_quota_ends_in_the_services_message(service, fit, waits, answers, attempts):
    service.throttle = {FIT: list(answers)}
    with pytest.raises(RuntimeError, match="429.*Too many requests"):
        fit(club_task())
    assert (len(service.bodies(FIT)), len(waits)) == (attempts, attempts - 1)


def test_a_rejected_token_says_where_to_get_another_and_sends_no_data(service, fit, monkeypatch):
    monkeypatch.setenv("TABPFN_TOKEN", "expired")
    with pytest.raises(RuntimeError, match="api-keys"):
        fit(club_task())
    assert not service.uploads


def test_a_saved_model_holds_no_token_and_sends_its_own_columns_on_newer_data(service, fit, tmp_path):
    task = club_task()
    model = fit(task)
    assert tabpfn_stand_in.TOKEN.encode() not in pickle.dumps(model)
    split = club_split(task, outer=True)
    members = split.db.table_dict["members"].arrow.drop_columns("motto").append_column("new", pa.array(["a"] * MEMBERS))
    newer = reopened(model, task, with_table(split, "members", Table(members, pkey_col="id")), tmp_path / "newer")
    assert len(predicted(newer, task, "test")) == 2 * MEMBERS
    assert list(service.tables("x_test")[0]) == list(service.tables("x_train")[0])
