"""What the label query may do, and the columns that carry the future."""

import pandas as pd
import pytest

from relbox.sources.user.spec import limits
from relbox.sources.user.sql import rules

WINDOW = "o.ts > t.timestamp AND o.ts <= t.timestamp + INTERVAL '{timedelta}'"


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT * FROM 'FOLDER/orders.csv'", "not a declared table"),
        ("SELECT * FROM read_text('FOLDER/db.yaml')", "read_text"),
        ("SELECT * FROM query('SELECT 1')", "query()"),
        ("SELECT * FROM information_schema.tables", "not a declared table"),
        ("SELECT * FROM ordres", "Did you mean 'orders'"),
        ("COPY orders TO 'FOLDER/out.csv'", "write nothing"),
        ("SELECT 1; COPY orders TO 'FOLDER/out.csv'", "one SELECT"),
        ("ATTACH 'FOLDER/out.db'", "one SELECT"),
        ("-- nothing", "one SELECT"),
        ("SELEC 1", "syntax error"),
        ("SELECT amont FROM orders", "amount"),
        ("SELECT random()", "from run to run"),
        ("SELECT current_date", "from run to run"),
        ("SELECT age(ts) FROM orders", "from run to run"),
        ("SELECT ts.age() FROM orders", "from run to run"),
        ("SELECT * FROM orders USING SAMPLE 5", "from run to run"),
        ("SELECT 1 AS ts, 1 AS cid, 1 AS y", "not a time"),
        ("SELECT ts, cid, 1 AS y FROM orders", "not an anchor"),
        ("SELECT timestamp AS ts, oid AS cid, 1 AS y FROM orders, timestamp_df", "no key of customers"),
        ("SELECT timestamp AS ts, cid, city::INT AS y FROM customers, timestamp_df", "Could not convert"),
        ("SELECT timestamp AS ts, cid, 1 AS y FROM customers, timestamp_df WHERE false", "has no rows"),
    ],
)
def test_a_query_is_refused_and_writes_nothing(shop, sql, cause):
    shop.task["query"] = sql.replace("FOLDER", str(shop.folder))
    assert cause in shop.refusal()
    assert not list(shop.folder.glob("out.*"))


def test_the_engine_itself_reads_no_other_file(shop, monkeypatch):
    monkeypatch.setattr(rules, "check_tables", lambda *_: None)
    shop.edit_query("JOIN orders", f"JOIN '{shop.folder / 'orders.csv'}'")
    assert "file system operations are disabled" in shop.refusal()


def test_the_query_sees_only_the_declared_columns(shop):
    shop.db["orders"]["columns"] = ["oid", "cid", "ts"]
    shop.label("COUNT(o.amount) = 0")
    assert "amount" in shop.refusal()


@pytest.mark.parametrize(
    ("old", "new", "guard", "cause"),
    [
        (WINDOW, "o.ts > t.timestamp AND o.amount < 20", "after-window", "after its window"),
        ("GROUP BY", "WHERE c.cid IN (SELECT cid FROM orders WHERE amount < 9) GROUP BY", "after-window", "vanish"),
        ("COUNT(o.oid) = 0", "COUNT(o.oid) * 2 > MAX(COUNT(o.oid)) OVER ()", "after-window", "alone"),
        (WINDOW, "o.ts <= t.timestamp AND o.ts > t.timestamp - INTERVAL '9 days'", "ignores-window", "ignores"),
        ("COUNT(o.oid) = 0", "MAX(c.score) > 0", "ignores-window", "ignores"),
    ],
)
def test_a_label_that_leaves_its_window_is_refused_unless_waived(shop, old, new, guard, cause):
    shop.edit_query(old, new)
    message = shop.refusal()
    assert cause in message
    assert guard in message
    shop.task["waive"] = {guard: "It is the official definition."}
    assert f"The guard {guard} is waived: It is the official definition." in shop.load().findings


def test_a_fixed_label_is_refused_though_its_rows_come_from_the_window(shop):
    shop.edit_query("LEFT JOIN", "JOIN")
    shop.label("MAX(c.score) > 0")
    assert "ignores its window" in shop.refusal()


