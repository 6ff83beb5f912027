"""Backtests."""

import json

import numpy as np
import pandas as pd
import pytest
from toy_tasks import write_method

import relbox
from relbox.cli import main

LOCAL = {"runtime": "local", "cpus": 1}
LOOKOUT = """
class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.labels = len(train_table)

    def predict(self, task, db, table):
        assert db.table_dict["orders"].df.time.max() <= table.df[task.time_col].max()
        return np.full(len(table), self.labels)
"""


def counts(orders, start):
    start = pd.Timestamp(start)
    within = orders[(orders.time > start) & (orders.time <= start + pd.Timedelta(days=30))]
    return within.customer.value_counts().reindex([f"c{number:03}" for number in range(40)], fill_value=0).to_numpy()


def test_each_period_is_fitted_on_what_was_known_before_it(task, tmp_path):
    frame = relbox.backtest(task, write_method(tmp_path / "toy", LOOKOUT), periods=3, **LOCAL)
    starts = pd.to_datetime(["2023-09-01", "2023-10-15", "2023-11-14"])
    by_method = dict(list(frame.groupby("method")))
    assert list(frame.method.unique()) == ["toy", "constant-per-entity", "constant-global"]
    assert list(by_method["toy"].start) == list(starts)
    assert list(by_method["toy"].predicted_total / 40) == [8 * 40, 9 * 40, 10 * 40]
    orders = pd.read_parquet(task.with_name("orders.parquet"))
    labels = [
        counts(orders, start) for start in [*(starts[0] - pd.Timedelta(days=30 * n) for n in range(8, 0, -1)), *starts]
    ]
    expected = [np.sqrt(np.mean((labels[at] - np.mean(labels[:at], axis=0)) ** 2)) for at in (8, 9, 10)]
    assert list(by_method["constant-per-entity"].score) == pytest.approx(expected)
    assert list(by_method["toy"].real_total) == [labels[at].sum() for at in (8, 9, 10)]
    assert list(by_method["toy"].coverage.isna()) == [True, False, False]
    assert "toy beat every constant in 0 of 3 periods" in frame.attrs["summary"]
    assert "toy can give only the median" in frame.attrs["summary"]


def test_the_command_gives_as_many_periods_as_the_labels_allow(task, capsys):
    command = ["backtest", str(task.with_name("churn.yaml")), "--method", "constant-global", "--runtime", "local"]
    assert main([*command, "--at", "2023-05-10", "--periods", "9", "--json"]) == 0
    printed = capsys.readouterr()
    rows = [json.loads(line) for line in printed.out.splitlines()]
    assert "Only 2 of the 9 periods" in printed.err and len(rows) == 4
    assert [(row["start"][:10], row["score"]) for row in rows[:2]] == [("2023-03-05", 0.5), ("2023-04-04", 0.5)]
    assert main([*command, "--periods", "0"]) == 1 and "at least 1 period" in capsys.readouterr().err


def test_a_period_of_one_class_has_totals_and_no_score(task):
    orders = pd.read_parquet(path := task.with_name("orders.parquet"))
    orders[~orders.time.between("2023-11-14", "2023-12-14")].to_parquet(path)
    frame = relbox.backtest(task.with_name("churn.yaml"), "constant-global", periods=2, **LOCAL)[:2]
    assert list(frame.start.astype(str)) == ["2023-10-15", "2023-11-14"] and list(frame.rows) == [40, 40]
    assert list(frame.score.isna()) == [False, True] and frame.real_total[1] == 40
