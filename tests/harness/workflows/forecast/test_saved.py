"""A saved predictor answers only the question that it was fitted for, and may stay open."""

import json
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from toy_tasks import write_method, write_shop

import relbox

LOCAL = {"runtime": "local", "cpus": 1}
OWN_MEAN = """
class Toy(Model):
    regression_metrics = ("rmse",)

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.means = train_table.df.groupby(task.entity_col)[task.target_col].mean()

    def predict(self, task, db, table):
        self.notes = {"sees": os.path.exists(%r)}
        return table.df[task.entity_col].map(self.means)

    def explain(self, task, db, table):
        means = self.predict(task, db, table)
        return [Explanation(0, [Reason("past", f"{mean:.3f} so far", mean)], 0.5) for mean in means]
"""


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A predictor's file and its forecast. Its method notes whether it can see the folder of both."""
    folder = tmp_path_factory.mktemp("fitted")
    task = write_shop(folder / "shop").with_name("orders.yaml")
    add_derived(task, "amount * 2")
    method = write_method(folder / "toy", OWN_MEAN % str(task))
    return folder / "saved.zip", relbox.predict(task, method, save=folder / "saved.zip", explain=True, **LOCAL)


def add_derived(task, sql):
    task.with_name("db.yaml").write_text(
        "customers: {pkey: id}\n"
        f"orders: {{pkey: id, time_col: time, fkeys: {{customer: customers}}, derived: {{double: {sql}}}}}\n"
    )


@pytest.fixture
def task(task):
    add_derived(task, "amount * 2")
    return task


def test_the_file_does_not_choose_its_runtime(task, fitted, sandbox, tmp_path):
    saved, frame = fitted
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "local.zip", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | {"runtime": "local"}) if name == "predictor.json" else content
            )
    reopened = relbox.predict(task, predictor=tmp_path / "local.zip")
    assert (frame.attrs["notes"], reopened.attrs["notes"]) == ({"sees": True}, {"sees": False})


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("orders.yaml", "COUNT(o.id)", "COUNT(DISTINCT o.amount)", "the task's query has changed"),
        ("orders.yaml", "query:", "metric: mae\nquery:", "metric was rmse, and is now mae"),
        ("orders.yaml", "30 days", "20 days", "over 30 days"),
        ("db.yaml", "amount * 2", "amount * 3", "the definition of orders.double has changed"),
    ],
)
def test_a_changed_question_is_refused(task, fitted, file, old, new, message):
    task.with_name(file).write_text(task.with_name(file).read_text().replace(old, new))
    with pytest.raises(relbox.RelboxError, match=message):
        relbox.predict(task, predictor=fitted[0], **LOCAL)


def test_comments_and_spacing_do_not_change_a_query(task, fitted):
    task.write_text(task.read_text().replace("SELECT", "select -- one row for each customer\n    "))
    pd.testing.assert_frame_equal(relbox.predict(task, predictor=fitted[0], explain=True, **LOCAL), fitted[1])


def test_an_open_predictor_answers_as_the_whole_forecast_does_until_it_is_closed(task, fitted):
    saved, whole = fitted
    ids = ["c031", "c002", "c031"]
    with relbox.open_predictor(task, saved, **LOCAL) as predictor:
        expected = whole.set_index("customer").loc[ids].reset_index()
        pd.testing.assert_frame_equal(predictor.predict(ids, explain=True), expected)
        assert list(expected.y_reason_1) == [f"{value:.3f} so far" for value in expected.y_pred]
        for wrong, message in (["nobody"], "'nobody'"), ([], "is empty"), ("c002", "must be a list"):
            with pytest.raises(relbox.RelboxError, match=message):
                predictor.predict(wrong)
        with ThreadPoolExecutor(4) as pool:
            singly = pd.concat(pool.map(lambda each: predictor.predict([each]), whole.customer), ignore_index=True)
        pd.testing.assert_frame_equal(singly, predictor.predict())
        assert list(singly.y_high) == list(whole.y_high)
    with pytest.raises(relbox.RelboxError, match="is closed"):
        predictor.predict(ids)


def test_a_program_that_leaves_a_predictor_open_ends_quietly(task, fitted):
    code = "import relbox, sys; p = relbox.open_predictor(*sys.argv[1:], runtime='local'); print(len(p.predict()))"
    ended = subprocess.run([sys.executable, "-c", code, task, fitted[0]], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout) == (0, "40\n") and "Traceback" not in ended.stderr