def test_a_label_may_come_from_a_date_column_which_methods_then_do_not_see(shop):
    shop.customers["left"] = pd.Timestamp("2023-05-10") + pd.to_timedelta(shop.customers.cid * 4, "D")
    shop.db["customers"]["derived"] = {"tenure": 'dayofyear("left")'}
    shop.task["query"] = """SELECT timestamp AS ts, cid, c.left <= timestamp + INTERVAL '{timedelta}' AS y
        FROM timestamp_df JOIN customers c ON c.left > timestamp"""
    assert list(shop.seen(shop.load(), "customers")) == ["cid", "city", "score"]
    shop.edit_query("timestamp + INTERVAL '{timedelta}'", "'2023-11-01'")
    assert "depends on dates after its window" in shop.refusal()


def test_entities_labelled_before_they_exist_and_rows_without_one_are_reported(shop):
    shop.add_signups()
    shop.edit_query("WHERE c.signup <= t.timestamp", "")
    shop.task["query"] += "UNION ALL SELECT timestamp, NULL, 0 FROM timestamp_df; -- a comment"
    findings = " ".join(shop.load().findings)
    assert "dated before their entity's signup" in findings
    assert "6 label rows have no entity" in findings
    assert "10 of 60 test rows are left out" in findings


@pytest.mark.parametrize(
    "write",
    [lambda t: t, "{:%Y-%m-%d}".format, "{:%d %b %Y}".format, "{:01/%m/%Y}".format, pd.Timestamp.timestamp],
)
def test_dates_after_the_cutoff_are_withheld_from_an_undated_table(shop, write):
    shop.use_parquet()
    shop.customers["last"] = shop.customers.cid.map(shop.orders.groupby("cid").ts.max()).map(write)
    shop.customers["born"] = write(pd.Timestamp("2001-02-03"))
    shop.customers["phone"] = 4_155_550_100 + shop.customers.cid
    data = shop.load()
    assert list(shop.seen(data, "customers")) == ["cid", "city", "score", "born", "phone"]
    assert "customers.last is withheld" in " ".join(data.findings)


def test_later_dates_in_a_dated_table_are_withheld_unless_known_in_advance(shop):
    shop.orders["due"] = shop.orders["paid"] = shop.orders.ts + pd.Timedelta(days=14)
    shop.orders["quoted"] = shop.orders.ts - pd.Timedelta(days=14)
    shop.db["orders"]["known_in_advance"] = ["due"]
    assert list(shop.seen(shop.load(), "orders")) == ["oid", "cid", "ts", "amount", "due", "quoted"]


def test_a_suspect_is_found_in_a_one_to_one_table_and_in_text(shop):
    buyers = shop.orders.cid[shop.orders.ts.between("2023-10-16", "2023-11-14")]
    shop.crm = pd.DataFrame({"cid": shop.customers.cid, "state": shop.customers.cid.isin(buyers).map(str) + "!"})[::-1]
    shop.crm["name"] = shop.crm.cid.map("customer {}".format)
    shop.db["crm"] = {"path": "crm.csv", "pkey": "cid", "fkeys": {"cid": "customers"}}
    assert [finding.split()[0] for finding in shop.load().findings if "suspect" in finding] == ["crm.state"]


def test_too_many_anchors_or_rows_are_refused(shop, monkeypatch):
    shop.task["timedelta"] = "1m"
    assert "10,000 anchors" in shop.refusal()
    shop.task["timedelta"] = "30 days"
    for limit in 100, 200:
        monkeypatch.setattr(limits, "MAX_LABEL_ROWS", limit)
        assert f"limit of {limit} label rows" in shop.refusal()


def test_a_stray_early_date_is_cut_off_by_the_first_training_anchor(shop):
    labels = shop.true_labels()
    shop.orders.loc[0, "ts"] = pd.Timestamp("1900-01-01")
    shop.task["train_timestamp"] = "2023-04-15"
    assert shop.labels(shop.load()) == labels
