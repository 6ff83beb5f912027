"""Tables that grow step by step, and when a label becomes known."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbox_sdk import Table, TaskType
from relbox_sdk.sample import sample_split
from relbox_sdk.wire.messages import open_task, task_message

TASK = sample_split(TaskType.RECOMMENDATION)[0]


@pytest.mark.parametrize("decoded", [False, True])
def test_a_grown_table_reads_from_any_row_with_its_late_keys(tmp_path, decoded):
    pq.write_table(pa.table({"key": [0, None, None]}), tmp_path / "first")
    first = Table([tmp_path / "first"])
    if decoded:
        assert len(first.arrow) == 3
    links = pa.table({"row": [3, 1], "column": ["key"] * 2, "key": [8, 7]})
    table = first.grown(pa.table({"key": [None, 1]})).grown(pa.table({"key": [2]}), links)
    for start in range(8):
        assert table.read(["key"], start)["key"].to_pylist() == [0, 7, None, 8, 1, 2][start:]
    assert (len(table), first.read()["key"].to_pylist()) == (6, [0, None, None])


@given(day=st.integers(0, 1500), hour=st.integers(0, 23), months=st.integers(1, 14), early=st.sampled_from([0, 1000]))
def test_a_window_of_months_ends_as_in_pandas(day, hour, months, early):
    anchor = pd.Timestamp("2019-01-01") + pd.Timedelta(days=day, hours=hour)
    found = dataclasses.replace(TASK, window_months=months).window_end(np.array([anchor.value - early]))
    assert found[0] == (anchor + pd.DateOffset(months=months)).value - early


def test_a_task_crosses_the_wire_whole():
    task = dataclasses.replace(TASK, history="rolling", per_event=True, window_months=2)
    assert open_task(task_message(task)) == task
