"""Small databases as people really save them: each is read right, reported on, or refused with its cause."""

import decimal

import pandas as pd
import pytest

from relbox.core.errors import RelboxError
from relbox.sources import user


def tenth(shop, column, value):
    shop.orders[column] = shop.orders[column].astype(str).where(shop.orders.oid % 10 != 4, value)


def times(shop, write):
    shop.orders["ts"] = shop.orders.ts.map(write)


def parquet(shop, table, column, convert):
    getattr(shop, table)[column] = getattr(shop, table)[column].map(convert)
    shop.use_parquet()


def text(shop, edit):
    shop.text = edit


def add_customer(shop, cid):
    shop.customers = pd.concat([shop.customers, pd.DataFrame({"cid": [cid], "city": "Paris", "score": 1.0})])


SAME = {
    "base": lambda shop: None,
    "bom": lambda shop: text(shop, lambda content: "\ufeff" + content),
    "crlf": lambda shop: shop.csv.update(lineterminator="\r\n"),
    "semicolon": lambda shop: shop.csv.update(sep=";", decimal=","),
    "title_row": lambda shop: text(shop, lambda content: "Export 2023,,\n\n" + content),
    "dayfirst_ambiguous_first": lambda shop: times(shop, lambda t: f"{t:%d/%m/%Y}"),
    "mixed_dates": lambda shop: times(shop, lambda t: f"{t:%d %b %Y}" if t.day % 3 else f"{t:%Y-%m-%d}"),
    "tz_utc_z": lambda shop: times(shop, lambda t: f"{t:%Y-%m-%dT%H:%M:%S}Z"),
    "epoch_seconds": lambda shop: times(shop, lambda t: int(t.timestamp())),
    "leading_zero": lambda shop: shop.rename_ids("{:05}".format),
    "bigint_ref": lambda shop: shop.rename_ids(lambda cid: cid + 10**17),
    "parquet_date32": lambda shop: parquet(shop, "orders", "ts", pd.Timestamp.date),
    "parquet_decimal": lambda shop: parquet(shop, "customers", "score", lambda x: decimal.Decimal(str(x))),
    "target_bool": lambda shop: shop.label("COUNT(o.oid) = 0"),
    "target_yesno": lambda shop: shop.label("CASE WHEN COUNT(o.oid) = 0 THEN 'yes' ELSE 'no' END"),
    "NA_country": lambda shop: shop.customers.replace({"city": {"Paris": "NA"}}, inplace=True),
    "backslashN_number": lambda shop: tenth(shop, "amount", r"\N"),
}


@pytest.mark.parametrize("case", SAME)
def test_gives_the_labels_and_values_of_the_plain_files(shop, case):
    labels, scores, dates = shop.true_labels(), list(shop.customers.score), list(shop.orders.ts)
    SAME[case](shop)
    data = shop.load()
    assert shop.labels(data) == labels
    customers, orders = shop.seen(data, "customers"), shop.seen(data, "orders")
    assert list(customers.score) == scores
    assert list(customers.city) == list(shop.customers.city)
    assert list(orders.ts) == [date for date in dates if date <= data.test_cutoff]
    assert orders.amount.dtype == float


@pytest.mark.parametrize("case", ["leading_zero", "bigint_ref"])
def test_ids_come_back_as_written(shop, case):
    SAME[case](shop)
    assert shop.forecast().entity_ids.to_pylist() == list(shop.customers.cid)


@pytest.mark.parametrize(
    ("column", "value", "finding"),
    [
        pytest.param("cid", "", "60 of 600 rows have no row in customers", id="int_fk_blanks"),
        pytest.param("cid", r"\N", "60 of 600 rows have no row in customers", id="backslashN_fk"),
        pytest.param("cid", "9999", "60 keys such as 9999 match nothing", id="dangling_fk"),
        pytest.param("ts", "", "60 of 600 rows have no time", id="null_ts"),
        pytest.param("ts", r"\N", "60 of 600 rows have no time", id="backslashN_ts"),
    ],
)
def test_orders_without_customer_or_time_are_counted(shop, column, value, finding):
    orders = shop.orders
    shop.orders = orders[orders.oid % 10 != 4]
    labels, shop.orders = shop.true_labels(), orders
    tenth(shop, column, value)
    data = shop.load()
    assert shop.labels(data) == labels
    assert finding in " ".join(data.findings)


def test_tz_dst_offsets(shop):
    local = shop.orders.ts.dt.tz_localize("Europe/Berlin")
    shop.orders["ts"] = local.dt.tz_convert(None)
    labels, shop.orders["ts"] = shop.true_labels(), local
    data = shop.load()
    assert shop.labels(data) == labels
    assert set(shop.seen(data, "orders").ts.dt.hour) == {22}
    assert "600 times with an offset were converted to UTC" in " ".join(data.findings)


def test_one_alnum_pkey(shop):
    add_customer(shop, "A0001")
    data = shop.load()
    assert shop.labels(data) == shop.true_labels()
    assert "the 61 keys are text" in " ".join(data.findings)


