"""Forecasts: which labels are known, who is forecast for, and positions that outlive a change of the files."""

import pandas as pd
import pyarrow as pa
import pytest

from relbox.tasks.splits import make_splits

KNOWN = ("train", "val")


def by_id(forecast):
    """The labels and the orders' customers, in the user's ids."""
    ids = forecast.entity_ids.to_pylist()
    rows = pa.concat_tables([forecast.data.train, forecast.data.val]).to_pylist()
    return sorted((row["ts"], ids[row["cid"]], row["y"]) for row in rows)


def test_at_the_test_cutoff_the_data_are_the_benchmarks(shop):
    shop.add_signups()
    shop.task |= {"timedelta": "14 days", "num_eval_timestamps": 2, "val_timestamp": "2023-08-01"}
    benchmark, forecast = (
        make_splits(shop.load(), shop.settings),
        make_splits(shop.forecast("2023-10-15").data, shop.settings),
    )
    assert forecast.inner.fingerprint == benchmark.inner.fingerprint
    assert forecast.outer.database_fingerprint == benchmark.outer.database_fingerprint
    assert [forecast.outer.labels[part] for part in KNOWN] == [benchmark.outer.labels[part] for part in KNOWN]


@pytest.mark.parametrize(
    ("at", "later_anchors"),
    [
        (None, ["09-01", "10-15", "11-14"]),
        ("2024-06-01", ["09-01", "10-15", "11-14"]),
        ("2023-11-14", ["09-01", "10-15"]),
        ("2023-09-30", []),
    ],
)
def test_every_closed_window_is_a_label_and_no_other(shop, at, later_anchors):
    data = shop.forecast(at).data
    anchors = [pd.Timestamp(f"2023-{day}") for day in ["05-04", "06-03", "07-03", "08-02", *later_anchors]]
    assert shop.labels(data, KNOWN) == shop.true_labels(anchors=anchors)
    assert set(data.val["ts"].to_pylist()) == {data.val_cutoff} == {anchors[-1]}
    assert data.test.to_pydict() == {"ts": [pd.Timestamp(at or "2023-12-31")] * 60, "cid": list(range(60))}


def test_the_data_need_not_reach_past_the_test_window(shop):
    shop.task["test_timestamp"] = "2023-12-31"
    assert "the data end" in shop.refusal()
    assert len(make_splits(shop.forecast().data, shop.settings).test) == 60


def test_validation_reaches_back_until_it_has_both_classes(shop):
    shop.label("COUNT(o.oid) = 0 AND t.timestamp < '2023-11-01'")
    assert shop.forecast().data.val_cutoff == pd.Timestamp("2023-10-15")


def test_the_population_is_the_querys_unless_that_needs_the_future(shop):
    recent = "SELECT cid FROM orders WHERE ts <= t.timestamp AND ts > t.timestamp - INTERVAL '20 days'"
    shop.edit_query("GROUP BY", f"WHERE c.cid IN ({recent}) GROUP BY")
    forecast = shop.forecast()
    assert set(forecast.entity_ids.take(forecast.requested).to_pylist()) == set(
        shop.orders.cid[shop.orders.ts > "2023-12-11"]
    )
    assert "that the query selects" in forecast.data.findings[-1]
    shop.edit_query("ts <= t.timestamp AND", "ts <= t.timestamp + INTERVAL '9 days' AND")
    forecast = shop.forecast()
    assert forecast.requested.to_pylist() == list(range(60))
    assert "depends on the future" in forecast.data.findings[-1]


def test_given_ids_keep_order_and_repeats_and_may_be_new(shop):
    shop.add_signups()
    newest = int(shop.customers.cid[shop.customers.signup.idxmax()])
    shop.task |= {"entities": [newest, 7, newest], "at_timestamp": "2023-12-01"}
    forecast = shop.forecast()
    assert forecast.entity_ids.take(forecast.requested).to_pylist() == [newest, 7, newest]
    assert len(make_splits(forecast.data, shop.settings).test) == 2
    assert f"dated after 2023-10-15 00:00:00 in customers: '{newest}'" in shop.refusal(
        lambda: shop.forecast("2023-10-15")
    )
    assert "1 of the 2 ids are not in customers: '07'" in shop.refusal(lambda: shop.forecast(ids=["7", "07"]))


def test_a_stray_last_date_is_not_taken_for_the_end_of_the_data(shop):
    shop.orders.loc[599, "ts"] = pd.Timestamp("2032-12-31")
    assert "may be a stray" in shop.refusal(shop.forecast)


def test_a_timetable_does_not_move_the_end_of_the_data(shop):
    shop.holidays = pd.DataFrame({"day": pd.date_range("2023-05-01", "2025-01-01")})
    shop.db["holidays"] = {"path": "holidays.csv", "time_col": "day"}
    assert shop.forecast().data.test_cutoff == pd.Timestamp("2023-12-31")


def test_a_date_withheld_from_the_benchmark_is_withheld_from_the_forecast(shop):
    shop.customers["last"] = shop.customers.cid.map(shop.orders.groupby("cid").ts.max())
    assert "last" not in shop.seen(shop.forecast().data, "customers")


@pytest.mark.parametrize("dated", [False, True])
def test_known_entities_keep_their_positions_in_changed_files(shop, dated):
    if dated:
        shop.add_signups()
    known = shop.forecast("2023-10-15").entity_ids
    gone = [known[0].as_py(), known[30].as_py()]
    added = shop.customers[:1].assign(cid="new", score=9.0)
    shop.customers = pd.concat([added, shop.customers[~shop.customers.cid.isin(gone)][::-1]])
    plain, kept = shop.forecast(), shop.forecast(known_ids=known)
    ids = kept.entity_ids.to_pylist()
    assert ids[: len(known)] == [str(cid) for cid in known.to_pylist()]
    assert by_id(kept) == by_id(plain)
    assert kept.entity_ids.take(kept.requested) == plain.entity_ids.take(plain.requested)
    customers, orders = shop.seen(kept.data, "customers"), shop.seen(kept.data, "orders")
    scores = dict(zip(shop.customers.cid.astype(str), shop.customers.score, strict=True))
    assert list(customers.score.fillna(99)) == [scores.get(cid, 99) for cid in ids]
    assert [ids[int(row)] for row in orders.cid.dropna()] == [str(cid) for cid in shop.orders.cid if cid not in gone]


def test_known_entities_that_cannot_keep_their_positions_are_refused(shop):
    shop.add_signups()
    known = shop.forecast().entity_ids
    assert "None of the 1 ids" in shop.refusal(lambda: shop.forecast(known_ids=pa.array(["x"])))
    shop.customers.loc[shop.customers.signup.idxmin(), "signup"] = pd.Timestamp("2023-06-01")
    assert "signup has changed" in shop.refusal(lambda: shop.forecast(known_ids=known))
