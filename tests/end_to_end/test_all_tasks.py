"""Every RelBench task runs: rel-f1 as published, and the six large databases as small generated stand-ins."""

import runpy
import shutil
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import relbox
from relbox.core.settings import Settings
from relbox.packaging.environments import environment
from relbox.packaging.manifest import require_folder
from relbox.sources.suites import SUITES

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "large_database.py"))


def test_all_21_tasks_run(shared, tmp_path, monkeypatch):
    for database in GENERATOR["SHAPES"]:
        GENERATOR["generate"](database, tmp_path / "relbench", rows=1000)
    shutil.copytree(shared / "data" / "relbench" / "rel-f1", tmp_path / "relbench" / "rel-f1")
    monkeypatch.setenv("RELBENCH_CACHE_DIR", str(tmp_path / "relbench"))
    methods = ["constant-per-entity", "lightgbm"]
    usual = Settings.from_environment()
    for method in methods:
        environment(require_folder(method).lock("cpu"), usual)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "environments").symlink_to(usual.cache / "environments")
    monkeypatch.setenv("RELBOX_CACHE_DIR", str(tmp_path / "cache"))

    records = relbox.bench(
        methods, suite="relbench-v1", results=tmp_path / "results", runtime="local", trials=0, cpus=1
    )

    assert len(records) == 42
    assert [(record.method, record.task, record.status, record.error) for record in records] == [
        (method, task, "ok", None) for method in methods for task in SUITES["relbench-v1"]
    ]
    generated = {record.data_state for record in records if not record.task.startswith("rel-f1/")}
    assert generated == {"relbench-2.1.2-unofficial"}


def test_generated_keys_are_skewed_nullable_and_sometimes_point_forward(tmp_path):
    GENERATOR["generate"]("rel-stack", tmp_path, rows=20_000)
    votes, posts = (pq.read_table(tmp_path / "rel-stack" / "db" / f"{name}.parquet") for name in ("votes", "posts"))

    forward = pc.greater(posts["CreationDate"].take(votes["PostId"]), votes["CreationDate"])
    counts = pc.value_counts(votes["PostId"].drop_null()).field("counts").to_numpy()
    assert 0 < pc.sum(forward).as_py() < 0.05 * len(votes)
    assert counts.max() > 20 * counts.mean()
    assert votes["PostId"].null_count


def test_the_seed_decides_the_files_and_no_database_is_overwritten(tmp_path):
    def reviews(folder, seed):
        GENERATOR["generate"]("rel-amazon", tmp_path / folder, rows=500, seed=seed)
        return (tmp_path / folder / "rel-amazon" / "db" / "review.parquet").read_bytes()

    assert reviews("first", 1) == reviews("second", 1) != reviews("third", 2)
    with pytest.raises(FileExistsError):
        reviews("first", 2)
