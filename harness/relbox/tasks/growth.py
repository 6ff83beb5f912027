"""How the database grows in rolling history: the rows and the foreign keys that each step adds to the outer split.

A row is due at the first step that starts at or after its time. A stretch of events also brings its own event rows,
their ancestors' rows up to its end, and the rows that are dated with an event, such as an order's lines.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core import files
from relbox.core.fingerprint import table_fingerprint
from relbox.tasks.censor import integers, plain, read_batches, read_times
from relbox.tasks.table_file import TableFile
from relbox.tasks.task_data import SourceTable
from relbox.tasks.timeline import Timeline
from relbox_sdk import Task
from relbox_sdk.arrays import from_numpy
from relbox_sdk.tables import LINK_SCHEMA


class SteppedRows(msgspec.Struct, frozen=True):
    """An Arrow file, of which step `s` sends the rows from `bounds[s]` to `bounds[s + 1]`."""

    file: str
    bounds: list[int]
    fingerprint: str


class Growth(msgspec.Struct, frozen=True):
    tables: dict[str, SteppedRows]
    late_links: dict[str, SteppedRows]
    folder: str = ""

    @property
    def fingerprint(self) -> str:
        return files.value_digest([self.tables, self.late_links])

    def open(self, rows: SteppedRows) -> pa.Table:
        """Mapped, not read, so that a step touches only its own rows."""
        return pa.ipc.open_file(pa.memory_map(f"{self.folder}/{rows.file}")).read_all()


@dataclass(frozen=True)
class _Schedule:
    """For each row of a source table, in the file's order."""

    times: np.ndarray
    steps: np.ndarray
    """The step that sends it. 0 is the outer split, and one past the last step means never."""
    positions: np.ndarray
    """Its position in the table that the method has."""


def write_growth(
    sources: Mapping[str, SourceTable], outer: Mapping[str, TableFile], task: Task, timeline: Timeline, folder: Path
) -> Growth:
    schedules = _schedules(sources, task, timeline)
    growth = Growth({}, {})
    for number, (name, source) in enumerate(sources.items()):
        own = schedules[name]
        links = {
            column: _link(source, column, own, schedules[parent], timeline) for column, parent in source.fkeys.items()
        }
        found = (
            (growth.tables, "rows", _new_rows(source, pq.read_schema(outer[name].path), own, links, len(timeline))),
            (growth.late_links, "links", _late_links(own, links, len(timeline))),
        )
        for target, kind, (rows, steps) in found:
            if len(rows):
                with pa.ipc.new_file(folder / f"{number}-{kind}.arrow", rows.schema) as writer:
                    writer.write_table(rows)
                bounds = np.searchsorted(steps, np.arange(len(timeline) + 1)).tolist()
                target[name] = SteppedRows(f"{number}-{kind}.arrow", bounds, table_fingerprint(rows))
    return growth


def _schedules(sources: Mapping[str, SourceTable], task: Task, timeline: Timeline) -> dict[str, _Schedule]:
    times = {name: read_times(source) for name, source in sources.items()}
    steps = {name: np.searchsorted(timeline.starts, each) for name, each in times.items()}
    if task.per_event:
        ancestors = [task.entity_table]
        for name in ancestors:
            ancestors += [parent for parent in dict.fromkeys(sources[name].fkeys.values()) if parent not in ancestors]
            steps[name] = np.searchsorted(timeline.ends, times[name])
        # The items keep their order, because labels name them by position.
        reached, fixed = [task.entity_table], {*ancestors, task.item_table}
        for parent in reached:
            for name, source in sources.items():
                for column in [column for column, to in source.fkeys.items() if to == parent and name not in fixed]:
                    rows, keys = _linked(source, column, len(times[parent]))
                    with_parent = np.where(times[name][rows] == times[parent][keys], steps[parent][keys], len(timeline))
                    steps[name][rows] = np.minimum(steps[name][rows], with_parent)
                    reached += [name] * (name not in reached)
    return {name: _Schedule(times[name], steps[name], _positions(times[name], steps[name])) for name in sources}


