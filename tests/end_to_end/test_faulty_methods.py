"""Whatever a method does wrong costs it one trial, and the user is told why."""

import json

import pytest
from toy_tasks import json_lines, relbox, write_method, write_shop

CAUSES = {
    "raises": "raised RuntimeError: no luck",
    "exits": "exited with status 3",
    "crashes": "crashed with signal 11",
    "hangs": "exceeded its time limit",
    "hoards": "memory cap of 300 MiB",
    "overwrites": "edited the files of its input",
    "nan": "returned NaN",
    "short": "returned 39 predictions for 40 rows",
    "range": "outside [0, 1]",
    "floods": "sent more than",
}
FAULTY = """
import signal, time
FAULTS = %r

class Toy(Model):
    search_space = Grid([{"fault": each} for fault in FAULTS for each in (None, fault)] + [{"fault": None}])
    profiles = {"quick": Profile(trials=99)}
    parallel_trials = %r
    touched = []

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.fault = self.config["fault"]
        self.value = train_table.df.groupby(task.entity_col)[task.target_col].mean() / (1 + len(self.touched))
        self.touched.append(1)
        train_table.df[task.target_col] = 0
        if self.fault == "raises":
            raise RuntimeError("no luck")
        if self.fault == "exits":
            os._exit(3)
        if self.fault == "crashes":
            os.kill(os.getpid(), signal.SIGSEGV)
        if self.fault == "hangs":
            time.sleep(600)
        if self.fault == "hoards":
            self.hoard = [(np.ones(5_000_000), time.sleep(0.01)) for _ in range(60)]
        if self.fault == "overwrites":
            path = train_table.source[0]
            path.chmod(0o644)
            path.write_bytes(b"gone")

    def predict(self, task, db, table):
        good = table.df[task.entity_col].map(self.value).to_numpy()
        bad = {"nan": good * np.nan, "short": good[1:], "range": good + 1, "floods": np.zeros(10**7)}
        return bad.get(self.fault, good)
"""
SIMPLE = """
import time

class Toy(Model):
    search_space = Grid([{"n": 0}, {"n": 1}])

    def prepare(self, task, split, folder):
        %s

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        %s

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("shop"))


def test_each_fault_costs_one_trial_and_is_named(task, runtime, tmp_path):
    # One runtime runs the trials side by side and the other in turn, which covers both at half the time.
    method = write_method(tmp_path / "toy", FAULTY % (list(CAUSES), runtime == "local"))
    limits = ["--trial-time-limit", "10s", "--memory", "300M"]
    result = relbox("bench", method, "--task", task, "--runtime", runtime, "--results", tmp_path, "--json", *limits)
    assert result.returncode == 0, result.stderr
    (line,) = json_lines(result)
    trials = json.loads((tmp_path / line["run_id"] / "run.json").read_text())["trials"]
    assert line["failed_trials"] == len(CAUSES)
    for trial in trials:
        if fault := trial["config"]["fault"]:
            assert CAUSES[fault] in trial["error"]
            assert f"trial {trial['index']} {trial['error']}" in result.stderr
        else:
            assert trial["val_metrics"] == trials[0]["val_metrics"] != {}
    assert "Traceback" in json.loads((tmp_path / line["run_id"] / "log.json").read_text())["trial 1"]


@pytest.mark.parametrize(
    ("prepare", "fit", "limit", "cause"),
    [
        ("pass", "assert val_table, 'no table'", "1h", "no table [model.py:14, in fit] (in the refit of trial 0)"),
        ("pass", "1 / 0", "1h", "has no trial left: the first raised ZeroDivisionError"),
        ("1 / 0", "pass", "1h", "ZeroDivisionError: division by zero [model.py:11, in prepare]"),
        ("time.sleep(600)", "pass", "8s", "exceeded the run's time limit of 8 s"),
    ],
    ids=["refit", "every trial", "prepare", "time limit"],
)
def test_a_failed_run_exits_1_and_the_others_are_kept(task, tmp_path, prepare, fit, limit, cause):
    method = write_method(tmp_path / "toy", SIMPLE % (prepare, fit))
    options = ["--runtime", "local", "--results", tmp_path / "results", "--time-limit", limit, "--json"]
    result = relbox("bench", method, "constant-global", "--task", task, *options)
    failed, kept = json_lines(result)
    assert (result.returncode, failed["status"], failed["fault"], failed["test_score"]) == (1, "failed", "method", None)
    assert cause in failed["error"] and cause in result.stderr
    assert (kept["status"], len(list(tmp_path.glob("results/*/run.json")))) == ("ok", 2)


def test_a_method_that_cannot_be_imported_is_refused_with_the_remedy(task, tmp_path):
    method = write_method(tmp_path / "toy", "import not_installed")
    result = relbox("bench", method, "--task", task, "--runtime", "local", "--results", tmp_path)
    assert result.returncode == 1
    assert "No module named 'not_installed'" in result.stderr and "relbox lock" in result.stderr
