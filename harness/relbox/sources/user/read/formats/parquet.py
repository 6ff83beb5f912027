"""Parquet files, with what pandas and Arrow note in their metadata."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.sources.user.read.source import column_names
from relbox.sources.user.sql.engine import as_refusal

_REMEDY = "Expected a Parquet file; export it again."


def plain_columns(path: Path) -> list[str] | None:
    """The file's columns, or None if DuckDB would misread it: it knows no index, duration or zoned nanosecond."""
    with as_refusal(str(path), _REMEDY), pq.ParquetFile(path) as file:
        misread = _index_ranges(file) or any(
            pa.types.is_duration(kind) or (pa.types.is_timestamp(kind) and kind.tz and kind.unit == "ns")
            for kind in file.schema_arrow.types
        )
        return None if misread else column_names(path, file.schema_arrow.names)


def parquet_batches(path: Path) -> Iterator[pa.Table]:
    with as_refusal(str(path), _REMEDY), pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        ranges, done = _index_ranges(file), 0
        columns = column_names(path, [*file.schema_arrow.names, *ranges])
        for batch in file.iter_batches() if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
            rows = np.arange(done, done := done + batch.num_rows)
            yield pa.table([*batch.columns, *(index.start + index.step * rows for index in ranges.values())], columns)


def _index_ranges(file: pq.ParquetFile) -> dict[str, range]:
    """pandas stores an index of evenly spaced integers as a range in the metadata, and not as a column."""
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] not in (None, *file.schema_arrow.names)
    }
    # A tool that filters the rows may leave the metadata as it was.
    return {column: index for column, index in ranges.items() if len(index) == file.metadata.num_rows}