def _positions(times: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The outer split keeps the file's order. Later rows follow by step, then by time."""
    later = np.flatnonzero(steps)
    positions = np.cumsum(steps == 0) - 1
    positions[later[np.lexsort((times[later], steps[later]))]] = np.arange(len(steps) - len(later), len(steps))
    return positions


def _linked(source: SourceTable, column: str, parent_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a parent, and their parents' rows."""
    keys = integers(pq.ParquetFile(source.path).read([column])[0], -1)
    rows = np.flatnonzero((keys >= 0) & (keys < parent_rows))
    return rows, keys[rows]


@dataclass(frozen=True)
class _Link:
    """One foreign key of the rows that were not already sent with it in the outer split."""

    rows: np.ndarray
    keys: np.ndarray
    steps: np.ndarray
    """The step from which the method has the key."""


def _link(source: SourceTable, column: str, own: _Schedule, parent: _Schedule, timeline: Timeline) -> _Link:
    rows, keys = _linked(source, column, len(parent.times))
    changing = (own.steps[rows] > 0) | (parent.steps[keys] > 0)
    rows, keys = rows[changing], keys[changing]
    # A key to a later parent waits for that parent's time, even where a stretch has already brought the parent's row.
    is_later = parent.times[keys] > own.times[rows]
    known = np.where(is_later, np.searchsorted(timeline.starts, parent.times[keys]), parent.steps[keys])
    return _Link(rows, parent.positions[keys], np.maximum(own.steps[rows], known))


def _new_rows(
    source: SourceTable, schema: pa.Schema, own: _Schedule, links: Mapping[str, _Link], step_count: int
) -> tuple[pa.Table, np.ndarray]:
    """The rows of all steps, in the order of sending, and the step of each."""
    wanted = np.flatnonzero((own.steps > 0) & (own.steps < step_count))
    if not len(wanted):
        return pa.Table.from_batches([], schema), wanted
    pieces, offset = [], 0
    for batch in read_batches(source, schema.names):
        first, end = np.searchsorted(wanted, [offset, offset + len(batch)])
        if first < end:
            rows = batch.take(from_numpy(wanted[first:end] - offset))
            pieces.append(pa.Table.from_arrays([plain(rows[name]) for name in schema.names], names=schema.names))
        offset += len(batch)
    columns = dict(zip(schema.names, pa.concat_tables(pieces).columns, strict=True))
    if source.pkey_col:
        columns[source.pkey_col] = from_numpy(own.positions[wanted])
    for column, link in links.items():
        keys, at_once = np.full(len(own.steps), -1), link.steps == own.steps[link.rows]
        keys[link.rows[at_once]] = link.keys[at_once]
        columns[column] = _with_nulls(keys[wanted])
    order = np.argsort(own.positions[wanted])
    rows = pa.Table.from_arrays(list(columns.values()), schema=schema)
    return rows.take(from_numpy(order)), own.steps[wanted[order]]


def _with_nulls(keys: np.ndarray) -> pa.Array:
    """-1 becomes null."""
    present = pa.py_buffer(np.packbits(keys >= 0, bitorder="little"))
    return pa.Array.from_buffers(pa.int64(), len(keys), [present, pa.py_buffer(keys)])


def _late_links(own: _Schedule, links: Mapping[str, _Link], step_count: int) -> tuple[pa.Table, np.ndarray]:
    """The keys that arrive after their rows, in the order of sending, and the step of each."""
    pieces, steps = [pa.Table.from_batches([], LINK_SCHEMA)], [np.empty(0, np.int64)]
    for column, link in links.items():
        late = np.flatnonzero((link.steps > own.steps[link.rows]) & (link.steps < step_count))
        late = late[np.argsort(own.positions[link.rows[late]])]
        if len(late):
            arrays = [own.positions[link.rows[late]], [column] * len(late), link.keys[late]]
            pieces.append(pa.table(arrays, schema=LINK_SCHEMA))
            steps.append(link.steps[late])
    order = np.argsort(np.concatenate(steps), kind="stable")
    return pa.concat_tables(pieces).take(from_numpy(order)), np.concatenate(steps)[order]
