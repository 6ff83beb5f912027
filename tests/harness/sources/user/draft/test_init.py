"""`relbox init`."""

import json
import os
import sqlite3
from contextlib import closing

import pandas as pd
import yaml


def remove_yaml(shop):
    for path in shop.save(), shop.folder / "db.yaml":
        path.unlink()


def test_init_drafts_files_that_pass_the_checks_and_replaces_none(shop, relbox):
    shop.orders["updated at"] = shop.orders.ts + pd.Timedelta(days=1)
    shop.orders["order"] = 1
    shop.orders["no: #1"] = ["x", *["1"] * 599]
    remove_yaml(shop)
    assert relbox("init", shop.folder)[0] == 0
    draft = (shop.folder / "db.yaml").read_text()
    shop.db["orders"]["types"] = {"no: #1": "text"}
    shop.db["orders"]["label_only"] = ["updated at"]
    assert yaml.safe_load(draft) == shop.db
    assert draft.count("# GUESS") == 6
    assert yaml.safe_load(shop.path.read_text())["history"] == "rolling"
    assert relbox("check", shop.path)[0] == 0
    status, _, errors = relbox("init", shop.folder)
    assert (status, (shop.folder / "db.yaml").read_text()) == (1, draft)
    assert "exists already" in errors


def test_init_finds_tables_in_numbered_files_and_databases(shop, relbox):
    for part in 0, 1:
        shop.orders[part::2].to_parquet(shop.folder / f"orders_2023-0{part}.parquet")
    with closing(sqlite3.connect(shop.folder / "crm.sqlite")) as connection:
        shop.customers.to_sql("customers", connection, index=False)
    relbox("init", shop.folder)
    tables = json.loads(relbox("check", shop.path, "--json")[1])["tables"]
    assert {table["name"]: table["rows"] for table in tables} == {"customers": 60, "orders": 600}


def test_init_leaves_what_it_cannot_tell_to_the_user(shop, relbox):
    assert "holds no CSV" in relbox("init", shop.folder)[2]
    shop.orders["ts"] = shop.orders.ts.map("{:01/%m/%Y}".format)
    remove_yaml(shop)
    assert "day and month" in relbox("init", shop.folder)[2]
    assert "TO SETTLE" in (shop.folder / "db.yaml").read_text()


def test_init_writes_paths_that_lead_from_another_folder(shop, relbox, tmp_path):
    shop.orders.rename(columns={"cid": "CustomerID"}).to_excel(shop.folder / "sales [1].xlsx", index=False)
    assert relbox("init", shop.folder / "sales [1].xlsx", "--out", tmp_path / "a" / "b")[0] == 0
    tables = json.loads(relbox("check", tmp_path / "a" / "b" / "task.yaml", "--json")[1])["tables"]
    assert {table["name"]: table["rows"] for table in tables} == {"sales [1]": 600, "customers": 60}


def test_init_drafts_northwind_from_its_declared_keys_and_keeps_no_password(shop, relbox, postgres, shared):
    url, password = postgres(shared / "data/northwind/northwind.sql"), os.environ["PGPASSWORD"]
    outputs = relbox("init", url.replace("@", f":{password}@"), "--out", shop.folder)
    draft = yaml.safe_load((shop.folder / "db.yaml").read_text())
    assert draft["employees"]["fkeys"] == {"reports_to": "employees"}
    assert draft["order_details"]["pkey"] == ["order_id", "product_id"]
    assert draft["orders"] == {
        "path": url,
        "pkey": "order_id",
        "time_col": "order_date",
        "fkeys": {"customer_id": "customers", "employee_id": "employees", "ship_via": "shippers"},
    }
    status, summary, _ = relbox("check", shop.path, "--json")
    assert status == 0
    assert {table["name"]: table["rows"] for table in json.loads(summary)["tables"]}["order_details"] == 2155
    assert password not in str([outputs, summary])
    assert not [f for f in shop.folder.parent.rglob("*") if f.is_file() and password.encode() in f.read_bytes()]
