"""Label tables as methods get them: typed, sorted, and without the entities and items that do not exist yet."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from relbox.tasks.censor import plain
from relbox.tasks.table_file import TIME
from relbox_sdk import Task
from relbox_sdk.arrays import from_numpy, to_numpy


def typed(rows: pa.Table, task: Task) -> pa.Table:
    """The complete rows, with the task's own columns only."""
    types = {task.time_col: TIME, task.entity_col: pa.int64()}
    if task.target_col in rows.column_names:
        types[task.target_col] = task.kind.label_type
    rows = pa.Table.from_arrays([plain(rows[name]).cast(kind) for name, kind in types.items()], names=list(types))
    return rows.drop_null() if any(column.null_count for column in rows.columns) else rows


def existing_at_anchor(rows: pa.Table, task: Task, times: Mapping[str, np.ndarray]) -> pa.Table:
    """For rolling history. `times` holds the time of each entity and of each item, by their tables' names."""
    if not len(rows):
        return rows
    anchors = to_numpy(rows[task.time_col])
    if task.item_table:
        items, counts = task.kind.labels(rows[task.target_col])
        rows = _with_items(rows, task, times[task.item_table][items] <= np.repeat(anchors, counts))
    exists = times[task.entity_table][to_numpy(rows[task.entity_col])] <= to_numpy(rows[task.time_col])
    return rows.take(from_numpy(np.flatnonzero(exists)))


def ordered(rows: pa.Table, task: Task, counts: Mapping[str, int]) -> pa.Table:
    """Sorted by time, then entity, and equal rows in their order. `counts` says how many entities and items exist."""
    if len(rows) and task.item_table and task.target_col in rows.column_names:
        rows = _with_items(rows, task, task.kind.labels(rows[task.target_col]).items < counts[task.item_table])
    if not len(rows):
        return rows
    times, entities = to_numpy(rows[task.time_col]), to_numpy(rows[task.entity_col])
    exists = np.flatnonzero(entities < counts[task.entity_table])
    # NumPy sorts plain integers fastest, so each entity is packed into one together with its row's position.
    order = np.sort(entities[exists] * len(rows) + exists) % len(rows)
    # Its stable sort is fastest on short integers, so times are replaced by their ranks.
    moments = np.unique(times)
    ranks = np.searchsorted(moments, times).astype(np.min_scalar_type(len(moments)))
    return rows.take(from_numpy(order[np.argsort(ranks[order], kind="stable")]))


def _with_items(rows: pa.Table, task: Task, keep: np.ndarray) -> pa.Table:
    """Keep these of all rows' items, and drop the rows that are left with none."""
    items, counts = task.kind.labels(rows[task.target_col])
    offsets = np.concatenate([[0], np.cumsum(keep)])[np.concatenate([[0], np.cumsum(counts)])]
    lists = pa.ListArray.from_arrays(from_numpy(offsets.astype(np.int32)), from_numpy(items[keep]))
    return rows.set_column(2, task.target_col, lists).take(from_numpy(np.flatnonzero(np.diff(offsets))))
