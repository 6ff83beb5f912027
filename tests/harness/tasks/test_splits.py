import dataclasses
import datetime
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.protocol.client import split_message
from relbox.tasks.splits import make_splits, task_identity
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task, TaskType
from relbox_sdk.sample import sample_split

START = datetime.datetime(2020, 1, 1)
VAL_DAY, TEST_DAY = 20, 30
TASK = Task(
    task_type=TaskType.REGRESSION,
    entity_table="users",
    entity_col="user",
    time_col="time",
    target_col="y",
    timedelta=datetime.timedelta(days=5),
)


def at(days):
    return np.datetime64(START, "ns") + np.asarray(days) * np.timedelta64(1, "D")


def world(folder, seed, *, secret=0, after=TEST_DAY, changes=None):
    """`secret` draws the test labels, and the number, places and values of the rows dated after the day `after`."""
    known, hidden = np.random.default_rng(seed), np.random.default_rng([seed, secret, 1])

    def events(random, days):
        count = len(days)
        return pa.table(
            {
                "time": pa.array(at(days), mask=random.random(count) < 0.1),
                "user": pa.array(random.integers(0, 40, count), mask=random.random(count) < 0.2),
                "amount": pa.array(random.normal(size=count), mask=random.random(count) < 0.3),
                "word": pa.array([f"w{each}" for each in random.integers(0, 1000, count)], pa.string()),
                "tags": pa.array(
                    [random.integers(0, 9, each) for each in random.integers(0, 3, count)], pa.list_(pa.int64())
                ),
                "late": pa.array(random.normal(size=count), mask=(days <= after) | (random.random() < 0.5)),
            }
        )

    early = events(known, known.integers(0, after + 1, 80))
    late = events(hidden, hidden.integers(after + 1, 60, hidden.integers(0, 60)))
    places = np.concatenate([np.arange(len(early)), hidden.uniform(0, len(early), len(late))])
    rows = pa.concat_tables([early, late]).take(np.argsort(places, kind="stable"))
    rows = rows.set_column(3, "word", rows["word"].combine_chunks().dictionary_encode())
    joined = np.arange(40)
    users = {
        "id": joined,
        "time": at(joined),
        "age": np.where(joined <= after, known.normal(size=40), hidden.normal(size=40)),
    }
    tables = {
        "users": pa.table(users),
        "events": rows.replace_schema_metadata({"made by": str(secret)}),
        **(changes or {}),
    }
    folder.mkdir()
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet", row_group_size=int(hidden.integers(5, 50)))

    def labels(days, random):
        anchors = [(day, user) for user in range(39, -1, -3) for day in days]
        return pa.table(
            {
                "y": random.normal(size=len(anchors)),
                "user": [u for _, u in anchors],
                "time": at([d for d, _ in anchors]),
            }
        )

    return TaskData(
        name="toy/toy",
        data_state="toy",
        task=TASK,
        tables={
            "users": SourceTable(path=folder / "users.parquet", pkey_col="id", time_col="time"),
            "events": SourceTable(path=folder / "events.parquet", time_col="time", fkeys={"user": "users"}),
        },
        val_cutoff=START + datetime.timedelta(days=VAL_DAY),
        test_cutoff=START + datetime.timedelta(days=TEST_DAY),
        train=labels([15, 10], known),
        val=labels([VAL_DAY], known),
        test=labels([TEST_DAY], hidden),
    )


def split_up(data, folder):
    return make_splits(data, Settings(cache=folder / "cache", relbench_cache=folder))


def bytes_sent(split):
    contents = [Path(file.path).read_bytes() for file in (*split.tables.values(), *split.labels.values())]
    return [split_message(1, split).SerializeToString(), *contents]


