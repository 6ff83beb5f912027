"""Per-event, multiclass and recommendation tasks, rolling history, and windows that include their anchor."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from relbox.sources import user
from relbox.sources.user.summary import summarize
from relbox.tasks.splits import make_splits

DAY, TICK = pd.Timedelta(days=1), datetime.timedelta(microseconds=1)
VAL, TEST = pd.Timestamp("2023-09-01"), pd.Timestamp("2023-10-15")
ARRIVED = "EXISTS (FROM arrivals a WHERE a.oid = o.oid AND a.ts <= o.ts + INTERVAL '{timedelta}')"


def sizes_agree(shop, data):
    splits = make_splits(data, shop.settings)
    return summarize(data)["rows"] == {part: table.rows for part, table in splits.outer.labels.items()}


def ask_of_orders(shop, label, task_type="binary_classification"):
    shop.task |= {"anchors": "events", "entity_table": "orders", "entity_col": "oid", "timedelta": "5 days"}
    shop.task |= {"task_type": task_type, "query": f"SELECT o.ts, o.oid, {label} AS y FROM orders o"}


def add_arrivals(shop, soonest):
    delay = np.random.default_rng(2).integers(soonest, 10, 600)
    shop.arrivals = pd.DataFrame({"oid": shop.orders.oid, "ts": shop.orders.ts + delay * DAY})
    shop.db["arrivals"] = {"path": "arrivals.csv", "time_col": "ts", "fkeys": {"oid": "orders"}}
    ask_of_orders(shop, ARRIVED)
    return delay


def recommend(shop):
    shop.items = pd.DataFrame({"item": list("abcdefgh")})
    shop.orders["item"] = np.random.default_rng(3).choice(shop.items.item, 600)
    shop.db["items"] = {"path": "items.csv", "pkey": "item"}
    shop.db["orders"]["fkeys"]["item"] = "items"
    shop.label("o.item", "recommendation")
    shop.edit_query("GROUP BY t.timestamp, c.cid", "")
    shop.task |= {"item_table": "items", "k": 3}


def test_each_event_is_in_the_split_in_which_its_window_closes(shop):
    delay, times = add_arrivals(shop, 1), shop.orders.ts
    data, closed = shop.load(), shop.orders.ts + 5 * DAY
    expected = {
        "train": closed <= VAL,
        "val": (times >= VAL) & (closed <= TEST),
        "test": (times >= TEST) & (closed <= shop.arrivals.ts.max()),
    }
    for split, kept in expected.items():
        assert shop.labels(data, [split]) == [(times[row], row, delay[row] <= 5) for row in np.flatnonzero(kept)]
    assert (data.task.per_event, data.task.history) == (True, "rolling")
    assert sizes_agree(shop, data)


def test_an_outcome_with_its_events_own_time_is_not_visible_at_that_time(shop):
    add_arrivals(shop, 0)
    data = shop.load()
    times = pd.read_parquet(data.tables["arrivals"].path).set_index("oid").ts
    assert (times > shop.orders.ts).all()
    assert data.test_cutoff == TEST


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("EXISTS (FROM arrivals a WHERE a.oid = o.oid AND a.ts > o.ts + INTERVAL 7 DAY)", "after its window"),
        ("dayofweek(o.ts) < 3", "ignores its window"),
    ],
)
def test_an_events_label_must_come_from_its_window(shop, label, cause):
    add_arrivals(shop, 1)
    ask_of_orders(shop, label)
    assert cause in shop.refusal()


def test_an_event_keeps_its_own_time(shop):
    add_arrivals(shop, 1)
    shop.edit_query("SELECT o.ts,", "SELECT o.ts + INTERVAL 1 HOUR AS ts,")
    assert "Select each event's own time" in shop.refusal()


def test_the_column_that_an_events_label_is_read_from_is_withheld(shop):
    shop.db["orders"]["derived"] = {"cents": "amount * 100"}
    ask_of_orders(shop, "o.amount", "regression")
    assert list(shop.seen(shop.load(), "orders")) == ["oid", "cid", "ts"]
    ask_of_orders(shop, "o.cid % 3", "multiclass_classification")
    assert list(shop.seen(shop.load(), "orders")) == ["oid", "ts", "amount", "cents"]


def test_a_late_label_column_is_never_visible_with_its_event(shop):
    shop.db["orders"]["known_at"] = {"amount": "ts + to_days((oid % 3)::INT)"}
    ask_of_orders(shop, "o.amount", "regression")
    late = pd.read_parquet(shop.load().tables["orders_amount"].path).set_index("oid").sort_index()
    assert (late.known_at > shop.orders.ts).all()


def test_a_forecast_is_for_the_events_whose_window_is_open(shop):
    add_arrivals(shop, 1)
    shop.task["query"] += " WHERE o.cid % 2 = 0"
    forecast, orders = shop.forecast("2023-12-01"), shop.orders[shop.orders.cid % 2 == 0]
    waiting = orders[orders.ts.between("2023-11-27", "2023-12-01")]
    assert forecast.data.test.to_pydict() == {"ts": list(waiting.ts), "oid": list(waiting.index)}
    assert max(forecast.data.val["ts"].to_pylist()) == orders.ts[orders.ts <= "2023-11-26"].max()
    assert len(make_splits(forecast.data, shop.settings).test) == len(waiting)
    shop.task["query"] += f" AND (o.oid % 2 = 0 OR {ARRIVED})"
    assert len(shop.forecast("2023-12-01").requested) == shop.orders.ts.between("2023-11-27", "2023-12-01").sum()


def test_classes_come_from_the_labels_that_methods_see(shop):
    shop.label("CASE WHEN t.timestamp > '2023-10-01' AND c.cid = 1 THEN 99 ELSE 5 * least(COUNT(o.oid), 2) END")
    shop.task["task_type"] = "multiclass_classification"
    data = shop.load()
    assert (data.classes, data.task.num_classes, data.task.metric) == (["0", "5", "10"], 3, "log_loss")
    counts = shop.orders.cid[shop.orders.ts.between(TEST + DAY, TEST + 30 * DAY)].value_counts()
    assert data.test["y"].to_pylist() == [-1, *(min(counts.get(cid, 0), 2) for cid in range(2, 61))]
    assert sizes_agree(shop, data)
    plain = user.load_forecast(shop.path, shop.settings, at=TEST.to_pydatetime(), ids=None).data
    kept = user.load_forecast(
        shop.path, shop.settings, at=TEST.to_pydatetime(), ids=None, known_classes=["10", "0"]
    ).data
    assert kept.train["y"].to_pylist() == [[1, -1, 0][code] for code in plain.train["y"].to_pylist()]


def test_a_recommendation_has_a_list_for_each_entity_with_an_item(shop):
    recommend(shop)
    data = shop.load()
    bought = shop.orders[shop.orders.ts.between(TEST + DAY, TEST + 30 * DAY)].groupby("cid").item.unique()
    assert shop.labels(data, ["test"]) == [
        (TEST, cid - 1, sorted(map("abcdefgh".index, items))) for cid, items in bought.items()
    ]
    assert sizes_agree(shop, data)
    shop.edit_query("o.item", "upper(o.item)")
    assert "the key of one row of items" in shop.refusal()


def test_known_items_keep_their_positions(shop):
    def named(forecast):
        items = forecast.item_ids.to_pylist()
        return [sorted(items[item] for item in row) for row in forecast.data.train["y"].to_pylist()]

    recommend(shop)
    plain, known = shop.forecast(), pa.array(list("hzc"))
    kept = user.load_forecast(shop.path, shop.settings, at=None, ids=None, known_items=known)
    assert kept.item_ids.to_pylist() == list("hzcabdefg")
    assert named(kept) == named(plain)
    assert list(shop.seen(kept.data, "orders").item) == list(shop.orders.item.map("hzcabdefg".index))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"metric": "rmse"}, "roc_auc"),
        ({"history": "roling"}, "Did you mean 'rolling'"),
        ({"anchors": "events", "history": "frozen"}, "always rolling"),
        ({"anchors": "events"}, "customers has no `time_col`"),
        ({"k": 3}, "only a recommendation"),
        ({"task_type": "recommendation", "k": 3}, "Add `item_table`"),
    ],
)
def test_keys_that_disagree_are_refused(shop, keys, cause):
    shop.task |= keys
    assert cause in shop.refusal()


def test_the_metric_and_calendar_months_reach_methods(shop):
    shop.label("COUNT(o.oid)", "regression")
    assert shop.load().task.metric == "mae"
    shop.task |= {"metric": "rmse", "timedelta": "1 month"}
    assert (shop.load().task.metric, shop.load().task.window_months) == ("rmse", 1)


@pytest.mark.parametrize("start", ["o.ts >= t.timestamp", "o.ts::DATE >= t.timestamp::DATE"])
def test_a_window_that_includes_its_anchor_hides_the_anchors_rows(shop, start):
    shop.orders.loc[400, "ts"] = TEST
    assert not shop.load().anchor_shift
    shop.edit_query("o.ts > t.timestamp AND o.ts <=", f"{start} AND o.ts <")
    data = shop.load()
    assert (data.test_cutoff, data.anchor_shift, data.task.timedelta) == (TEST - TICK, TICK, 30 * DAY)
    assert set(data.test["ts"].to_pylist()) == {TEST - TICK}
    assert len(shop.seen(data, "orders")) == (shop.orders.ts < TEST).sum() < (shop.orders.ts <= TEST).sum()
    assert summarize(data)["test_cutoff"] == TEST


def test_no_known_label_counts_rows_that_a_test_label_counts(shop):
    shop.task["val_timestamp"], shop.orders.loc[400, "ts"] = "2023-09-15", TEST
    shop.label("COUNT(o.oid)", "regression")
    shop.edit_query("o.ts > t.timestamp", "o.ts >= t.timestamp")
    data = shop.load()
    both = sum(data.val["y"].to_pylist()) + sum(data.test["y"].to_pylist())
    assert both == shop.orders.ts.between("2023-09-15", TEST + 30 * DAY).sum()
    assert data.task.timedelta == 30 * DAY + TICK


@pytest.mark.parametrize("read", [False, True])
def test_an_old_table_adds_no_training_anchors(shop, read):
    labels = shop.true_labels()
    shop.staff = pd.DataFrame({"sid": [1, 2], "hired": ["2004-01-01", "2023-05-01"]})
    shop.db["staff"] = {"path": "staff.csv", "pkey": "sid", "time_col": "hired"}
    if read:
        shop.edit_query("GROUP BY", "WHERE EXISTS (FROM staff WHERE hired <= t.timestamp) GROUP BY")
    assert shop.labels(shop.load()) == labels
    assert shop.labels(shop.forecast("2023-10-15").data, ["train"]) == [row for row in labels if row[0] < VAL]


def test_a_timetable_adds_no_test_anchors(shop):
    shop.task["num_eval_timestamps"] = 9
    labels = shop.labels(shop.load())
    shop.holidays = pd.DataFrame({"day": pd.date_range("2023-05-01", "2025-01-01")})
    shop.db["holidays"] = {"path": "holidays.csv", "time_col": "day"}
    assert shop.labels(shop.load()) == labels
