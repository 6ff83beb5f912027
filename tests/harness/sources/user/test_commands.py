"""`relbox check` and `relbox init`."""

import _thread
import json
import sqlite3
import threading
from contextlib import closing

import pandas as pd
import pytest
import yaml

from relbox.cli import main
from relbox.sources.user.sql.engine import SqlEngine
from relbox.tasks.splits import make_splits


@pytest.fixture
def relbox(shop, monkeypatch, capsys):
    monkeypatch.setenv("RELBOX_CACHE_DIR", str(shop.settings.cache))
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())


def test_check_reports_the_sizes_that_a_run_gets(shop, relbox):
    shop.add_signups()
    shop.task |= {"timedelta": "14 days", "num_eval_timestamps": 3}
    shop.orders.loc[:4, "cid"] = 999
    splits = make_splits(shop.load(), shop.settings)
    status, output, _ = relbox("check", shop.path, "--json")
    summary = json.loads(output)
    assert summary["rows"] == {part: table.rows for part, table in splits.outer.labels.items()}
    left_out = f"{len(shop.load().val) - len(splits.val)} of {len(shop.load().val)} validation rows are left out while"
    assert any(finding.startswith(left_out) for finding in summary["findings"])
    assert summary["target_mean"]["test"] == pytest.approx(splits.test["y"].to_numpy().mean())
    assert summary["links"] == [{"table": "orders", "column": "cid", "parent": "customers", "null_keys": 5}]
    status, output, _ = relbox("check", shop.path)
    assert status == 0
    assert all(finding in output for finding in summary["findings"])
    assert "2023-09-15" in output


def test_check_refuses_in_one_line(shop, relbox):
    status, output, errors = relbox("check", shop.save().with_name("db.yaml"))
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert "Is this the database file?" in errors


def test_ctrl_c_during_a_query_ends_it_and_leaves_no_partial_entry(shop, relbox, monkeypatch):
    def run_interrupted(engine, sql):
        if "relbox:placed" in sql:
            threading.Timer(0.3, _thread.interrupt_main).start()
        run(engine, sql)

    run = SqlEngine.run
    monkeypatch.setattr(SqlEngine, "run", run_interrupted)
    shop.label("(SELECT max(hash(range)) % 2 FROM range(1_000_000_000_000))")
    assert relbox("check", shop.save()) == (130, "", "relbox: interrupted\n")
    assert not list(shop.settings.cache.rglob("*.partial"))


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
    assert yaml.safe_load(draft) == shop.db
    assert draft.count("# GUESS") == 5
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