@given(seed=st.integers(0, 10_000), phase=st.sampled_from([("inner", VAL_DAY), ("outer", TEST_DAY)]))
def test_bytes_sent_do_not_depend_on_test_labels_or_later_rows(seed, phase):
    name, day = phase
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary, str(secret)) for secret in (1, 2)]
        first, second = (split_up(world(each, seed, secret=int(each.name), after=day), each) for each in folders)
        assert first.test["y"] != second.test["y"]
        assert bytes_sent(getattr(first, name)) == bytes_sent(getattr(second, name))
        assert getattr(first, name).fingerprint == getattr(second, name).fingerprint


def test_bytes_sent_depend_on_rows_before_the_cutoff(tmp_path):
    first, second = (split_up(world(tmp_path / str(n), 0, secret=n, after=VAL_DAY - 1), tmp_path) for n in (1, 2))
    assert bytes_sent(first.inner) != bytes_sent(second.inner)


def test_cutoff_is_inclusive_and_keys_to_later_parents_are_null(tmp_path):
    data = world(tmp_path / "data", 3)
    inner = split_up(data, tmp_path).inner
    source = pq.read_table(data.tables["events"].path).to_pandas()
    expected = source[source.time <= data.val_cutoff]
    events = pq.read_table(inner.tables["events"].path).to_pandas()
    assert inner.tables["users"].rows == VAL_DAY + 1
    assert list(events.columns) == ["time", "user", "amount", "word", "tags"]
    np.testing.assert_array_equal(events.user, expected.user.where(expected.user <= VAL_DAY))
    assert list(events.word) == list(expected.word)


def test_labels_are_sorted_and_test_has_none(tmp_path):
    splits = split_up(world(tmp_path / "data", 0), tmp_path)
    train = pq.read_table(splits.inner.labels["train"].path)
    assert train == train.sort_by([("time", "ascending"), ("user", "ascending")])
    assert max(train["user"].to_pylist()) <= VAL_DAY < max(splits.test["user"].to_pylist()) <= TEST_DAY
    assert "test" not in splits.inner.labels
    assert pq.read_schema(splits.outer.labels["test"].path).names == ["time", "user"]


def test_withheld_and_unnamed_columns_are_dropped_and_far_dates_survive(tmp_path):
    far = pa.array([datetime.date(9999, 12, 31)] * 40)
    users = pa.table({"id": range(40), "time": at(range(40)), "Unnamed: 0": range(40), "fate": range(40), "ends": far})
    data = world(tmp_path / "data", 0, changes={"users": users})
    data.tables["users"] = dataclasses.replace(data.tables["users"], withheld=["fate"])
    sent = pq.read_table(split_up(data, tmp_path).outer.tables["users"].path)
    assert sent.column_names == ["id", "time", "ends"]
    assert sent["ends"][0].as_py().year == 2262


def test_primary_keys_out_of_time_order_are_refused(tmp_path):
    users = pa.table({"id": range(40), "time": at(range(39, -1, -1))})
    with pytest.raises(RelboxError, match="must count 0, 1, 2"):
        split_up(world(tmp_path / "data", 0, changes={"users": users}), tmp_path)


def test_a_database_is_censored_once_unless_its_cached_file_is_damaged(tmp_path):
    data = world(tmp_path / "data", 0)
    file = Path(split_up(data, tmp_path).outer.tables["events"].path)
    content, written = file.read_bytes(), file.stat().st_mtime_ns
    split_up(dataclasses.replace(data, train=data.train.slice(20)), tmp_path)
    assert file.stat().st_mtime_ns == written
    file.write_bytes(content[:100])
    split_up(data, tmp_path)
    assert file.read_bytes() == content


def test_a_new_field_of_task_changes_no_fingerprint():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class LaterTask(Task):
        colour: str = "red"

    task = sample_split(TaskType.REGRESSION)[0]
    # As release 0.1.0 hashed this task.
    released = "19c17adea15d01fbdab7b53496b73847f29b1918f04efdf5341c34565f9d090d"
    assert files.value_digest(task_identity(LaterTask(**vars(task)))) == released