def test_sql_literal_id(shop):
    shop.customers = shop.customers[::-1]
    shop.edit_query("GROUP BY", "WHERE c.cid <= 12 GROUP BY")
    assert shop.labels(shop.load()) == [row for row in shop.true_labels() if row[1] >= 48]


def test_timedelta_1_month(shop):
    shop.task["timedelta"] = "1 month"
    data = shop.load()
    assert shop.labels(data) == shop.true_labels(pd.DateOffset(months=1))
    assert data.task.timedelta.days == 31


def test_static_future(shop):
    later = shop.orders[shop.orders.ts.between("2023-10-16", "2023-11-14")]
    shop.customers["orders_next"] = shop.customers.cid.map(later.cid.value_counts()).fillna(0)
    suspects = [finding for finding in shop.load().findings if "suspect" in finding]
    assert [finding.split()[0] for finding in suspects] == ["customers.orders_next"]


def mismatch_case(shop):
    shop.rename_ids("C{}".format)
    shop.orders["cid"] = shop.orders.cid.str.lower()


REFUSED = {
    "latin1": (lambda shop: text(shop, lambda content: content.encode("latin1")), "customers.csv|not UTF-8|`encoding`"),
    "dayfirst_monthly": (
        lambda shop: times(shop, lambda t: f"{t:01/%m/%Y}"),
        "orders.csv: ts|day and month|time_format",
    ),
    "dup_pkey": (lambda shop: add_customer(shop, 1), "customers.csv: cid|repeated|such as 1.|Remove"),
    "null_pkey": (lambda shop: add_customer(shop, None), "customers.csv: cid|empty in 1 row|Fill in"),
    "fk_case_mismatch": (mismatch_case, "orders.csv: cid|no foreign key matches|'c1'|'C1'|derived"),
    "past_window": (lambda shop: shop.edit_query("{timedelta}", "40 days"), "task.yaml: query|after its window|Bound"),
    "dup_entity_time": (
        lambda shop: shop.edit_query("t.timestamp, c.cid\n", "1, 2, o.oid"),
        "task.yaml|repeated|GROUP BY",
    ),
    "extra_column": (lambda shop: shop.edit_query("AS y", "AS y, 1 AS n"), "task.yaml: query|ts, cid, y, n|Remove"),
    "one_class_val": (
        lambda shop: shop.label("COUNT(o.oid) = 0 AND t.timestamp <> '2023-09-01'"),
        "task.yaml: val_timestamp|validation split has one class|Move",
    ),
    "target_1_2": (lambda shop: shop.label("1 + (COUNT(o.oid) = 0)::INT"), "task.yaml: target_col|0 or 1|'2'|Change"),
    "target_null_regression": (lambda shop: shop.label("SUM(o.amount)", "regression"), "task.yaml|y is null|COALESCE"),
    "sql_read_file": (
        lambda shop: shop.label("COUNT(o.oid) < (SELECT count(*) FROM read_csv('customers.csv'))"),
        "task.yaml: query|read_csv|only the declared tables|Declare",
    ),
    "timedelta_no_unit": (lambda shop: shop.task.update(timedelta=30), "task.yaml: timedelta|no unit|30 days"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_is_refused_with_file_cause_and_remedy(shop, case):
    edit, parts = REFUSED[case]
    edit(shop)
    message = shop.refusal()
    assert [part for part in parts.split("|") if part not in message] == []


def test_the_shared_folders_have_the_same_outcomes(shared, shop):
    reported = {
        "tz_dst_offsets": "converted to UTC",
        "one_alnum_pkey": "121 keys are text",
        "static_future": "orders_next is a suspect",
        **dict.fromkeys(
            ["int_fk_blanks", "backslashN_fk", "dangling_fk"], "203 of 2,027 rows have no row in customers"
        ),
        **dict.fromkeys(["null_ts", "backslashN_ts"], "203 of 2,027 rows have no time"),
    }

    def load(case):
        return user.load_task(shared / "cases" / case / "task.yaml", shop.settings)

    cases = {*SAME, *REFUSED, *reported, "sql_literal_id", "timedelta_1_month"}
    assert {path.parent.name for path in (shared / "cases").glob("*/task.yaml")} == cases
    base = load("base")
    assert (len(base.train), len(base.val), len(base.test)) == (960, 120, 120)
    for case in SAME:
        assert shop.labels(load(case)) == shop.labels(base), case
    for case, finding in reported.items():
        assert finding in " ".join(load(case).findings), case
    for case, (_, parts) in REFUSED.items():
        with pytest.raises(RelboxError) as caught:
            load(case)
        assert [part for part in parts.split("|") if part not in str(caught.value)] == [], case
    assert set(load("sql_literal_id").train["cid"].to_pylist()) == set(range(5))
    assert {time.day for time in load("timedelta_1_month").train["ts"].to_pylist()} == {1}
