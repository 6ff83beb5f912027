"""The shared databases that once got a wrong score, and the shared queries that must be refused."""

import dataclasses
import json

import msgspec
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from relbox.core.errors import RelboxError
from relbox.sources import user
from relbox.sources.user.spec.task import read_task
from relbox.tasks.splits import make_splits

UNDELIVERED = """SELECT o.ordered AS timestamp, o.order_id, NOT EXISTS (FROM deliveries d
    WHERE d.order_id = o.order_id AND d.delivered <= o.ordered + INTERVAL '{timedelta}') AS y FROM orders o"""


@pytest.fixture
def load(shared, shop):
    def load(case, **keys):
        task = read_task(shared / "leaks" / case / "task.yaml")
        return user.load_task(dataclasses.replace(task, spec=msgspec.structs.replace(task.spec, **keys)), shop.settings)

    return load


def test_lines_of_future_orders_tell_nothing(load, shop):
    data = load("undated-lines")
    lines, test = shop.seen(data, "order_lines"), data.test.to_pandas()
    assert lines.order_id.notna().all()
    counts = test[data.task.entity_col].map(lines.product_id.value_counts()).fillna(0)
    assert roc_auc_score(test[data.task.target_col], counts) == pytest.approx(0.5, abs=0.05)


def test_a_childs_overwritten_status_is_withheld_and_named(load, shared, shop):
    data = load("child-status")
    assert list(shop.seen(data, "subscriptions")) == ["subscription_id", "customer_id", "started"]
    assert any(finding.startswith("subscriptions.status") and "withheld" in finding for finding in data.findings)
    forecast = user.load_forecast(shared / "leaks" / "child-status" / "task.yaml", shop.settings, at=None, ids=None)
    assert list(forecast.withheld) == ["subscriptions.status"]


def test_rows_at_the_cutoff_are_label_and_not_feature(load, shop):
    data = load("row-at-cutoff")
    splits = make_splits(data, shop.settings)
    assert shop.seen(data, "orders").placed_at.max() < pd.Timestamp("2023-07-30")
    assert shop.seen(data, "orders", "inner").placed_at.max() < pd.Timestamp("2023-06-30")
    known = pd.concat([data.train.to_pandas(), data.val.to_pandas()]).spend
    assert (splits.test["spend"].to_pandas() - known.median()).abs().mean() == pytest.approx(25.4667, abs=1e-4)


def test_every_new_order_is_scored(load, shared, shop):
    assert "`history: rolling` scores new entities too" in " ".join(load("new-entities").findings)
    assert len(make_splits(load("new-entities", history="rolling"), shop.settings).test) == 308
    ordered = pd.read_csv(shared / "leaks" / "new-entities" / "orders.csv").ordered
    last = pd.Timestamp(pd.read_csv(shared / "leaks" / "new-entities" / "deliveries.csv").delivered.max())
    closed = pd.to_datetime(ordered).between("2023-11-01", last - pd.Timedelta(days=7))
    events = load("new-entities", anchors="events", query=UNDELIVERED)
    assert len(make_splits(events, shop.settings).test) == closed.sum() > 308


def test_the_clock_is_refused(shared, shop):
    with pytest.raises(RelboxError, match="`age` of one time counts up to today"):
        user.load_task(shared / "exports" / "clock-in-query" / "task.yaml", shop.settings)
    shop.db["orders"]["derived"] = {"old": "age(ts)"}
    assert "differs from run to run" in shop.refusal()


@pytest.mark.parametrize("command", [["check"], ["bench", "constant-global", "--runtime", "local", "--task"]])
def test_an_endless_query_stops_at_the_time_limit(shared, relbox, command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    status, _, errors = relbox(*command, shared / "exports" / "endless-query" / "task.yaml", "--time-limit", "1s")
    assert status == 1
    assert "stopped at the time limit of 1 s" in errors


def test_tiny_labels_are_shown_with_their_digits(shared, relbox):
    task = shared / "exports" / "tiny-target" / "task.yaml"
    mean = json.loads(relbox("check", task, "--json")[1])["target_mean"]["test"]
    assert f"{mean:.4g}" in relbox("check", task)[1]
