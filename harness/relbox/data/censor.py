"""Writing a table as of a cut-off, batch by batch, so that nothing of later rows survives in the bytes."""

import datetime
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relbox import files
from relbox.data.fingerprint import Fingerprint
from relbox.data.source import SourceTable
from relbox.errors import RelboxError
from relbox_sdk.arrays import from_numpy, to_numpy

GROUP_ROWS = 1 << 17
GROUP_BYTES = 16 << 20
_FIRST_GROUP_ROWS = 1 << 13
TIME = pa.timestamp("ns")


class TableFile(msgspec.Struct, kw_only=True, frozen=True):
    """A Parquet file as methods receive it."""

    path: str
    digest: str
    """Of the bytes."""
    fingerprint: str
    """Of the content and the keys."""
    rows: int
    pkey_col: str | None = None
    time_col: str | None = None
    fkeys: dict[str, str] = {}


def count_rows(table: SourceTable, cutoff: datetime.datetime) -> int:
    if table.time_col is None:
        return pq.read_metadata(table.path).num_rows
    return sum(batch.num_rows for batch in _visible(table, cutoff, [table.time_col]))


def censor_table(
    table: SourceTable, cutoff: datetime.datetime, parent_rows: Mapping[str, int], target: Path, stop: threading.Event
) -> TableFile:
    """`parent_rows` counts each parent's rows at the cut-off: a key past that count becomes null.

    Raises CancelledError soon after another thread sets `stop`.
    """
    columns = _kept_columns(table, cutoff)

    def clean(rows: pa.Table) -> pa.Table:
        if stop.is_set():
            raise CancelledError
        arrays = []
        for name in columns:
            if name in table.fkeys:
                keys = rows[name].cast(pa.int64())
                known = pc.less(keys.cast(pa.uint64(), safe=False), _scalar(np.uint64(parent_rows[table.fkeys[name]])))
                arrays.append(keys if pc.all(known).as_py() else pc.if_else(known, keys, pa.nulls(1, pa.int64())[0]))
            else:
                arrays.append(rows[name].cast(pa.int64()) if name == table.pkey_col else plain(rows[name]))
        return pa.Table.from_arrays(arrays, names=columns)

    schema = clean(pa.Table.from_batches([], pq.read_schema(table.path))).schema
    batches = _check_positions(table, map(clean, _visible(table, cutoff, columns)))
    return write_table(batches, schema, target, pkey_col=table.pkey_col, time_col=table.time_col, fkeys=table.fkeys)


def write_table(
    batches: Iterable[pa.Table],
    schema: pa.Schema,
    target: Path,
    *,
    pkey_col: str | None = None,
    time_col: str | None,
    fkeys: Mapping[str, str],
) -> TableFile:
    fingerprint, rows = Fingerprint(schema.names), 0
    texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    # Packed differences are half the size of compressed integers, and take half the time to write, a sixth to read.
    whole = [field.name for field in schema if field.type in (pa.int64(), TIME)]

    def next_group_rows() -> int:
        """Going by the rows so far. Doubling from a small first group keeps to the borders of the source's batches."""
        return _batch_rows(max(rows, _FIRST_GROUP_ROWS), fingerprint.content_bytes // max(rows, 1))

    with pq.ParquetWriter(
        target,
        schema,
        use_dictionary=texts,
        compression=dict.fromkeys(texts, "snappy"),
        column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
        write_statistics=False,
    ) as writer:
        with ThreadPoolExecutor(1) as background:
            writing: Future[None] | None = None
            for group in _regroup(batches, next_group_rows):
                if writing:
                    writing.result()
                writing = background.submit(writer.write_table, group)
                fingerprint.update(group)
                rows += group.num_rows
        if writing:
            writing.result()
    return TableFile(
        path=target.name,
        digest=files.file_digest(target),
        fingerprint=files.value_digest([fingerprint.hexdigest(), pkey_col, time_col, list(fkeys.items())]),
        rows=rows,
        pkey_col=pkey_col,
        time_col=time_col,
        fkeys=dict(fkeys),
    )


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


def _batch_rows(most: int, row_bytes: int) -> int:
    """A power of two, small enough for memory however wide the rows are."""
    fitting = max(GROUP_BYTES // max(row_bytes, 1), 1)
    return 1 << (min(most, fitting, GROUP_ROWS).bit_length() - 1)


def _visible(table: SourceTable, cutoff: datetime.datetime, columns: list[str]) -> Iterator[pa.Table]:
    limit = _scalar(np.datetime64(cutoff, "ns"))
    with pq.ParquetFile(table.path, buffer_size=1 << 16, pre_buffer=False) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        stored = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
        for batch in file.iter_batches(_batch_rows(GROUP_ROWS, stored + 8 * len(columns)), columns=columns):
            rows = pa.Table.from_batches([batch])
            if table.time_col is None:
                yield rows
                continue
            known = pc.less_equal(plain(rows[table.time_col]), limit)
            yield rows if pc.all(known, skip_nulls=False).as_py() else rows.filter(known)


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
        for rows in itertools.islice(_visible(table, cutoff, unsettled), most) if empty else ():
            empty = {name for name in empty if pc.all(rows[name].is_null(nan_is_null=True), min_count=0).as_py()}
            if not empty:
                break
    return [name for name in names if name not in empty]


def _check_positions(table: SourceTable, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    start = 0
    for rows in batches:
        if table.pkey_col and rows.num_rows:
            keys = rows[table.pkey_col]
            if keys.null_count or not np.array_equal(to_numpy(keys), np.arange(start, start + len(keys))):
                raise RelboxError(f"{table.path}: `{table.pkey_col}` must count 0, 1, 2, ... in order of time.")
        start += rows.num_rows
        yield rows


def _regroup(batches: Iterable[pa.Table], next_size: Callable[[], int]) -> Iterator[pa.Table]:
    """Groups of the given sizes, since the sizes of filtered batches would tell where later rows stood."""
    held: list[pa.Table] = []
    for batch in batches:
        if batch.num_rows:
            held.append(batch)
        while sum(map(len, held)) >= (size := next_size()):
            rows = pa.concat_tables(held)
            held = [rows.slice(size)] if len(rows) > size else []
            yield rows.slice(0, size).combine_chunks()
    if held:
        yield pa.concat_tables(held).combine_chunks()
