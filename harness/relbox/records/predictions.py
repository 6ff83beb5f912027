"""A run's stored predictions: one row for each anchor, without its label."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.core.fingerprint import table_fingerprint
from relbox_sdk import Task
from relbox_sdk.arrays import from_numpy, to_numpy


def predictions_fingerprint(predictions: np.ndarray) -> str:
    return table_fingerprint(pa.Table.from_arrays([from_numpy(predictions)], names=["prediction"]))


def write_predictions(path: Path, task: Task, rows: pa.Table, columns: Mapping[str, np.ndarray]) -> None:
    arrays = [rows[task.time_col], rows[task.entity_col], *map(from_numpy, columns.values())]
    table = pa.Table.from_arrays(arrays, names=["time", "entity", *columns])
    pq.write_table(table, path, compression="zstd", write_page_checksum=True, store_schema=False)


def read_predictions(path: Path) -> dict[str, np.ndarray]:
    """`prediction`, of the selected configuration, and `default_prediction` where the default gave one."""
    try:
        table = pq.ParquetFile(path, page_checksum_verification=True).read()
        names = dict.fromkeys(["prediction", *table.column_names[2:]])
        return {name: to_numpy(table[name]) for name in names}
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        raise RelboxError(f"{path} is damaged ({error}); repeat its `relbox bench` command.") from None
