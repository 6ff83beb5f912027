"""What `relbox check` says about a task: its tables, links, splits and label balance."""

import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.sources.user.built import PRIVATE
from relbox.sources.user.built_task import SPLITS
from relbox.tasks import labels
from relbox.tasks.censor import count_rows, read_times
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk.arrays import to_numpy
from relbox_sdk.children import ALWAYS, NEVER


def summarize(data: TaskData) -> dict[str, Any]:
    """A JSON value. Split sizes are those that a run reports. Events are counted by day.

    `target_mean` is the share of the most common training class for multiclass labels, and the number of items in a
    row for a recommendation.
    """
    task, rows, anchors = data.task, _kept_rows(data), []
    commonest = int(np.bincount(to_numpy(rows["train"][task.target_col])).argmax()) if data.classes else None
    for split in SPLITS:
        moments = to_numpy(rows[split][task.time_col]).astype("datetime64[ns]") + np.timedelta64(data.anchor_shift)
        times, group, counts = np.unique(
            moments.astype("datetime64[D]") if task.per_event else moments, return_inverse=True, return_counts=True
        )
        target = task.kind.labels(rows[split][task.target_col])
        sums = np.bincount(group, target.counts if task.item_table else target == commonest if data.classes else target)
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
        "metric": task.metric,
        "history": task.history,
        "per_event": task.per_event,
        "item_table": task.item_table,
        "k": task.k or None,
        "classes": list(data.classes),
        "commonest_class": None if commonest is None else data.classes[commonest],
        "val_cutoff": data.val_cutoff + data.anchor_shift,
        "test_cutoff": data.test_cutoff + data.anchor_shift,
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


def _kept_rows(data: TaskData) -> dict[str, pa.Table]:
    """Each split's rows, without the entities and items that do not exist in time."""
    task = data.task
    tables = {name: data.tables[name] for name in (task.entity_table, task.item_table) if name}
    rows = {split: labels.typed(getattr(data, split), task) for split in SPLITS}
    if task.history == "rolling":
        times = {name: read_times(table) for name, table in tables.items()}
    else:
        # What exists at the test cut-off counts as existing at every anchor.
        cutoff = np.datetime64(data.test_cutoff, "ns").astype(np.int64)
        times = {name: np.where(read_times(table) <= cutoff, ALWAYS, NEVER) for name, table in tables.items()}
    return {split: labels.existing_at_anchor(part, task, times) for split, part in rows.items()}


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
