"""A run's stored predictions: one row for each anchor, without its label.

A prediction is one number, or a list: a probability for each class, or items' positions padded with -1.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relbox.core.fingerprint import table_fingerprint
from relbox_sdk import Task
from relbox_sdk.arrays import from_numpy, to_numpy


@dataclass(frozen=True)
class Predictions:
    times: np.ndarray
    """In nanoseconds."""
    entities: np.ndarray
    selected: np.ndarray
    """Of the selected configuration, or of a system."""
    default: np.ndarray | None
    """Of the default configuration, where it gave any."""


def predictions_fingerprint(predictions: np.ndarray) -> str:
    return table_fingerprint(pa.Table.from_arrays([_to_column(predictions)], names=["prediction"]))


def prediction_table(task: Task, rows: pa.Table, selected: np.ndarray, default: np.ndarray | None) -> pa.Table:
    columns = {"time": rows[task.time_col], "entity": rows[task.entity_col], "prediction": _to_column(selected)}
    if default is not None:
        columns["default_prediction"] = _to_column(default)
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


def write_predictions(path: Path, table: pa.Table) -> None:
    pq.write_table(table, path, compression="zstd", write_page_checksum=True, store_schema=False)


def read_predictions(path: Path) -> Predictions:
    """Raises OSError, KeyError or ValueError for a damaged file."""
    try:
        table = pq.ParquetFile(path, page_checksum_verification=True).read()
        default = _from_column(table["default_prediction"]) if "default_prediction" in table.column_names else None
        return Predictions(
            to_numpy(table["time"]), to_numpy(table["entity"]), _from_column(table["prediction"]), default
        )
    except pa.ArrowException as error:
        raise ValueError(error) from None


def _to_column(predictions: np.ndarray) -> pa.Array:
    values = from_numpy(predictions.ravel())
    return values if predictions.ndim == 1 else pa.FixedSizeListArray.from_arrays(values, predictions.shape[1])


def _from_column(column: pa.ChunkedArray) -> np.ndarray:
    if not pa.types.is_nested(column.type):
        return to_numpy(column)
    return to_numpy(pc.list_flatten(column)).reshape(len(column), -1)
