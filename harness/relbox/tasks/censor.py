"""Writing a table as of its cut-offs, batch by batch, so that nothing of later rows survives in the bytes."""

import collections
import contextlib
import datetime
import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.tasks.table_file import TIME, TableFile, TableWriter, batch_rows
from relbox.tasks.task_data import SourceTable
from relbox_sdk.arrays import from_numpy, to_numpy
from relbox_sdk.children import ALWAYS, NEVER

_BATCHES_AHEAD = 2


@dataclass(frozen=True)
class Cut:
    cutoff: datetime.datetime
    parent_rows: Mapping[str, int]
    """Each parent's rows at the cut-off: a key past that count becomes null."""
    target: Path


def count_rows(table: SourceTable, cutoff: datetime.datetime) -> int:
    if table.time_col is None:
        return pq.read_metadata(table.path).num_rows
    return sum(_visible(table, cutoff, rows).num_rows for rows in read_batches(table, [table.time_col]))


def read_times(table: SourceTable) -> np.ndarray:
    """Each row's time in nanoseconds, in the file's order."""
    file = pq.ParquetFile(table.path)
    if table.time_col is None:
        return np.full(file.metadata.num_rows, ALWAYS)
    return integers(plain(file.read([table.time_col])[0]), NEVER)


def integers(column: pa.ChunkedArray, missing: int) -> np.ndarray:
    """A column of keys or times as int64, with `missing` in place of null."""
    return to_numpy(pc.coalesce(column.cast(pa.int64()), _scalar(np.int64(missing))))


def censor_table(table: SourceTable, cuts: Sequence[Cut]) -> list[TableFile]:
    """The source is read once. Each cut is written in a thread of its own while the next batches are read."""
    with contextlib.ExitStack() as stack:
        copies = [stack.enter_context(contextlib.closing(_Copy(table, cut))) for cut in cuts]
        threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in copies]
        writing: collections.deque[Future[None]] = collections.deque()
        for rows in read_batches(table, list(dict.fromkeys(name for copy in copies for name in copy.columns))):
            writing.extend(thread.submit(copy.add, rows) for thread, copy in zip(threads, copies, strict=True))
            while len(writing) > _BATCHES_AHEAD * len(copies):
                writing.popleft().result()
        finished = [thread.submit(copy.finish) for thread, copy in zip(threads, copies, strict=True)]
        for future in writing:
            future.result()
        return [future.result() for future in finished]


class _Copy:
    """One cut of a table, while it is written."""

    def __init__(self, table: SourceTable, cut: Cut) -> None:
        self._table = table
        self._cut = cut
        self.columns = _kept_columns(table, cut.cutoff)
        self._writer = TableWriter(
            self._clean(pa.Table.from_batches([], pq.read_schema(table.path))).schema, cut.target
        )

    def add(self, batch: pa.Table) -> None:
        table, start = self._table, self._writer.rows
        rows = self._clean(_visible(table, self._cut.cutoff, batch))
        if table.pkey_col and rows.num_rows:
            keys = rows[table.pkey_col]
            if keys.null_count or not np.array_equal(to_numpy(keys), np.arange(start, start + len(keys))):
                raise RelboxError(f"{table.path}: `{table.pkey_col}` must count 0, 1, 2, ... in order of time.")
        self._writer.add(rows)

    def finish(self) -> TableFile:
        return self._writer.finish(
            pkey_col=self._table.pkey_col, time_col=self._table.time_col, fkeys=self._table.fkeys
        )

    def close(self) -> None:
        self._writer.close()

    def _clean(self, rows: pa.Table) -> pa.Table:
        arrays = []
        for name in self.columns:
            if parent := self._table.fkeys.get(name):
                keys = rows[name].cast(pa.int64())
                known = pc.less(keys.cast(pa.uint64(), safe=False), _scalar(np.uint64(self._cut.parent_rows[parent])))
                arrays.append(keys if pc.all(known).as_py() else pc.if_else(known, keys, pa.nulls(1, pa.int64())[0]))
            else:
                arrays.append(rows[name].cast(pa.int64()) if name == self._table.pkey_col else plain(rows[name]))
        return pa.Table.from_arrays(arrays, names=self.columns)


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in one of the few types that methods are promised. A dictionary would carry later rows' values."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return plain(column.cast(kind.value_type))
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return column.cast(TIME)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        # Nanoseconds span the years 1678 to 2261. Placeholders such as 9999-12-31 move to the nearer end.
        micros = column.cast(pa.timestamp("us")).cast(pa.int64())
        limit = np.int64(np.iinfo(np.int64).max // 1000)
        micros = pc.max_element_wise(micros, _scalar(-limit), skip_nulls=False)
        return pc.min_element_wise(micros, _scalar(limit), skip_nulls=False).cast(pa.timestamp("us")).cast(TIME)
    if pa.types.is_decimal(kind):
        return column.cast(pa.float64())
    return column.cast(pa.large_string()) if pa.types.is_string_view(kind) else column


def _scalar(value: np.generic) -> pa.Scalar:
    return from_numpy(np.array([value]))[0]


def read_batches(table: SourceTable, columns: list[str]) -> Iterator[pa.Table]:
    with pq.ParquetFile(table.path, buffer_size=1 << 16, pre_buffer=False) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        stored = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
        for batch in file.iter_batches(batch_rows(stored + 8 * len(columns)), columns=columns):
            yield pa.Table.from_batches([batch])


def _visible(table: SourceTable, cutoff: datetime.datetime, rows: pa.Table) -> pa.Table:
    if table.time_col is None:
        return rows
    known = pc.less_equal(plain(rows[table.time_col]), _scalar(np.datetime64(cutoff, "ns")))
    return rows if pc.all(known, skip_nulls=False).as_py() else rows.filter(known)


def _kept_columns(table: SourceTable, cutoff: datetime.datetime) -> list[str]:
    """All but the withheld columns, leftover row numbers of pandas, and columns without a value by the cut-off."""
    keys = {table.pkey_col, table.time_col, *table.fkeys} - {None}
    present = pq.read_schema(table.path).names
    if missing := keys - set(present):
        raise RelboxError(f"{table.path} lacks its key or time column `{missing.pop()}`.")
    names = [name for name in present if name in keys or not (name in table.withheld or name.startswith("Unnamed:"))]
    empty = set(names) - keys
    # The first batch settles nearly every column, and only the others are read further.
    for most in (1, None):
        unsettled = [name for name in names if name in empty or name == table.time_col]
        for batch in itertools.islice(read_batches(table, unsettled), most) if empty else ():
            rows = _visible(table, cutoff, batch)
            empty = {name for name in empty if pc.all(rows[name].is_null(nan_is_null=True), min_count=0).as_py()}
            if not empty:
                break
    return [name for name in names if name not in empty]
