"""What each step of the test period sends, and that nothing later can change it."""

import dataclasses
import itertools
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_timelines import TEST_DAY, WINDOW_DAYS, at, day_of, shop, split_up

from relbox.protocol.client import split_message
from relbox.tasks.steps import later_steps, split_after
from relbox.tasks.table_file import parquet_bytes
from relbox_sdk import TaskType


def bytes_sent(splits, steps):
    """Everything that the servers get before the answer to the last of so many steps."""
    sent = []
    for split in (splits.inner, splits.first):
        sent.append(split_message(1, split).SerializeToString())
        sent += [Path(file.path).read_bytes() for file in (*split.tables.values(), *split.labels.values())]
    for step in itertools.islice(later_steps(splits), steps - 1):
        files = [*step.tables.values(), *step.late_links.values(), step.labels, step.anchors]
        sent += [step.cutoff, *step.tables, *step.late_links, *(rows and parquet_bytes(rows) for rows in files)]
    return sent


@pytest.mark.parametrize("history", ["frozen", "rolling", "events"])
@settings(max_examples=6)
@given(seed=st.integers(0, 10_000), day=st.integers(TEST_DAY + 1, TEST_DAY + 14))
def test_nothing_after_a_step_changes_the_bytes_sent_up_to_its_answer(history, seed, day):
    with tempfile.TemporaryDirectory() as folder:
        worlds = [shop(Path(folder, str(future)), history, seed=seed, future=future, after=day) for future in (1, 2)]
        first, second = map(split_up, worlds)
        steps = min(np.searchsorted(each.timeline.ends, at(day).astype(np.int64), "right") for each in (first, second))
        if history == "events":  # The day's end may lie inside a stretch, whose later events are its own to see.
            steps = max(steps - 1, 1)
        assert bytes_sent(first, steps) == bytes_sent(second, steps)
        assert bytes_sent(first, steps + 3) != bytes_sent(second, steps + 3)


def read(split, name):
    rows = pq.read_table((split.tables | split.labels)[name].path)
    return rows.sort_by([(column, "ascending") for column in rows.column_names])


def test_rolling_steps_add_up_to_the_database_cut_at_their_time(tmp_path):
    data = shop(tmp_path / "data", "rolling")
    splits = split_up(data)
    steps = list(later_steps(splits))
    assert len(steps) == 5 and {"orders", "tags"} <= {name for step in steps for name in step.late_links}
    for count, step in enumerate(steps, 1):
        (folder := tmp_path / str(count)).mkdir()
        stepped = split_after(splits.first, steps[:count], folder)
        is_closed = data.test["time"].to_numpy() < np.datetime64(step.cutoff)
        val, test = pa.concat_tables([data.val, data.test.filter(is_closed)]), data.test.filter(~is_closed)
        cut = split_up(dataclasses.replace(data, val=val, test=test)).first
        assert stepped.cutoff == cut.cutoff
        for name in (*cut.tables, *cut.labels):
            assert read(stepped, name) == read(cut, name), name


def test_rolling_scores_new_entities_and_frozen_leaves_them_out(tmp_path):
    frozen, rolling = (split_up(shop(tmp_path / history, history)) for history in ("frozen", "rolling"))
    known = frozen.outer.tables["users"].rows
    assert frozen.test["entity"].to_numpy().max() < known <= rolling.test["entity"].to_numpy().max()
    assert all(not step.tables and step.labels is None for step in later_steps(frozen))
    assert rolling.inner.cutoff == rolling.val["time"][-1].as_py() > frozen.inner.cutoff


def test_a_stretch_brings_its_events_with_their_lines_and_no_later_outcome_or_open_label(tmp_path):
    splits = split_up(shop(tmp_path / "data", "events"))
    steps = list(later_steps(splits))
    assert sum(len(step.anchors) for step in steps) + splits.first.labels["test"].rows == len(splits.test)
    assert max(len(step.anchors) for step in steps) > 5
    for step in steps:
        events, start = step.anchors["entity"].to_pylist(), step.anchors["time"][0].as_py()
        assert step.tables["orders"]["id"].to_pylist() == events
        assert step.tables["lines"]["order"].to_pylist() == np.repeat(events, 2).tolist()
        assert all(time <= start for time in step.tables.get("outcomes", {"time": pa.array([])})["time"].to_pylist())
        assert step.labels is None or day_of(step.labels["time"][-1].as_py()) + WINDOW_DAYS <= day_of(start) + 1e-9


def test_items_that_do_not_exist_are_dropped_and_then_empty_lists(tmp_path):
    data = shop(tmp_path / "data", "frozen")
    task = dataclasses.replace(data.task, task_type=TaskType.RECOMMENDATION, item_table="orders", k=2)
    newest = pq.read_metadata(data.tables["orders"].path).num_rows - 1
    labels = {
        part: pa.table({"time": at([day] * 2), "entity": [0, 1], "y": [[0, newest], [newest]]})
        for part, day in (("train", 8), ("val", 40), ("test", 72))
    }
    for history in ("frozen", "rolling"):
        splits = split_up(dataclasses.replace(data, task=dataclasses.replace(task, history=history), **labels))
        assert (
            splits.test["y"].to_pylist() == pq.read_table(splits.inner.labels["train"].path)["y"].to_pylist() == [[0]]
        )
