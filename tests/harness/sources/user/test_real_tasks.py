"""Real databases against RelArena's figures, the demo, and the RelBench examples."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from relbox.cli import main
from relbox.core.settings import Settings
from relbox.sources import user
from relbox.sources.loading import load_task
from relbox.sources.relbench.facts import RELBENCH
from relbox.sources.suites import SUITES, find_task
from relbox.sources.user.spec.database import read_database
from relbox.sources.user.summary import summarize

EXAMPLES = Path(__file__).parents[4] / "examples" / "relbench"


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return Settings(cache=tmp_path_factory.mktemp("cache"), relbench_cache=tmp_path_factory.mktemp("relbench"))


@pytest.mark.parametrize("database", ["nycflights13", "stack-quantum", "stack-travel"])
def test_honest_tasks_pass_with_relarenas_labels(shared, settings, database):
    folder = shared / "data" / database
    for task, expected in json.loads((folder / "expected.json").read_text())["tasks"].items():
        data = user.load_task(folder / f"{task}.yaml", settings)
        summary = summarize(data)
        assert summary["rows"] == expected["rows"]
        assert summary["target_mean"] == pytest.approx(expected["target_mean"], abs=1e-6)
        assert not [finding for finding in data.findings if "suspect" in finding or "withheld" in finding]


def test_stack_exchanges_dump_time_columns_are_withheld(shared, settings, tmp_path):
    source = shared / "data" / "stack-travel"
    (tmp_path / "user-return.yaml").write_text((source / "user-return.yaml").read_text())
    lines = (source / "db.yaml").read_text().splitlines()
    (tmp_path / "db.yaml").write_text("\n".join(line for line in lines if "columns" not in line))
    for path in source.glob("*.parquet"):
        (tmp_path / path.name).symlink_to(path)
    data = user.load_task(tmp_path / "user-return.yaml", settings)
    assert {"LastAccessDate", "Reputation", "UpVotes", "Views"} <= set(data.tables["users"].withheld)
    assert {"AnswerCount", "CommentCount"} <= set(data.tables["posts"].withheld)
    assert not {"Title", "PostTypeId"} & set(data.tables["posts"].withheld)


def test_the_demo_is_the_shared_copy_of_nycflights13(shared, settings):
    demo = user.demo_task("plane-delay", settings)
    copy = user.load_task(shared / "data" / "nycflights13" / "plane-delay.yaml", settings)
    assert (demo.name, demo.data_state) == ("nycflights13/plane-delay", "nycflights13-0.0.3")
    assert (demo.train, demo.val, demo.test) == (copy.train, copy.val, copy.test)
    for name, table in copy.tables.items():
        # The copy was made with a parser that is off in the last bit of some floats.
        pd.testing.assert_frame_equal(pd.read_parquet(demo.tables[name].path), pd.read_parquet(table.path), rtol=1e-14)


def test_init_writes_the_demo_and_replaces_nothing(tmp_path):
    assert main(["init", str(tmp_path / "demo"), "--demo"]) == 0
    assert pq.read_metadata(tmp_path / "demo" / "flights.parquet").num_rows == 336_776
    assert {"db", *user.DEMO_TASKS} == {path.stem for path in (tmp_path / "demo").glob("*.yaml")}
    assert main(["init", str(tmp_path / "demo"), "--demo"]) == 1


def test_the_rel_f1_examples_give_relbenchs_labels(shared, settings, tmp_path):
    folder = shutil.copytree(EXAMPLES / "rel-f1", tmp_path / "rel-f1", ignore=shutil.ignore_patterns("db"))
    (folder / "db").symlink_to(shared / "data" / "relbench" / "rel-f1" / "db")
    for task in SUITES["rel-f1"]:
        ours = user.load_task(tmp_path / f"{task}.yaml", settings)
        official = load_task(
            find_task(task), Settings(cache=settings.cache, relbench_cache=shared / "data" / "relbench")
        )
        assert ours.task == official.task
        for part in "train", "val", "test":
            columns = getattr(ours, part).column_names
            expected = getattr(official, part).select(columns).sort_by([(name, "ascending") for name in columns])
            assert getattr(ours, part).to_pydict() == expected.to_pydict()


VALUES = {
    "price": [1.5, 20.0, None],
    "IsClick": [0.0, 1.0, None],
    "status": ["yes", "maybe", "invited", "invited", "invited", "no"],
    "PostTypeId": [1, 2],
    "VoteTypeId": [2, 3],
    "outcome_type": ["Primary", "Secondary"],
    "p_value": [0.01, 0.05, 0.5, 0.7, 2.0, None],
    "p_value_modifier": ["<", ">", None],
    "event_type": ["serious", "deaths", "other"],
    "subjects_affected": [0.0, 3.0, None],
}
FEATURES = {
    **{"product": "price", "transactions": "price", "SearchStream": "IsClick", "event_attendees": "status"},
    **{"posts": "PostTypeId", "votes": "VoteTypeId", "outcomes": "outcome_type"},
    **{"outcome_analyses": "p_value p_value_modifier", "reported_event_totals": "event_type subjects_affected"},
}


DATED_WITH_PARENT = {
    "SearchStream": ("SearchID", 0),
    "outcomes": ("nct_id", 1),
    "outcome_analyses": ("outcome_id", 0),
    "facilities_studies": ("nct_id", 0),
}


def make_up_tables(folder, cutoff, window):
    """Random rows with the keys of the folder's database file and the columns that its tasks read."""
    random, tables = np.random.default_rng(0), read_database(folder / "db.yaml").tables
    parents = {parent for table in tables.values() for parent in table.fkeys.values()}
    sizes = {
        name: 1500 if name not in parents else 1000 if name in ("SearchInfo", "studies", "outcomes") else 100
        for name in tables
    }
    (folder / "db").mkdir()
    for name, table in tables.items():
        rows = pd.DataFrame({key: range(sizes[name]) for key in table.key}, index=range(sizes[name]))
        if table.time_col:
            rows[table.time_col] = (cutoff + window * pd.Series(np.sort(random.uniform(-5, 3, len(rows))))).dt.floor(
                "s"
            )
        for column, parent in table.fkeys.items():
            rows[column] = pd.Series(random.integers(0, sizes[parent], len(rows)), dtype="Int64").mask(
                random.random(len(rows)) < 0.03
            )
        if name in DATED_WITH_PARENT:
            column, delay = DATED_WITH_PARENT[name]
            parent = tables[table.fkeys[column]]
            dates = rows[column].map(pd.read_parquet(folder / parent.path)[parent.time_col]) + window * delay
            rows[table.time_col] = dates.fillna(rows[table.time_col])
        if name == "outcome_analyses":
            rows["nct_id"] = rows.outcome_id.map(pd.read_parquet(folder / "db" / "outcomes.parquet").nct_id)
        for column in FEATURES.get(name, "").split():
            rows[column] = [VALUES[column][index] for index in random.integers(0, len(VALUES[column]), len(rows))]
        rows.to_parquet(folder / table.path)


@pytest.mark.parametrize("database", sorted(set(RELBENCH) - {"rel-f1"}))
def test_the_unverified_examples_run_on_made_up_tables(settings, tmp_path, database):
    facts = RELBENCH[database]
    folder = shutil.copytree(EXAMPLES / database, tmp_path / database, ignore=shutil.ignore_patterns("db"))
    make_up_tables(folder, facts["val_cutoff"], facts["test_cutoff"] - facts["val_cutoff"])
    for name, task in facts["tasks"].items():
        data = user.load_task(folder / f"{name}.yaml", settings)
        assert (data.val_cutoff, data.test_cutoff) == (facts["val_cutoff"], facts["test_cutoff"])
        assert [getattr(data.task, key) for key in ("task_type", "entity_table", "entity_col", "target_col")] == [
            task[key] for key in ("task_type", "entity_table", "entity_col", "target_col")
        ]
        assert "Unverified" in (folder / f"{name}.yaml").read_text()
