"""Forecasts of classes, items and single events, in the user's own values, also from a saved predictor."""

import numpy as np
import pandas as pd
import pytest
import yaml

import relbox

LOCAL = {"runtime": "local", "cpus": 1}
WINDOW = "JOIN orders o ON o.time > t.timestamp AND o.time <= t.timestamp + INTERVAL '{timedelta}'"
FAVOURITES = {f"c{number:03}": ("tea", "jam", "oil")[number % 3] for number in range(40)}


def rewrite(task, **keys):
    task.write_text(yaml.safe_dump(yaml.safe_load(task.read_text()) | keys))


def edit(task, table, change):
    path = task.with_name(f"{table}.parquet")
    change(pd.read_parquet(path)).to_parquet(path, index=False)


@pytest.fixture
def task(task):
    """Each customer has a favourite product. Only the last ten ever buy another."""
    pd.DataFrame({"name": ["jam", "oil", "tea"]}).to_parquet(task.with_name("products.parquet"))
    edit(task, "orders", lambda orders: orders.assign(product=orders.customer.map(FAVOURITES)))
    edit(
        task,
        "orders",
        lambda rows: rows.assign(product=rows["product"].mask((rows.customer >= "c030") & (rows.id % 2 == 0), "jam")),
    )
    task.with_name("db.yaml").write_text(
        "customers: {pkey: id}\nproducts: {pkey: name}\n"
        "orders: {pkey: id, time_col: time, fkeys: {customer: customers, product: products}}\n"
    )
    return task


def regulars(task):
    counts = pd.read_parquet(task.with_name("orders.parquet")).customer.value_counts()
    return list(counts.index[counts.index < "c030"][:10])


def add_a_product_that_sorts_first(task):
    edit(task, "products", lambda rows: pd.concat([pd.DataFrame({"name": ["ale"]}), rows]))
    edit(
        task,
        "orders",
        lambda rows: rows.assign(product=rows["product"].mask(rows.customer == regulars(task)[-1], "ale")),
    )


def test_classes_keep_their_names_when_a_new_one_appears(task, tmp_path):
    query = f"SELECT t.timestamp, o.customer, min(o.product) AS y FROM timestamp_df t {WINDOW} GROUP BY ALL"
    rewrite(task, task_type="multiclass_classification", query=query)
    ids, saved = regulars(task), tmp_path / "saved.zip"
    frame = relbox.predict(task, "constant-per-entity", ids=ids, save=saved, report=tmp_path / "r.html", **LOCAL)
    assert list(frame.y_pred) == [FAVOURITES[each] for each in ids] and frame.attrs["metric"] == "log_loss"
    chances = frame[["y_prob_jam", "y_prob_oil", "y_prob_tea"]]
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert list(chances.idxmax(axis=1)) == [f"y_prob_{FAVOURITES[each]}" for each in ids]
    assert "is the likeliest for" in (tmp_path / "r.html").read_text()
    add_a_product_that_sorts_first(task)
    pd.testing.assert_frame_equal(relbox.predict(task, predictor=saved, ids=ids, **LOCAL), frame)


def test_recommendations_are_ranked_rows_of_the_users_own_items(task, tmp_path):
    query = f"SELECT t.timestamp, o.customer, o.product AS y FROM timestamp_df t {WINDOW}"
    rewrite(task, task_type="recommendation", item_table="products", k=2, query=query)
    ids, saved = regulars(task), tmp_path / "saved.zip"
    frame = relbox.predict(task, "constant-per-entity", ids=ids, save=saved, report=tmp_path / "r.html", **LOCAL)
    assert list(frame.columns) == ["customer", "timestamp", "y_rank", "y_pred"] and list(frame.y_rank) == [1, 2] * 10
    assert list(frame.customer[::2]) == ids and list(frame.y_pred[::2]) == [FAVOURITES[each] for each in ids]
    assert "is recommended most often" in (tmp_path / "r.html").read_text()
    add_a_product_that_sorts_first(task)
    pd.testing.assert_frame_equal(relbox.predict(task, predictor=saved, ids=ids, **LOCAL), frame)


def test_events_whose_outcome_is_open_are_forecast_at_their_own_times_with_reasons(task):
    random = np.random.default_rng(0)
    edit(task, "orders", lambda rows: rows.assign(late=(rows.amount + random.normal(0, 5, len(rows)) > 40).astype(int)))
    query = "SELECT time AS timestamp, id AS order_id, late AS y FROM orders"
    keys = {"anchors": "events", "entity_table": "orders", "entity_col": "order_id", "timedelta": "14 days"}
    rewrite(task, task_type="binary_classification", query=query, **keys)
    frame = relbox.predict(task, "dfs-lightgbm", explain=True, trials=0, **LOCAL)
    orders = pd.read_parquet(task.with_name("orders.parquet"))
    still_open = orders[orders.time > orders.time.max() - pd.Timedelta(days=14)]
    assert list(frame.order_id) == list(still_open.id) and list(frame.timestamp) == list(still_open.time)
    assert ((frame.y_pred > 0.5).to_numpy() == still_open.late).mean() > 0.8
    assert list(frame.attrs["withheld"]) == ["orders.late"] and "future: orders.late" in frame.attrs["summary"]
    assert frame.y_reason_1.str.contains("amount").mean() > 0.8 and frame.y_explained.between(0.5, 1).all()
    assert ((frame.y_effect_1 > 0).to_numpy() == still_open.late).mean() > 0.8


def test_a_predictor_for_events_is_saved_and_backtested_when_none_is_open(task, tmp_path):
    query = "SELECT time AS timestamp, id AS order_id, amount AS y FROM orders"
    rewrite(task, anchors="events", entity_table="orders", entity_col="order_id", timedelta="1 hour", query=query)
    orders, saved, at = pd.read_parquet(task.with_name("orders.parquet")), tmp_path / "saved.zip", "2023-12-02"
    with pytest.raises(relbox.RelboxError, match="there are no rows of orders"):
        relbox.predict(task, "constant-global", at=at, **LOCAL)
    assert relbox.predict(task, "constant-global", at=at, save=saved, out=tmp_path / "none.csv", **LOCAL).empty
    (newest,) = relbox.predict(task, predictor=saved, **LOCAL).itertuples()
    assert newest.order_id == 599 and newest.y_pred == pytest.approx(orders.amount[orders.time < at].mean(), rel=0.01)
    backtest = relbox.backtest(task, "constant-global", at=at, periods=2, **LOCAL)
    assert list(backtest.rows) == [(orders.time < at).sum() // 20] * 4
