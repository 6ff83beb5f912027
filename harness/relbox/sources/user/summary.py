"""What `relbox check` says about a task: its tables, links, splits and label balance."""

import datetime
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from relbox.sources.user.built import PRIVATE
from relbox.sources.user.built_task import SPLITS
from relbox.tasks.censor import count_rows
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk.arrays import to_numpy


def summarize(data: TaskData) -> dict[str, Any]:
    """A JSON value. Split sizes are those that a run reports: the rows of entities that exist at the test cut-off."""
    entities = count_rows(data.tables[data.task.entity_table], data.test_cutoff)
    anchors = []
    for split in SPLITS:
        rows = getattr(data, split).drop_null()
        kept = to_numpy(rows[data.task.entity_col]) < entities
        times, group, counts = np.unique(
            to_numpy(rows[data.task.time_col].cast("timestamp[us]"))[kept], return_inverse=True, return_counts=True
        )
        sums = np.bincount(group, to_numpy(rows[data.task.target_col].cast("float64"))[kept])
        for time, count, total in zip(
            times.astype("datetime64[us]").tolist(), counts.tolist(), sums.tolist(), strict=True
        ):
            anchors.append({"split": split, "time": time, "rows": count, "target_mean": total / count})
    pooled = {split: pool([anchor for anchor in anchors if anchor["split"] == split]) for split in SPLITS}
    return {
        "task": data.name,
        "task_type": data.task.task_type,
        "entity_table": data.task.entity_table,
        "target_col": data.task.target_col,
        "val_cutoff": data.val_cutoff,
        "test_cutoff": data.test_cutoff,
        "tables": [_table(name, table, data.test_cutoff) for name, table in data.tables.items()],
        "links": [
            {"table": name, "column": column, "parent": parent, "null_keys": _nulls(table, column)}
            for name, table in data.tables.items()
            for column, parent in table.fkeys.items()
        ],
        "rows": {split: rows for split, (rows, _) in pooled.items()},
        "target_mean": {split: mean for split, (_, mean) in pooled.items()},
        "anchors": anchors,
        "findings": list(data.findings),
    }


def pool(anchors: list[dict[str, Any]]) -> tuple[int, float]:
    """The rows and the mean label of several anchors together."""
    rows = sum(anchor["rows"] for anchor in anchors)
    return rows, sum(anchor["rows"] * anchor["target_mean"] for anchor in anchors) / rows


def _table(name: str, table: SourceTable, cutoff: datetime.datetime) -> dict[str, Any]:
    return {
        "name": name,
        "rows": pq.read_metadata(table.path).num_rows,
        "rows_at_test_cutoff": count_rows(table, cutoff),
        "pkey": table.pkey_col,
        "time_col": table.time_col,
        "columns": {
            field.name: str(field.type) for field in pq.read_schema(table.path) if field.name not in table.withheld
        },
        "withheld": [column for column in table.withheld if not column.startswith(PRIVATE)],
    }


def _nulls(table: SourceTable, column: str) -> int:
    with pq.ParquetFile(table.path) as file:
        return sum(batch.column(0).null_count for batch in file.iter_batches(columns=[column]))
