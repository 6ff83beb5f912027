"""Keys as positions, what methods may see of each column, and the cache."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relbox.sources import user
from relbox.tasks.splits import make_splits


def test_entities_are_sorted_by_time_with_ties_in_file_order(shop):
    shop.add_signups()
    data = shop.load()
    expected = shop.customers.sort_values("signup", kind="stable")
    customers, orders = shop.seen(data, "customers"), shop.seen(data, "orders")
    assert list(customers) == list(shop.customers)
    assert list(customers.score) == list(expected.score[:50])
    position = {cid: row for row, cid in enumerate(expected.cid[:50])}
    assert list(orders.cid.fillna(-1)) == list(shop.orders.cid[: len(orders)].map(position).fillna(-1))
    assert f"orders.cid: {orders.cid.isna().sum()} keys are nulled at the cut-off" in " ".join(data.findings)


def test_a_one_to_one_table_keeps_its_position_apart_from_its_link(shop):
    shop.profiles = pd.DataFrame({"cid": [9, 3, 999], "age": [90, 30, 1]})
    shop.db["profiles"] = {"path": "profiles.csv", "pkey": "cid", "fkeys": {"cid": "customers"}}
    data = shop.load()
    assert (data.tables["profiles"].pkey_col, data.tables["profiles"].fkeys) == ("profiles_row", {"cid": "customers"})
    seen = shop.seen(data, "profiles").fillna(-1).to_dict("list")
    assert seen == {"cid": [8, 2, -1], "age": [90, 30, 1], "profiles_row": [0, 1, 2]}


def test_composite_keys_link_tables_and_name_entities(shop):
    labels = shop.true_labels()
    for table in shop.customers, shop.orders:
        table["region"], table["cid"] = (table.cid % 2).map({0: "north, far", 1: "south"}), table.cid // 2
    shop.db["customers"]["pkey"] = shop.task["entity_col"] = ["region", "cid"]
    shop.db["orders"]["fkeys"] = {"customer": {"columns": ["region", "cid"], "table": "customers"}}
    shop.edit_query("c.cid,", "c.cid, c.region,")
    shop.edit_query("o.cid = c.cid", "o.cid = c.cid AND o.region = c.region")
    shop.edit_query("BY t.timestamp,", "BY t.timestamp, c.region,")
    data = shop.load()
    assert shop.labels(data) == labels
    orders = shop.seen(data, "orders")
    assert list(shop.customers.cid[orders.customer]) == list(shop.orders.cid[: len(orders)])
    forecast = shop.forecast(ids=["south,1", '"north, far", 1'])
    assert forecast.requested.to_pylist() == [2, 1]
    assert forecast.entity_ids[2].as_py() == {"region": "south", "cid": 1}
    shop.customers = shop.customers[::-1]
    assert shop.forecast(ids=["south,1"], known_ids=forecast.entity_ids).requested.to_pylist() == [2]


def test_the_time_column_may_also_be_a_key(shop):
    shop.days = pd.DataFrame({"day": pd.date_range("2023-04-15", periods=300), "holiday": 0})
    shop.db["days"] = {"path": "days.csv", "pkey": "day"}
    shop.db["orders"]["fkeys"]["ts"] = "days"
    orders = shop.seen(shop.load(), "orders")
    assert list(shop.days.day[orders.ts_]) == list(orders.ts)


@pytest.mark.parametrize("child", [float, "{}.0".format, "{:04}".format, str])
def test_keys_match_across_types_without_rounding(shop, child):
    shop.orders.loc[0, "cid"] = -1
    labels = shop.true_labels()
    shop.orders["cid"] = shop.orders.cid.map(child).replace({child(-1): 1.4 if child is float else "1.4"})
    shop.use_parquet()
    data = shop.load()
    assert shop.labels(data) == labels
    assert shop.seen(data, "orders").cid.isna().sum() == 1


def test_keys_that_lost_digits_as_floats_are_refused(shop):
    shop.rename_ids(lambda cid: cid + 10**17)
    shop.orders["cid"] = shop.orders.cid.astype(float)
    shop.use_parquet()
    assert "lose digits" in shop.refusal()


def test_keys_that_nearly_match_are_pointed_out(shop):
    shop.rename_ids("{:02}".format)
    shop.orders["cid"] = shop.orders.cid.astype(int)
    assert "differs only in case, spaces or leading zeros" in " ".join(shop.load().findings)


@pytest.mark.parametrize("odd", ['it\'s "odd"; --', "select", "{0} 名前.x", "rowid", "v"])
def test_any_name_serves_for_a_column_or_a_table(shop, odd):
    labels, quoted = shop.true_labels(), '"' + odd.replace('"', '""') + '"'
    shop.orders = shop.orders.rename(columns={"ts": odd, "amount": odd + "2"})
    shop.customers = shop.customers.rename(columns={"city": odd})
    shop.orders.to_csv(shop.folder / "a[1]*'.csv", index=False)
    shop.db[odd] = shop.db.pop("orders") | {"time_col": odd, "path": "a[1]*'.csv"}
    shop.edit_query("JOIN orders", f"JOIN {quoted}")
    shop.edit_query("o.ts", f"o.{quoted}")
    assert shop.labels(shop.load()) == labels


def test_every_parquet_type_reaches_methods_as_a_plain_one(shop):
    shop.use_parquet()
    shop.customers = shop.customers.assign(
        tags=[["a", "b"]] * 60, kind=pd.Categorical(["x"] * 60), wait=pd.Timedelta("1s"), raw=b"\xff", nothing=None
    )
    shop.orders["ts"] = shop.orders.ts.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    data = shop.load()
    shop.orders["ts"] = shop.orders.ts.dt.tz_convert(None)
    assert shop.labels(data) == shop.true_labels()
    assert shop.seen(data, "customers").iloc[0][["tags", "kind"]].tolist() == ["[a, b]", "x"]
    assert "empty or unnamed columns nothing" in " ".join(data.findings)


def test_nan_is_missing_to_the_query(shop):
    pq.write_table(pa.table(shop.orders).set_column(3, "amount", [np.full(600, np.nan)]), shop.folder / "nan.parquet")
    shop.db["orders"]["path"] = "nan.parquet"
    shop.label("COUNT(o.oid) = COUNT(*) FILTER (o.amount > 0)")
    assert shop.labels(shop.load()) == shop.true_labels()


@settings(max_examples=2)
@given(st.integers(0, 99))
def test_rows_after_a_cutoff_do_not_change_what_is_sent(new_shop, seed):
    def digests():
        return [table.digest for table in make_splits(shop.load(), shop.settings).outer.tables.values()]

    shop = new_shop(seed)
    shop.orders["amount"] = shop.orders.amount.astype(int).astype(str)
    shop.orders["oid"] = shop.orders.oid.astype(str)
    before = digests()
    later = shop.orders.ts > "2023-10-15"
    shop.orders.loc[later, "amount"] = "0.5"
    shop.orders.loc[later, "oid"] += "x"
    shop.orders.loc[later, "cid"] = np.random.default_rng(seed).integers(1, 70, later.sum())
    assert digests() == before


def test_a_warm_load_imports_neither_duckdb_nor_pandas(shop):
    shop.load()
    program = f"""
import sys, pathlib, relbox.sources.user, relbox.core.settings
settings = relbox.core.settings.Settings.from_environment({{"RELBOX_CACHE_DIR": {str(shop.settings.cache)!r}}})
relbox.sources.user.load_task(pathlib.Path({str(shop.path)!r}), settings)
print({{"duckdb", "pandas"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"PAR1")])
def test_damaged_cache_files_are_rebuilt(shop, damage):
    tables = [table.path.read_bytes() for table in shop.load().tables.values()]
    for path in shop.settings.cache.rglob("*.parquet"):
        damage(path)
    data = user.load_task(shop.path, shop.settings)
    assert shop.labels(data) == shop.true_labels()
    assert [table.path.read_bytes() for table in data.tables.values()] == tables


def test_tasks_share_a_database_until_a_file_changes(shop):
    first = shop.load().tables["orders"].path
    other = shop.path.with_name("other.yaml")
    other.write_text(shop.path.read_text().replace("30 days", "29 days"))
    assert user.load_task(other, shop.settings).tables["orders"].path == first
    shop.orders["cid"] = shop.orders.cid[::-1].to_numpy()
    assert shop.labels(shop.load()) == shop.true_labels()
