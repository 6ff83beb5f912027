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
from relbox.sources.user.sql.engine import SqlEngine, as_refusal, exact_path, literal, name

_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
_MICROS_A_DAY = 86_400 * 10**6


def stage(engine: SqlEngine, source: TableSource) -> str:
    """SQL for the source's rows, in their order."""
    paths, intervals = list(source.parquet_files()), set[str]()
    if not paths:
        paths, intervals = _copy(source, engine.scratch)
    listed = ", ".join(literal(exact_path(path)) for path in paths)
    relation = f"read_parquet([{listed}], union_by_name = {len(paths) > 1}, hive_partitioning = false)"
    _check_rows(source, engine.value(f"SELECT count(*) FROM {relation}"))
    restored = ", ".join(
        f"to_months({column}.months) + to_days({column}.days) + to_microseconds({column}.micros) AS {column}"
        for column in map(name, intervals)
    )
    return f"(SELECT * REPLACE ({restored}) FROM {relation})" if intervals else relation


def save(source: TableSource, path: Path) -> None:
    """Write the rows of a source with one schema as a plain Parquet file. An interval's months become 30 days each."""
    batches = (pa.table(list(map(_as_duration, batch.columns)), batch.column_names) for batch in source.batches())
    first, rows = next(batches), 0
    with as_refusal(source.name, "Leave that column out."), pq.ParquetWriter(path, first.schema) as writer:
        for batch in itertools.chain([first], batches):
            _check_rows(source, rows := rows + batch.num_rows)
            writer.write_table(batch)


def _as_duration(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if not pa.types.is_interval(column.type):
        return column
    parts = _storable_column(column)
    months, days, micros = (parts.field(index).to_numpy().astype(np.int64) for index in range(3))
    mask = parts.is_null().to_numpy(zero_copy_only=False)
    return pa.array((months * 30 + days) * _MICROS_A_DAY + micros, pa.duration("us"), mask=mask)


def _copy(source: TableSource, folder: Path) -> tuple[list[Path], set[str]]:
    """One file for each run of batches with the same schema, and the columns that hold intervals."""
    paths, intervals, rows = [], set(), 0
    for schema, batches in itertools.groupby(source.batches(), lambda batch: batch.schema):
        paths.append(folder / f"{uuid.uuid4().hex}.parquet")
        intervals |= {field.name for field in schema if _is_interval(field.type)}
        with pq.ParquetWriter(paths[-1], _storable(schema.empty_table()).schema, write_statistics=False) as writer:
            for batch in batches:
                _check_rows(source, rows := rows + batch.num_rows)
                writer.write_table(_storable(batch))
    return paths, intervals


def _storable(batch: pa.Table) -> pa.Table:
    return pa.table([_storable_column(column) for column in batch.columns], names=batch.column_names)


def _is_interval(kind: pa.DataType) -> bool:
    return pa.types.is_interval(kind) or pa.types.is_duration(kind)


def _storable_column(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Parquet has no exact type for intervals, so their three parts are stored. DuckDB knows no zoned nanoseconds."""
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return column.cast(pa.timestamp("us", "UTC"), safe=False)
    if not _is_interval(column.type):
        return column
    values = column.combine_chunks()
    if pa.types.is_duration(values.type):
        micros = values.cast(pa.duration("us"), safe=False).cast(pa.int64()).fill_null(0).to_numpy()
        days = np.sign(micros) * (np.abs(micros) // _MICROS_A_DAY)
        parts = [np.zeros(len(values), np.int32), days.astype(np.int32), micros - days * _MICROS_A_DAY]
    else:
        stored = np.frombuffer(values.buffers()[1], _INTERVAL, len(values), values.offset * _INTERVAL.itemsize)
        parts = [stored["months"], stored["days"], stored["nanoseconds"] // 1000]
    return pa.StructArray.from_arrays(parts, ["months", "days", "micros"], mask=values.is_null())


def _check_rows(source: TableSource, rows: int) -> None:
    if rows > limits.MAX_TABLE_ROWS:
        raise RelboxError(f"{source.name}: it has too many rows; the limit is {limits.MAX_TABLE_ROWS:,}. Use fewer.")
