import collections
import dataclasses
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from relbox.core import files
from relbox.core.settings import Settings
from relbox.sources.loading import censored_task, load_task
from relbox.sources.open import FOLDER
from relbox.sources.suites import SUITES, TASKS, BuiltInTask, find_task

FROZEN = Path(__file__).parents[3] / "fixtures" / "open-1.json"


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("open")
    return Settings(cache=folder / "cache", relbench_cache=folder / "relbench")


def test_the_suite_is_the_task_files_and_has_every_kind_of_task():
    paths = sorted(path for path in FOLDER.glob("*/*.yaml") if path.stem != "db")
    assert SUITES["open"] == [f"{path.parent.name}/{path.stem}" for path in paths]
    assert not [path for path in paths if "waive" in path.read_text(encoding="utf-8")]
    tasks = [TASKS[name] for name in SUITES["open"]]
    least = {"binary_classification": 10, "regression": 10, "multiclass_classification": 4, "recommendation": 5}
    assert collections.Counter(task.task_type for task in tasks) >= collections.Counter(least)
    assert len(tasks) >= 36 and sum(task.per_event for task in tasks) >= 6
    assert min(task.test_rows for task in tasks) >= 1000


@pytest.mark.parametrize("name", SUITES["open"])
def test_a_task_is_as_it_was_frozen_and_as_it_is_listed(settings, name):
    """If this fails, published scores no longer apply. Undo the change, or name a new data state."""
    data, folder = censored_task(find_task(name), settings), (FOLDER / name).parent
    assert (data.name, data.data_state) == (name, "open-1")
    assert files.value_digest(data.splits.fingerprints) == json.loads(FROZEN.read_text())[name]

    task, listed = data.splits.outer.task, TASKS[name]
    rows = sum(pq.read_metadata(path).num_rows for path in folder.glob("*.parquet"))
    assert listed == BuiltInTask("open", task.task_type, task.per_event, len(data.splits.test), rows, listed.licence)
    assert f"- Licence: {listed.licence};" in (folder / "README.md").read_text(encoding="utf-8")
    assert task.history == "rolling"


@pytest.mark.parametrize("name", SUITES["open"])
def test_the_guards_refuse_nothing_and_change_nothing(settings, name):
    guarded = load_task(find_task(str(FOLDER / f"{name}.yaml")), settings)
    assert dataclasses.replace(guarded, data_state="open-1", findings=()) == load_task(find_task(name), settings)
