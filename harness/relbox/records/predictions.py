"""A run's stored predictions: one row for each anchor, without its label."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.fingerprint import table_fingerprint
from relbox_sdk import Task
from relbox_sdk.arrays import from_numpy, to_numpy


def predictions_fingerprint(predictions: np.ndarray) -> str:
    return table_fingerprint(pa.Table.from_arrays([from_numpy(predictions)], names=["prediction"]))


def prediction_table(task: Task, rows: pa.Table, columns: Mapping[str, np.ndarray]) -> pa.Table:
    arrays = [rows[task.time_col], rows[task.entity_col], *map(from_numpy, columns.values())]
    return pa.Table.from_arrays(arrays, names=["time", "entity", *columns])


def write_predictions(path: Path, table: pa.Table) -> None:
    pq.write_table(table, path, compression="zstd", write_page_checksum=True, store_schema=False)


def read_predictions(path: Path) -> dict[str, np.ndarray]:
    """Raises OSError, KeyError or ValueError for a damaged file."""
    try:
        table = pq.ParquetFile(path, page_checksum_verification=True).read()
        return {name: to_numpy(table[name]) for name in dict.fromkeys(["prediction", *table.column_names[2:]])}
    except pa.ArrowException as error:
        raise ValueError(error) from None
