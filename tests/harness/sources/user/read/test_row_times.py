"""When rows and values become known: inherited times, `distinct`, `known_at`, `label_only` and early types."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relbox.sources import user
from relbox.sources.user.loading import load_database
from relbox.sources.user.spec.database import read_database
from relbox.tasks.splits import make_splits

CUTOFF = pd.Timestamp("2023-10-15")


def add(shop, table, rows, **description):
    setattr(shop, table, pd.DataFrame(rows))
    shop.db[table] = {"path": f"{table}.csv", **description}


def built(shop, table):
    """All rows of a built table, and what is noted about it."""
    database = load_database(read_database(shop.save().with_name("db.yaml")), shop.settings)
    return pq.read_table(database.path(table)).to_pandas(), database.findings


def test_undated_rows_take_the_latest_time_through_any_number_of_links(shop):
    add(shop, "notes", {"line": range(600), "other": 300, "n": range(600)}, fkeys={"line": "lines", "other": "orders"})
    add(shop, "lines", {"line": range(600), "oid": range(600, 0, -1)}, pkey="line", fkeys={"oid": "orders"})
    data, times = shop.load(), shop.orders.ts[::-1].reset_index(drop=True)
    assert shop.labels(data) == shop.true_labels()
    assert list(shop.seen(data, "lines").known_from) == sorted(times[times <= CUTOFF])
    notes = shop.seen(data, "notes").set_index("n").known_from
    assert notes.to_dict() == times[times <= CUTOFF].clip(lower=shop.orders.ts[299]).to_dict()
    shop.db["lines"]["time_col"] = "none"
    assert len(shop.seen(shop.load(), "lines")) == 600


def test_a_row_without_a_dated_parent_is_never_shown_early(shop):
    shop.orders.loc[9, "ts"] = None
    add(shop, "lines", {"oid": [300, None, 9999, 10], "n": range(4)}, fkeys={"oid": "orders"})
    lines, findings = built(shop, "lines")
    assert lines.set_index("n").known_from.to_dict() == {0: shop.orders.ts[299], 1: shop.orders.ts.min()}
    assert "lines: 2 of 4 rows are left out" in " ".join(findings)
    shop.lines["oid"] = 9999
    assert "no foreign key matches" in shop.refusal()


@settings(max_examples=4)
@given(st.lists(st.tuples(st.integers(1, 600), st.integers(0, 5)), min_size=6, max_size=6))
def test_times_pass_along_links_that_run_in_a_circle(new_shop, rows):
    shop = new_shop()
    frame = pd.DataFrame(rows, columns=["oid", "up"]).assign(id=range(6), n=range(6))
    add(shop, "parts", frame, pkey="id", fkeys={"oid": "orders", "up": "parts"})
    times = shop.orders.ts.to_numpy()[frame.oid - 1]
    for _ in range(6):
        times = np.maximum(times, times[frame.up])
    assert list(built(shop, "parts")[0].sort_values("n").known_from) == list(times)


def test_the_undated_lines_of_later_orders_are_hidden(shared, shop):
    data = user.load_task(shared / "leaks" / "undated-lines" / "task.yaml", shop.settings)
    lines = shop.seen(data, "order_lines")
    assert 0 < len(lines) < pq.read_metadata(data.tables["order_lines"].path).num_rows
    assert list(lines.known_from) == list(shop.seen(data, "orders").order_date[lines.order_id])


@pytest.mark.parametrize("declared", [True, False])
def test_a_distinct_table_has_each_value_from_its_first_appearance(shop, declared):
    shop.db["customers"] = {"distinct": "orders.cid"}
    shop.db["orders"]["fkeys"] = {"cid": "customers"} if declared else {}
    shop.orders["cid"] = shop.orders.cid.mask(shop.orders.oid == 6).mask(shop.orders.oid == 600, 77)
    shop.edit_query("GROUP BY", "WHERE c.first_seen <= t.timestamp GROUP BY")
    data, first = shop.load(), shop.orders.groupby("cid").ts.min().sort_values(kind="stable")
    assert shop.seen(data, "customers").to_dict("list") == {"cid": list(range(60)), "first_seen": list(first[:60])}
    orders = shop.seen(data, "orders").cid.dropna()
    assert list(first.index[orders.astype(int)]) == list(shop.orders.cid[orders.index])


def test_a_distinct_table_of_an_undated_one_is_dated_through_it(shop):
    add(shop, "lines", {"oid": [500, 100, 300], "sku": ["a", "a", "b"]}, fkeys={"oid": "orders"})
    shop.db["products"] = {"distinct": "lines.sku"}
    assert list(built(shop, "products")[0].first_seen) == list(shop.orders.ts[[99, 299]])
    assert list(built(shop, "lines")[0].known_from) == list(shop.orders.ts[[499, 99, 299]])


def close_orders(shop):
    shop.orders["closed at"] = (shop.orders.ts + pd.Timedelta(days=9)).where(shop.orders.oid % 7 > 0)
    shop.orders["status"] = np.where(shop.orders.oid % 2, "paid", "lost")


@pytest.mark.parametrize("expression", ["closed at", '"Closed At"', "strftime(\"closed at\", '%d %b %Y')"])
def test_a_late_column_reaches_methods_in_a_child_and_the_query_in_its_table(shop, expression):
    close_orders(shop)
    shop.db["orders"] |= {"known_at": {"status": expression}, "derived": {"paid": "status = 'paid'"}}
    shop.label("COUNT(o.status) = 0")
    assert "orders.status counts as null until its `known_at`" in shop.refusal()
    shop.task["waive"] = {"after-window": "Some orders close after the window."}
    data = shop.load()
    assert shop.labels(data) == shop.true_labels()
    assert list(shop.seen(data, "orders")) == ["oid", "cid", "ts", "amount"]
    late, closed = shop.seen(data, "orders_status"), shop.orders[shop.orders["closed at"] <= CUTOFF]
    assert (list(late.oid), list(late.known_at)) == (list(closed.index), list(closed["closed at"]))
    assert (list(late.status), list(late.paid)) == (list(closed.status), list(closed.status == "paid"))


def test_a_late_key_dates_nothing_and_no_value_precedes_its_row(shop):
    shop.customers["best"] = 1
    shop.db["customers"] |= {"fkeys": {"best": "orders"}, "known_at": {"best": "DATE '2023-06-01'"}}
    shop.db["orders"] |= {"known_at": {"amount": "ts - INTERVAL 3 DAY"}}
    add(shop, "visits", {"at": ["2023-05-02", "2023-05-01"], "x": [2, 1]}, time_col="at", known_at={"x": "at"})
    data = shop.load()
    assert (data.tables["customers"].time_col, data.tables["customers"].fkeys) == (None, {})
    assert data.tables["customers_best"].fkeys == {"cid": "customers", "best": "orders"}
    assert list(shop.seen(data, "orders_amount").known_at) == list(shop.seen(data, "orders").ts)
    assert shop.seen(data, "visits_x")[["visits_row", "x"]].to_numpy().tolist() == [[0, 1], [1, 2]]


def test_a_label_only_column_and_what_is_derived_from_it_reach_only_the_query(shop):
    shop.db["orders"] |= {"label_only": ["amount"], "derived": {"big": "amount > 50", "day": "dayofweek(ts)"}}
    shop.label("COUNT(o.amount) + COUNT(o.big) = 0")
    data = shop.load()
    assert shop.labels(data) == shop.true_labels()
    assert list(shop.seen(data, "orders")) == ["oid", "cid", "ts", "day"]


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        ("orders", {"known_at": {"amont": "ts"}}, "Did you mean 'amount'"),
        ("orders", {"known_at": {"amount": "amount"}}, "unit of time"),
        ("orders", {"known_at": {"amount": "closed"}}, "orders.known_at.amount"),
        ("orders", {"known_at": {"amount": "max(ts) OVER ()"}}, "same row"),
        ("orders", {"label_only": ["ts"]}, "known with its row"),
        ("people", {"distinct": "order.cid"}, "Did you mean 'orders'"),
        ("people", {"distinct": "orders.cdi"}, "Did you mean 'cid'"),
        ("customers", {"distinct": "orders.cid"}, "Remove `path`"),
    ],
)
def test_a_mistake_in_the_keys_about_time_is_refused(shop, table, keys, message):
    shop.db[table] = shop.db.get(table, {}) | keys
    assert message in shop.refusal()


@pytest.mark.parametrize(
    ("early", "later"), [("1.5", "to be told"), ("12", "007"), ("2023-01-02", "soon"), ("true", "2"), ("3", "true")]
)
def test_later_rows_do_not_decide_the_type_that_methods_get(shop, early, later):
    def fingerprints():
        return [table.fingerprint for table in make_splits(shop.load(), shop.settings).outer.tables.values()]

    shop.orders["x"] = early
    before = fingerprints()
    shop.orders.loc[shop.orders.ts > CUTOFF, "x"] = later
    shop.label("COUNT(o.x) = 0")
    assert fingerprints() == before
    assert shop.labels(shop.load()) == shop.true_labels()
    assert shop.seen(shop.forecast(at="2023-10-15").data, "orders").x.map(type)[0] is not str
    assert later in set(shop.seen(shop.forecast().data, "orders").x)
