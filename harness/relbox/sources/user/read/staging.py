"""A source's rows as Parquet files, which DuckDB can scan again and again in little memory."""

import itertools
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.sources.user.read.source import TableSource
from relbox.sources.user.spec import limits
from relbox.sources.user.sql.engine import SqlEngine, exact_path, literal, name

_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def stage(engine: SqlEngine, source: TableSource) -> str:
    """SQL for the source's rows, in their order."""
    paths, intervals = list(source.parquet_files()), set[str]()
    partitioned = "" if len(paths) > 1 else ", hive_partitioning = false"
    if not paths:
        paths, intervals = _copy(source, engine.scratch)
    listed = ", ".join(literal(exact_path(path)) for path in paths)
    relation = f"read_parquet([{listed}], union_by_name = {len(paths) > 1}{partitioned})"
    _check_rows(source, engine.value(f"SELECT count(*) FROM {relation}"))
    restored = ", ".join(
        f"to_months({column}.months) + to_days({column}.days) + to_microseconds({column}.nanoseconds // 1000) {column}"
        for column in map(name, intervals)
    )
    return f"(SELECT * REPLACE ({restored}) FROM {relation})" if intervals else relation


def _copy(source: TableSource, folder: Path) -> tuple[list[Path], set[str]]:
    """One file for each run of batches with the same schema, and the columns that hold intervals."""
    paths, intervals, rows = [], set(), 0
    for schema, batches in itertools.groupby(source.batches(), lambda batch: batch.schema):
        paths.append(folder / f"{uuid.uuid4().hex}.parquet")
        intervals |= {field.name for field in schema if pa.types.is_interval(field.type)}
        with pq.ParquetWriter(paths[-1], _storable(schema.empty_table()).schema, write_statistics=False) as writer:
            for batch in batches:
                _check_rows(source, rows := rows + batch.num_rows)
                writer.write_table(_storable(batch))
    return paths, intervals


def _storable(batch: pa.Table) -> pa.Table:
    """Parquet has no exact type for intervals, so their three parts are stored."""
    columns = [_interval_parts(column) if pa.types.is_interval(column.type) else column for column in batch.columns]
    return pa.table(columns, names=batch.column_names)


def _interval_parts(column: pa.ChunkedArray) -> pa.Array:
    values = column.combine_chunks()
    parts = np.frombuffer(values.buffers()[1], _INTERVAL, len(values), values.offset * _INTERVAL.itemsize)
    names = list(_INTERVAL.names or ())
    return pa.StructArray.from_arrays([parts[part] for part in names], names, mask=values.is_null())


def _check_rows(source: TableSource, rows: int) -> None:
    if rows > limits.MAX_TABLE_ROWS:
        raise RelboxError(f"{source.name}: it has too many rows; the limit is {limits.MAX_TABLE_ROWS:,}. Use fewer.")
