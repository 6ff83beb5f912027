"""The walk through the test period, with real servers: what methods see, and what is caught."""

import contextlib
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from toy_tasks import write_method
from toy_timelines import shop, split_up

from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.method import ready_method, ready_program
from relbox.protocol.procedure import run_protocol
from relbox.protocol.runner import open_runner
from relbox.records.journal import Journal
from relbox.runtimes.local import LocalRuntime

V1_PREDICTOR = Path(__file__).resolve().parents[2] / "fixtures" / "v1" / "predictor.zip"

# Written as release 0.1.0 documents it: everything is computed in the two prepare stages.
PREPARING = """
class Toy(Model):
    def prepare_database(self, db, folder):
        (folder / "orders").write_text(str(len(db.table_dict["orders"])))

    def prepare(self, task, split, folder):
        orders = int((split.db.prepared / "orders").read_text())
        for part in ("val", "test"):
            if rows := getattr(split, part):
                np.save(folder / part, (orders + len(split.val) / 1e3 + rows.numpy("entity") / 1e6) / 1e4)

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        pass

    def predict(self, task, db, table):
        return np.load(self.context.split.prepared / f"{table.parts[0]}.npy")
"""
SPY = """
class Toy(Model):
    search_space = Grid([{"good": False}, {"good": True}])
    parallel_trials = %s

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.notes = {"latest": []}
        self.look(task)

    def look(self, task):
        import pyarrow.parquet as pq
        if test := self.context.split.test:
            stored = [path for path in self.context.split.train.source[0].parent.iterdir() if path.is_file()]
            tables = [test.arrow, *(pq.read_table(path) for path in stored)]
            times = [rows["time"].to_numpy().max() for rows in tables if "time" in rows.column_names]
            self.notes["latest"].append(int(max(times)))

    def predict(self, task, db, table):
        self.look(task)
        known = self.context.split.val.numpy("y")
        return np.resize(known, len(table)) * self.config["good"]
"""
ONCE = """
class Toy(System):
    def run(self, task, inner_split, outer_split, *, seed, time_limit=None):
        users = outer_split.db.table_dict["users"].numpy("age")
        return users[outer_split.test.numpy("entity")]
"""
EVENTS = """
class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.answers = {}
        %s

    def predict(self, task, db, table):
        orders, events = db.table_dict["orders"], table.numpy("entity")
        size, later = orders.numpy("size")[events], (len(orders) - 1 - events).clip(max=1000) / 1000
        return [self.answers.setdefault(event, each) for event, each in zip(events, %s)]
"""


@pytest.fixture
def run(tmp_path):
    def run(code, history, *, protocol=2, **drawing):
        splits, options = split_up(shop(tmp_path / f"data-{history}", history, **drawing)), Options(runtime="local")
        folder = write_method(tmp_path / "toy", code)
        with contextlib.closing(LocalRuntime(Settings.from_environment())) as runtime:
            if protocol == 1:
                zipfile.ZipFile(V1_PREDICTOR).extractall(tmp_path / "old")
                shutil.copy(folder / "model.py", tmp_path / "old" / "code")
                (tmp_path / "old" / "code" / "entry.json").write_text('{"name": "toy", "entry": "model:Toy"}')
                method = ready_program(runtime.adopt("toy", tmp_path / "old" / "code"), runtime, options)
            else:
                method = ready_method(str(folder), runtime, options)
            assert method.description.protocol_version == protocol
            with open_runner(method, runtime, options, title="toy") as runner:
                return splits, run_protocol(runner, splits, Journal(tmp_path / "journal"))

    return run


@pytest.mark.parametrize(("history", "protocol"), [("frozen", 2), ("rolling", 2), ("rolling", 1)])
def test_a_method_that_prepares_its_anchors_is_stepped_unchanged(run, history, protocol):
    splits, result = run(PREPARING, history, protocol=protocol)
    assert (result.error, result.sealed, result.steps) == (None, True, 6)
    step = np.repeat(np.arange(6), np.diff(splits.timeline.bounds))
    orders, labels = splits.outer.tables["orders"].rows, splits.outer.labels["val"].rows
    if history == "rolling":
        orders = orders + np.array(splits.growth.tables["orders"].bounds)[step + 1]
        labels = labels + splits.timeline.bounds[step]
    expected = (orders + labels / 1e3 + splits.test["entity"].to_numpy() / 1e6) / 1e4
    np.testing.assert_allclose(result.test_predictions, expected, rtol=1e-13)


@pytest.mark.parametrize("side_by_side", [False, True])
def test_neither_final_fit_finds_anything_later_than_its_step_in_its_server(run, monkeypatch, side_by_side):
    monkeypatch.setattr("relbox.protocol.client._INLINE_BYTES", 0)
    splits, result = run(SPY % side_by_side, "rolling")
    assert list(result.finals) == [1, 0]
    for fit in result.finals.values():
        assert fit.notes["latest"] == [splits.timeline.starts[0], *splits.timeline.starts]


@pytest.mark.parametrize("history", ["frozen", "rolling"])
def test_a_system_that_answers_once_is_scored_and_marked_unsealed(run, history):
    splits, result = run(ONCE, history)
    assert (result.error, result.sealed, result.steps) == (None, False, 1)
    assert len(result.test_predictions) == len(splits.test)


def test_a_protocol_1_model_that_cannot_be_saved_is_marked_unsealed(run):
    _, result = run(PREPARING.replace("pass", "self.unsaved = lambda: 0"), "frozen", protocol=1)
    assert (result.error, result.sealed) == (None, False)


@pytest.mark.parametrize("fitting", ["pass", "self.unsaved = lambda: 0"])
def test_the_audit_passes_an_honest_method(run, fitting):
    splits, result = run(EVENTS % (fitting, "size"), "events")
    assert (result.error, result.sealed, len(result.test_predictions)) == (None, True, len(splits.test))


def test_the_audit_fails_a_method_that_counts_later_events_and_remembers_its_answers(run):
    _, result = run(EVENTS % ("pass", "later"), "events")
    assert "saw the future" in str(result.error) and not result.finals


def test_carry_reaches_the_refit_unaltered_and_a_failed_default_keeps_the_tuned_score(run):
    carry = {"path": f"{Path.home()}/x", "text": "a\x1b\rb"}
    fitting = f"""
        if val_table is None:
            assert self.carry == {carry!r} and self.config["good"], "no default"
        self.carry = {carry!r}
        self.look(task)"""
    _, result = run((SPY % False).replace("\n        self.look(task)", fitting, 1), "frozen")
    assert (result.error, list(result.finals)) == (None, [1])
    assert "no default" in result.finals[1].notes["default_refit_error"]
