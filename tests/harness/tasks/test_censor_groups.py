"""Tables too large for one group of rows."""

import datetime
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbox.core.fingerprint import table_fingerprint
from relbox.tasks import censor, table_file
from relbox.tasks.task_data import SourceTable

CUTOFF = datetime.datetime(2020, 1, 1)


def events(random, count, *, day, null_share, longest):
    def nulls():
        return random.random(count) < null_share

    return pa.table(
        {
            "time": np.full(count, np.datetime64(CUTOFF, "ns") + np.timedelta64(day, "D")),
            "user": pa.array(random.integers(0, 50, count), mask=nulls()),
            "flag": pa.array(random.random(count) < 0.5, mask=nulls()),
            "text": pa.array(["x" * size for size in random.integers(0, longest, count)], pa.string(), mask=nulls()),
        }
    )


def censored(rows, folder, *also):
    pq.write_table(rows, folder / "source.parquet", row_group_size=70, use_dictionary=False)
    table = SourceTable(path=folder / "source.parquet", time_col="time", fkeys={"user": "users"})
    with mock.patch.multiple(table_file, GROUP_ROWS=64, GROUP_BYTES=2000, _FIRST_GROUP_ROWS=4):
        return censor.censor_table(table, [*also, censor.Cut(CUTOFF, {"users": 50}, folder / "out.parquet")])[-1]


@given(seed=st.integers(0, 10_000), null_share=st.sampled_from([0, 0.2]), longest=st.sampled_from([3, 200]))
def test_groups_do_not_tell_where_later_rows_stood_or_how_long_they_were(seed, null_share, longest):
    random = np.random.default_rng(seed)
    early = events(random, 300, day=0, null_share=null_share, longest=longest)
    late = events(random, 200, day=1, null_share=0.5, longest=900)
    places = np.concatenate([np.arange(len(early)), random.uniform(0, len(early), len(late))])
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        mixed = censored(pa.concat_tables([early, late]).take(np.argsort(places)), folder)
        assert pq.read_metadata(folder / "out.parquet").num_row_groups > 5
        assert table_fingerprint(pq.read_table(folder / "out.parquet")) == table_fingerprint(early)
        assert mixed == censored(early, folder)


@pytest.mark.parametrize(("longest", "largest_group"), [(3, 64), (300, 8)])
def test_long_rows_come_in_smaller_groups(tmp_path, longest, largest_group):
    censored(events(np.random.default_rng(0), 300, day=0, null_share=0, longest=longest), tmp_path)
    metadata = pq.read_metadata(tmp_path / "out.parquet")
    assert max(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)) == largest_group


def test_a_column_whose_only_value_comes_last_is_kept(tmp_path):
    rows = events(np.random.default_rng(0), 300, day=0, null_share=0, longest=3)
    censored(rows.append_column("rare", [[None] * 299 + [1]]).append_column("never", [[np.nan] * 300]), tmp_path)
    assert pq.read_schema(tmp_path / "out.parquet").names == [*rows.column_names, "rare"]


@given(seed=st.integers(0, 10_000))
def test_a_later_cut_written_in_the_same_pass_changes_no_byte(seed):
    random = np.random.default_rng(seed)
    parts = [events(random, 200, day=day, null_share=0.2, longest=40) for day in (0, 1)]
    rows = pa.concat_tables(parts).append_column("late", [[None] * 200 + [1] * 200]).take(random.permutation(400))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        later = censor.Cut(CUTOFF + datetime.timedelta(days=1), {"users": 10}, folder / "later.parquet")
        assert censored(rows, folder, later) == censored(rows, folder)
        whole = pq.read_table(later.target)
        assert whole["late"] == rows["late"]
        assert max(whole["user"].drop_null().to_pylist()) < 10
