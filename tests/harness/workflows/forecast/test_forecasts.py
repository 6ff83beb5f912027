"""What a forecast is, what it says about itself, and the files that it writes."""

import json
import re
import stat

import numpy as np
import pandas as pd
import pytest
from toy_tasks import write_method

import relbox
from relbox.cli import main

LOCAL = {"runtime": "local", "cpus": 1}
MEDIAN = """
class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.value = np.median(train_table.numpy(task.target_col))

    def predict(self, task, db, table):
        return np.full(len(table), self.value)
"""


def predict(task, *options):
    return main(["predict", str(task), "--runtime", "local", *map(str, options)])


def test_a_number_is_its_expected_value_unless_the_task_asks_for_the_median(task):
    mean = relbox.predict(task, "constant-global", **LOCAL)
    task.write_text(task.read_text() + "metric: mae\n")
    median = relbox.predict(task, "constant-global", **LOCAL)
    assert [(each.attrs["metric"], each.attrs["statistic"]) for each in (mean, median)] == [
        ("rmse", "mean"),
        ("mae", "median"),
    ]
    assert mean.y_pred.sum() == pytest.approx(600 * 30 / 364, rel=0.05) and set(median.y_pred) == {1}
    orders = pd.read_parquet(task.with_name("orders.parquet"))
    assert mean.attrs["real_total"] == orders.time.between("2023-10-15", "2023-12-14").sum()
    assert mean.attrs["summary"].count("predicted,") == 1 and mean.attrs["summary"] in mean._repr_html_()
    assert type(mean.head()) is pd.DataFrame and "<table" in mean._repr_html_()


def test_a_method_that_knows_only_the_median_is_labelled_and_judged_so(task, tmp_path, capsys):
    assert predict(task, "--method", write_method(tmp_path / "toy", MEDIAN), "--out", tmp_path / "out.csv") == 0
    printed = capsys.readouterr().out
    assert "Held-out MAE" in printed and "toy can give only the median" in printed
    assert "toy did no better than constant-per-entity" in printed


@pytest.mark.parametrize("label", ["1e12 + COUNT(o.id)", "1e-12 * COUNT(o.id)"])
def test_labels_far_from_zero_or_very_small_can_be_read_on_screen(task, label):
    task.write_text(task.read_text().replace("COUNT(o.id)", label))
    frame = relbox.predict(task, "constant-per-entity", **LOCAL)
    text, facts = frame.attrs["summary"].replace(",", ""), frame.attrs
    shown = [float(each) for each in re.findall(r"(\S+) (?:predicted|real| constant-)", text)]
    assert shown == pytest.approx(
        [*facts["held_out"].values(), facts["predicted_total"], facts["real_total"]], rel=1e-3, abs=0
    )
    assert len(set(shown)) == 4 and frame.y_pred.nunique() > 10


def test_probabilities_are_calibrated_without_the_labels_that_they_forecast(task, tmp_path):
    churn, timid = task.with_name("churn.yaml"), MEDIAN.replace("np.median(train_table.numpy(task.target_col))", "0.99")
    method = write_method(tmp_path / "toy", timid)
    before = relbox.predict(churn, method, at="2023-10-15", **LOCAL)
    assert 0.3 < before.y_pred[0] < 0.8
    assert set(relbox.predict(churn, method, at="2023-10-15", raw=True, **LOCAL).y_pred) == {0.99}
    orders = pd.read_parquet(path := task.with_name("orders.parquet"))
    orders.loc[orders.time > "2023-10-15", "customer"] = "c000"
    orders.to_parquet(path)
    after = relbox.predict(churn, method, at="2023-10-15", **LOCAL)
    assert after.attrs["real_total"] > before.attrs["real_total"]
    np.testing.assert_array_equal(after.y_pred, before.y_pred)


def test_no_output_replaces_the_ids_or_the_predictor(task, tmp_path, capsys):
    ids, link = tmp_path / "ids.csv", tmp_path / "link.csv"
    ids.write_text("c001\n")
    link.symlink_to(ids)
    for options in (
        ["--ids-file", ids, "--out", ids],
        ["--ids-file", link, "--out", ids],
        ["--predictor", ids, "--out", link],
    ):
        assert predict(task, *options) == 1
        assert "is an input" in capsys.readouterr().err and ids.read_text() == "c001\n"


def test_what_is_made_from_a_private_file_or_replaces_one_is_private(task, tmp_path, capsys):
    out, saved, report = tmp_path / "out.csv", tmp_path / "saved.zip", tmp_path / "report.html"
    out.touch(0o600)
    assert predict(task, "--method", "constant-global", "--out", out, "--save", saved, "--json") == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 40
    assert [stat.S_IMODE(path.stat().st_mode) for path in (out, saved)] == [0o600, stat.S_IMODE(task.stat().st_mode)]
    task.with_name("orders.parquet").chmod(0o600)
    relbox.predict(task, predictor=saved, out=tmp_path / "new.parquet", report=report, **LOCAL)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new.parquet", report)} == {0o600}


def test_reasons_are_refused_early_from_a_method_without_them(task, capsys):
    with pytest.raises(relbox.RelboxError, match="constant-global gives no reasons"):
        relbox.predict(task, "constant-global", explain=True, **LOCAL)
    assert "test rmse" not in capsys.readouterr().err


def test_binary_ids_are_written_and_asked_for_in_hexadecimal(task, tmp_path):
    for name, column in ("customers", "id"), ("orders", "customer"):
        rows = pd.read_parquet(path := task.with_name(f"{name}.parquet"))
        rows.assign(**{column: [b"\xff" + each.encode() for each in rows[column]]}).to_parquet(path)
    relbox.predict(task, "constant-global", ids=["ff63303037"], out=tmp_path / "out.csv", **LOCAL)
    assert list(pd.read_csv(tmp_path / "out.csv").customer) == ["ff63303037"]


def test_a_system_that_answers_once_is_held_out_on_one_period(task, tmp_path):
    code = """
    class Toy(System):
        def run(self, task, inner_split, outer_split, *, seed, time_limit=None):
            assert outer_split.test.df[task.time_col].nunique() == 1
            return np.ones(len(outer_split.test))
    """
    frame = relbox.predict(task, write_method(tmp_path / "toy", code), **LOCAL)
    assert [period["start"][:10] for period in frame.attrs["periods"]] == ["2023-11-14"]
