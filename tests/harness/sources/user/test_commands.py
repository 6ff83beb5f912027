"""`relbox check`."""

import _thread
import json
import threading

import pytest

from relbox.sources.user.sql.engine import SqlEngine
from relbox.tasks.splits import make_splits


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
