"""Forecasts from a user's own database."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy_tasks import write_method, write_shop

import relbox

LOCAL = {"runtime": "local", "cpus": 1}
TUTORIAL = Path(__file__).resolve().parents[2] / "docs" / "tutorial.md"
COUNTER = """
class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.rates = train_table.df.groupby(task.entity_col)[task.target_col].sum()

    def predict(self, task, db, table):
        return table.df[task.entity_col].map(self.rates).fillna(-1)
"""


@pytest.fixture
def task(tmp_path):
    return write_shop(tmp_path / "shop").with_name("orders.yaml")


def edit(task, table, change):
    path = task.with_name(f"{table}.parquet")
    change(pd.read_parquet(path)).to_parquet(path, index=False)


@pytest.mark.parametrize("method", ["lightgbm", "relboost"])
def test_a_forecast_at_the_test_time_is_the_benchmarks(task, tmp_path, method):
    task.write_text(task.read_text() + "metric: mae\n")
    (record,) = relbox.bench(method, tasks=task, results=tmp_path, **LOCAL)
    expected = pd.read_parquet(tmp_path / record.run_id / "test.parquet").prediction
    frame = relbox.predict(task, method, at="2023-10-15", ids=["c007", "c002", "c007"], **LOCAL)
    assert list(frame.columns) == ["customer", "timestamp", "y_pred", "y_low", "y_high"]
    assert list(frame.customer) == ["c007", "c002", "c007"]
    assert expected.std() > 0
    np.testing.assert_array_equal(frame.y_pred, expected[[7, 2, 7]])
    assert frame.attrs["held_out"][method] == record.test_score
    assert frame.attrs["held_out"].keys() == {method, "constant-global", "constant-per-entity"}


def test_a_saved_predictor_follows_its_entities_in_newer_data(task, runtime, tmp_path):
    method, saved = write_method(tmp_path / "toy", COUNTER), tmp_path / "toy.relbox"
    whole = pd.read_parquet(task.with_name("orders.parquet"))
    edit(task, "orders", lambda orders: orders[orders.time < "2023-11-20"])
    before = relbox.predict(task, method, save=saved, runtime=runtime).set_index("customer")
    known = whole[(whole.time > "2023-01-04") & (whole.time <= "2023-11-14")]
    between_splits = (known.time > "2023-10-01") & (known.time <= "2023-10-15")
    assert before.y_pred.sum() == (~between_splits).sum()

    write_method(method, "raise ImportError('the folder has changed since')")
    edit(task, "orders", lambda _: whole)
    edit(task, "customers", lambda rows: pd.concat([rows.iloc[:1].assign(id="a-new-one"), rows.iloc[::-1]]))
    after = relbox.predict(task, predictor=saved).set_index("customer")
    assert after.timestamp.min() > before.timestamp.max()
    assert after.y_pred.to_dict() == {**before.y_pred.to_dict(), "a-new-one": -1}

    with pytest.raises(relbox.RelboxError, match="has learned from labels up to"):
        relbox.predict(task, predictor=saved, at="2023-10-15")
    edit(task, "customers", lambda rows: rows.drop(columns="score"))
    with pytest.raises(relbox.RelboxError, match="customers.score was a number, and is now missing"):
        relbox.predict(task, predictor=saved)


@pytest.mark.parametrize(("method", "name"), [("relboost", "churn.yaml"), ("dfs-lightgbm", "orders.yaml")])
def test_a_rolling_step_is_a_saved_predictor_on_the_database_cut_at_its_time(task, tmp_path, method, name):
    task, step, saved = task.with_name(name), pd.Timestamp("2023-11-14"), tmp_path / "saved.zip"
    task.write_text(
        task.read_text() + "history: rolling\nnum_eval_timestamps: 2\n" + "metric: rmse\n" * ("ord" in name)
    )
    # With a row at the very time of the step, the cut database shows that the first test window has closed.
    edit(task, "orders", lambda orders: pd.concat([orders, orders.iloc[:1].assign(id=-1, time=step)]))
    (record,) = relbox.bench(method, tasks=task, results=tmp_path, trials=1, **LOCAL)
    first, second = pd.read_parquet(tmp_path / record.run_id / "test.parquet").prediction.to_numpy().reshape(2, -1)
    fitted = relbox.predict(task, method, at="2023-10-15", save=saved, raw=True, trials=1, **LOCAL)
    edit(task, "orders", lambda orders: orders[orders.time <= step])
    reopened = relbox.predict(task, predictor=saved, raw=True, **LOCAL)
    assert set(reopened.timestamp) == {step} and (first != second).any()
    np.testing.assert_array_equal(fitted.y_pred, first)
    np.testing.assert_array_equal(reopened.y_pred, second)


def test_spend_forecasts_add_up_to_what_a_quarter_brings(shared):
    frame = relbox.predict(shared / "leaks" / "spend-total" / "task.yaml", **LOCAL)
    assert (frame.attrs["metric"], frame.attrs["statistic"]) == ("rmse", "mean")
    assert frame.y_pred.sum() == pytest.approx(27_000, rel=0.1)
    assert frame.attrs["predicted_total"] == pytest.approx(frame.attrs["real_total"], rel=0.1)


def test_data_that_end_before_the_test_window_still_give_a_held_out_score(task):
    edit(task, "orders", lambda orders: orders[orders.time < "2023-10-20"])
    frame = relbox.predict(task, "constant-per-entity", **LOCAL)
    assert (
        len(frame) == 40
        and 0 < frame.attrs["held_out"]["constant-per-entity"] < frame.attrs["held_out"]["constant-global"]
    )


def test_an_id_like_a_formula_stays_text_in_csv(task, tmp_path):
    ids = ["=1+1", "-7", "a\r=2"]
    edit(task, "customers", lambda rows: pd.concat([rows, rows.iloc[:3].assign(id=ids)]))
    relbox.predict(task, "constant-global", ids=ids, out=tmp_path / "out.csv", **LOCAL)
    assert list(pd.read_csv(tmp_path / "out.csv").customer) == ["'=1+1", "-7", "a\r=2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "shop/orders.parquet"}, "is an input"),
        ({"out": "a.csv", "save": "shop/../a.csv"}, "or another output"),
        ({"report": "shop/db.yaml"}, "must end in .html"),
        ({"out": "out.xlsx"}, "must end in .csv or .parquet"),
        ({"at": "01/02/2023"}, "is not a time"),
        ({"at": "9999-12-31"}, "is not a time from 1678 to 2261"),
        ({"at": "2261-12-31 23:00-05:00"}, "is not a time from 1678 to 2261"),
        ({"ids": ["c001", "nobody"]}, "'nobody'"),
        ({"predictor": "shop/db.yaml"}, "is not a saved predictor"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(task, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(relbox.RelboxError, match=message):
        relbox.predict(task, **options)


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shell, python = (
        "".join(re.findall(f"```{kind}\n(.*?)```", TUTORIAL.read_text(), re.S)) for kind in ("sh", "python")
    )
    result = subprocess.run(["sh", "-ec", shell], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "relboost beat every constant in 2 of 2 periods" in result.stdout
    assert "It beat both simple rules in 4 of 4 past periods" in Path("report.html").read_text()
    everyone, two = pd.read_csv("forecast.csv").set_index("tailnum"), pd.read_csv("two.csv").set_index("tailnum")
    assert len(everyone) > 1000 and len(two) == 2
    np.testing.assert_allclose(two.label_pred, everyone.label_pred[two.index])
    exec(python, {})
    assert everyone.label_reason_1["N14228"][:30] in capsys.readouterr().out
