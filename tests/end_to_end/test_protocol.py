"""What a method is handed in each phase, and what is cached, skipped and resumed."""

import json
import shutil
import uuid

import pyarrow.parquet as pq
import pytest
from toy_tasks import write_method, write_shop

import relbox
from relbox.core.machine import available_cpus

WITNESS = """
import time

class Toy(Model):
    search_space = Grid([{"sign": -1}, {"sign": 1}, {"sign": 1, "later": True}])
    refit = Refit.%s

    def prepare_database(self, db, folder):
        (folder / "made").write_text(f"{db.cutoff} {time.time()}")

    def prepare(self, task, split, folder):
        time.sleep(0.1)
        (folder / "parts").write_text(str(split.test is not None))

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.notes = {
            "rows": [len(train_table), val_table and len(val_table)],
            "latest": str(db.table_dict["orders"].df["time"].max()),
            "made": (db.prepared / "made").read_text(),
            "has test": (self.context.split.prepared / "parts").read_text(),
            "carry": self.carry,
        }
        self.carry = {"from": self.config["sign"]}
        self.rates = train_table.df.groupby(task.entity_col)[task.target_col].mean()

    def predict(self, task, db, table):
        self.notes["columns"] = list(table.df.columns)
        noise = np.random.random(len(table)) / 100
        return 0.5 + self.config["sign"] * np.tanh(table.df[task.entity_col].map(self.rates)) / 4 + noise
"""
SYSTEM = """
class Toy(System):
    def run(self, task, inner_split, outer_split, *, seed, time_limit=None):
        self.notes = {"cutoffs": [str(each.db.cutoff) for each in (inner_split, outer_split)], "limit": time_limit}
        return np.full(len(outer_split.test), outer_split.train.df[task.target_col].mean())
"""
THREADS = """
class Toy(Model):
    search_space = Grid([{"n": n} for n in range(5)])
    parallel_trials = True

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.notes = {"threads": self.context.threads}

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""


@pytest.fixture
def task(tmp_path):
    return write_shop(tmp_path / "shop")


@pytest.fixture
def bench(task, tmp_path):
    def run(code, results="results", tasks=task, **options):
        # Code that no earlier test run has had, so that nothing of it is in the cache.
        method = write_method(tmp_path / "toy", f"{code}\n# {mark}")
        return relbox.bench(method, tasks=tasks, runtime="local", results=tmp_path / results, **options)

    mark = uuid.uuid4()
    return run


@pytest.mark.parametrize(("regime", "final_rows"), [("UNION", [360, None]), ("TRAIN_ONLY", [320, 40])])
def test_trials_see_the_inner_split_and_refits_the_outer(bench, regime, final_rows):
    (record,) = bench(WITNESS % regime)
    trial, (selected, default) = record.trials[0].notes, record.final_fits
    assert (trial["rows"], trial["has test"], trial["carry"]) == ([320, 40], "False", None)
    assert trial["latest"] <= "2023-09-01" < selected.notes["latest"] <= "2023-10-15"
    assert (selected.notes["rows"], selected.notes["has test"]) == (final_rows, "True")
    assert trial["columns"] == selected.notes["columns"] == ["timestamp", "customer"]
    assert (selected.notes["carry"], default.notes["carry"]) == ({"from": 1}, {"from": -1})
    assert record.trials[1].val_metrics == record.trials[2].val_metrics
    assert (record.selected_trial, record.default_test_score < 0.5 < record.test_score) == (1, True)


@pytest.mark.skipif(available_cpus() < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("small_rows", "memory_bytes", "threads"),
    [(1000, 300 << 20, [1, 1, 1, 1, 1]), (10, 8 << 30, [2, 1, 1, 1, 1]), (10, 300 << 20, [2, 2, 2, 2, 2])],
    ids=["small", "large", "large, and short of memory"],
)
def test_trials_run_side_by_side_where_memory_allows(bench, monkeypatch, small_rows, memory_bytes, threads):
    monkeypatch.setattr("relbox.protocol.scheduling.SMALL_ROWS", small_rows)
    (record,) = bench(THREADS, cpus=2, memory_bytes=memory_bytes)
    assert [trial.notes["threads"] for trial in record.trials] == threads


def test_a_system_gets_both_splits_and_has_no_trials(bench):
    (record,) = bench(SYSTEM, time_limit=100)
    assert record.final_fits[0].notes["cutoffs"] == ["2023-09-01 00:00:00", "2023-10-15 00:00:00"]
    assert 0 < record.final_fits[0].notes["limit"] < 100
    assert (record.kind, record.trials, record.val_score, record.test_score) == ("system", [], None, 0.5)


def test_seeds_repeat_and_preprocessing_is_shared_but_charged(bench, task):
    first, other_seed = bench(WITNESS % "UNION", seeds=[0, 1], trials=0)
    again, other_task = bench(WITNESS % "UNION", "again", [task, task.with_name("orders.yaml")], trials=0)
    fingerprints = [record.final_fits[0].predictions_fingerprint for record in (first, again, other_seed)]
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]
    assert first.run_id == again.run_id != other_seed.run_id
    assert first.seconds.prepare == again.seconds.prepare > 0.2
    assert first.trials[0].notes["made"] == other_task.trials[0].notes["made"]


def test_a_finished_run_is_skipped_unless_its_code_data_or_record_changed(bench, task, tmp_path):
    (first,) = bench(SYSTEM)
    assert bench(SYSTEM) == [first]
    path = tmp_path / "results" / first.run_id / "run.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "test_score": 0.9}))
    (repaired,) = bench(SYSTEM)
    assert (repaired.run_id, repaired.test_score, repaired.created > first.created) == (first.run_id, 0.5, True)
    assert bench(SYSTEM + "# edited")[0].run_id != first.run_id
    customers = pq.read_table(task.with_name("customers.parquet"))
    pq.write_table(customers.set_column(2, "score", [[0.0] * len(customers)]), task.with_name("customers.parquet"))
    assert bench(SYSTEM)[0].run_id != first.run_id


def test_a_record_holds_json_and_parquet_without_labels_or_local_paths(bench, tmp_path):
    (record,) = bench(WITNESS.replace("self.carry = {", "print(__file__, os.getcwd()); self.carry = {") % "UNION")
    folder = shutil.move(tmp_path / "results" / record.run_id, tmp_path / "moved")
    assert sorted(path.name for path in folder.iterdir()) == [
        "checksum.json",
        "log.json",
        "run.json",
        "test.parquet",
        "val.parquet",
    ]
    assert pq.read_schema(folder / "test.parquet").names == ["time", "entity", "prediction", "default_prediction"]
    text = (folder / "run.json").read_text() + (folder / "log.json").read_text()
    assert "<cache>/code/" in text and str(tmp_path.home()) not in text and str(tmp_path) not in text
