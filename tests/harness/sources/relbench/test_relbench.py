import dataclasses
import hashlib
import io
import json
import shutil
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml
from loopback import COMMIT, serve_files

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.loading import censored_task, load_task
from relbox.sources.relbench.facts import RELBENCH
from relbox.sources.suites import SUITES, TASKS, find_task

TASK = "rel-f1/driver-top3"
CIRCUITS = "rel-f1/driver-circuit-compete"


@pytest.fixture
def f1(shared):
    return shared / "data" / "relbench" / "rel-f1"


@pytest.fixture
def settings(tmp_path):
    return Settings(cache=tmp_path / "cache", relbench_cache=tmp_path / "relbench")


@pytest.fixture
def archives(f1, monkeypatch, request):
    """The shared rel-f1 as the two downloads, with their hashes in place of the published ones."""
    served, member_name = {}, getattr(request, "param", "{folder}/{file}")
    for part, facts in (("db", RELBENCH["rel-f1"]), ("tasks/driver-top3", RELBENCH["rel-f1"]["tasks"]["driver-top3"])):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for path in (f1 / part).iterdir():
                archive.write(path, member_name.format(folder=path.parent.name, file=path.name))
        served[f"/rel-f1/{part}.zip"] = content.getvalue()
        monkeypatch.setitem(facts, "digest", hashlib.sha256(content.getvalue()).hexdigest())
    return served


@pytest.fixture
def layout3(f1, tmp_path):
    folder = tmp_path / "three" / "rel-f1"
    tables = {}
    for path in (*f1.glob("db/*"), *f1.glob("tasks/driver-top3/*")):
        table, target = pq.read_table(path), folder / path.relative_to(f1)
        target.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table.replace_schema_metadata(), target, compression="gzip", row_group_size=1000)
        if path.parent.name == "db":
            keys = {"pkey": b"pkey_col", "time_col": b"time_col", "fkeys": b"fkey_col_to_pkey_table"}
            tables[path.stem] = {name: json.loads(table.schema.metadata[key]) for name, key in keys.items()}
    manifest = {"name": "rel-f1", "val_timestamp": "2005-01-01", "test_timestamp": "2010-01-01", "tables": tables}
    (folder / "manifest.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False))
    (folder / "tasks" / "driver-top3" / "manifest.yaml").write_text(
        "{name: driver-top3, kind: forecast, task_type: binary_classification, entity_table: drivers,"
        " entity_col: driverId, target_col: qualifying, time_col: date, timedelta: 30 days}"
    )
    return folder


def test_the_suite_has_the_papers_21_tasks(shared):
    rows = (shared / "data" / "published" / "paper-scores.csv").read_text().splitlines()[1:]
    assert sorted(SUITES["relbench-v1"]) == sorted({row.split(",")[1] for row in rows})


def test_the_list_of_tasks_agrees_with_their_definitions():
    defined = {
        f"{database}/{name}": task.get("task_type", "recommendation")
        for database, facts in RELBENCH.items()
        for name, task in (facts["tasks"] | facts.get("recommendation", {})).items()
    }
    assert {name: task.task_type for name, task in TASKS.items() if task.suite.startswith("relbench")} == defined


def test_labels_made_for_another_snapshot_are_read_alike_from_both_layouts(f1, layout3, settings):
    made = censored_task(find_task(CIRCUITS), dataclasses.replace(settings, relbench_cache=f1.parent)).splits
    assert (made.outer.labels["train"].rows, len(made.test)) == (2649, 27)

    folder = layout3 / "tasks" / "driver-circuit-compete"
    (labels,) = settings.cache.glob("labels/*/train.parquet")
    shutil.copytree(labels.parent, folder)
    (folder / "manifest.yaml").write_text(
        "{task_type: recommendation, src_entity_table: drivers, src_entity_col: driverId, dst_entity_table: circuits,"
        " dst_entity_col: circuitId, eval_k: 10, time_col: date, timedelta: 365 days}"
    )
    three = censored_task(find_task(CIRCUITS), dataclasses.replace(settings, relbench3=str(layout3.parent)))
    assert three.splits.fingerprints == made.fingerprints

    shutil.copytree(f1 / "db", settings.relbench_cache / "rel-f1" / "db")
    cached = shutil.copytree(folder, settings.relbench_cache / "rel-f1" / "tasks" / folder.name)
    pq.write_table(pq.read_table(cached / "test.parquet").slice(7), cached / "test.parquet")
    assert len(load_task(find_task(CIRCUITS), settings).test) == 20


@pytest.mark.parametrize(("platform", "caches"), [("linux", ".cache"), ("darwin", "Library/Caches")])
def test_the_default_cache_is_the_relbench_packages(monkeypatch, platform, caches):
    monkeypatch.setattr("sys.platform", platform)
    assert Settings.from_environment({}).relbench_cache == Path.home() / caches / "relbench"


@pytest.mark.parametrize("archives", ["{folder}/{file}", "{file}"], indirect=True)
def test_data_are_fetched_once_and_are_official_until_edited(archives, settings):
    with serve_files(archives) as (url, asked):
        settings = dataclasses.replace(settings, relbench_url=url)
        assert load_task(find_task(TASK), settings).data_state == "relbench-2.1.2"
        circuits = settings.relbench_cache / "rel-f1" / "db" / "circuits.parquet"
        pq.write_table(pq.read_table(circuits).slice(1), circuits)
        assert load_task(find_task(TASK), settings).data_state == "relbench-2.1.2-unofficial"
    assert sorted(asked) == sorted(archives)


def test_a_corrupt_download_is_refused_and_not_kept(archives, settings):
    with serve_files({path: body[:-1] for path, body in archives.items()}) as (url, _):
        with pytest.raises(RelboxError, match=r"rel-f1/db\.zip is corrupt"):
            load_task(find_task(TASK), dataclasses.replace(settings, relbench_url=url))
        assert not [path for path in settings.relbench_cache.rglob("*") if path.is_file() and path.stat().st_size]


def test_relbench_3_folder_is_another_state_with_the_same_fingerprints(f1, layout3, settings):
    old = censored_task(find_task(TASK), dataclasses.replace(settings, relbench_cache=f1.parent))
    new = censored_task(find_task(TASK), dataclasses.replace(settings, relbench3=str(layout3.parent)))
    assert (old.data_state, new.data_state) == ("relbench-2.1.2-unofficial", "relbench-3")
    assert old.splits.fingerprints == new.splits.fingerprints


def test_relbench_3_on_the_hub_is_pinned_to_the_first_files_commit(layout3, settings):
    root = "/datasets/stanford-star/relbench-v1/resolve"
    served = {f"{root}/{COMMIT}/{path.relative_to(layout3.parent)}": path.read_bytes() for path in layout3.rglob("*.*")}
    served[f"{root}/main/rel-f1/manifest.yaml"] = (layout3 / "manifest.yaml").read_bytes()
    with serve_files(served) as (url, _):
        data = load_task(find_task(TASK), dataclasses.replace(settings, relbench3="main", environ={"HF_ENDPOINT": url}))
    assert (data.data_state, len(data.test)) == (f"relbench-3@{COMMIT}", 726)
