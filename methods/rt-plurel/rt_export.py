"""Writing a split in the layout that relational-transformer reads, and turning it into that library's tensors."""

import datetime
import tempfile
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml

from relbox_sdk import Database, Table, Task
from relbox_sdk.types import is_list, is_text, is_time

DATABASE = "database"
MOST_FOREIGN_KEYS = 5
"""A limit compiled into the sampler, which drops every anchor whose context meets a row with more."""
_READABLE = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_duration, is_time, is_text, is_list)


@dataclass(frozen=True)
class Phase:
    """What the library gets in one export: a database, label rows to learn from, and rows to score."""

    task: Task
    db: Database
    known: Table
    scored: Table
    """Validation rows with their labels, or test anchors."""
    folder: Path
    """The library's `pre_dir`."""

    @cached_property
    def fitted(self) -> pa.Table:
        """The known labels that no anchor could see while their window is open.

        The sampler shows a label to every later anchor. So where windows overlap, some anchor times are left out.
        """
        times = self.known.numpy(self.task.time_col)
        distinct = np.unique(times)[::-1]
        kept = [self._first_scored]
        for time, end in zip(distinct, self.task.window_end(distinct), strict=True):
            if end <= kept[-1]:
                kept.append(time)
        return self.known.arrow.filter(np.isin(times, kept[1:]))

    @property
    def _first_scored(self) -> int:
        return int(self.scored.numpy(self.task.time_col).min())

    @property
    def scored_part(self) -> str:
        return "val" if self.task.target_col in self.scored.schema.names else "test"

    @property
    def scored_order(self) -> np.ndarray:
        """The order of export. The sampler seeds by position, which must not follow the caller's order."""
        keys = [(self.task.time_col, "ascending"), (self.task.entity_col, "ascending")]
        return pc.sort_indices(self.scored.arrow, keys).to_numpy()

    @property
    def label_table(self) -> str:
        name = "task"
        while name in self.db.table_dict:
            name += "_"
        return name

    @property
    def rolls(self) -> bool:
        """Whether a scored row sees the database, and the labels of scored rows, up to its own time."""
        return self.scored_part == "val" and self.task.history == "rolling"

    @property
    def cutoff_seconds(self) -> int:
        seconds = (self.db.cutoff - datetime.datetime(1970, 1, 1)) // datetime.timedelta(seconds=1)
        return seconds if self.rolls else min(seconds, self._first_scored // 10**9)


def export(phase: Phase, embed: Callable[[Path], None], *, placeholder: float = 0.0) -> None:
    """Fill the phase's folder. Test rows need some label, and get `placeholder`."""
    from rt.rustler import preprocess as convert

    with tempfile.TemporaryDirectory() as tables:
        _write_database(phase.db, Path(tables))
        _write_labels(phase, Path(tables, "tasks", phase.label_table), placeholder)
        convert(tables, str(phase.folder), source=DATABASE, skip_tasks=False)
    embed(phase.folder / DATABASE)


def _write_database(db: Database, folder: Path) -> None:
    (folder / "db").mkdir()
    tables = {}
    for name, table in db.table_dict.items():
        keys = list(table.fkey_col_to_pkey_table.items())
        surplus = [column for column, _ in keys[MOST_FOREIGN_KEYS:]]
        if surplus:
            print(f"RT reads {MOST_FOREIGN_KEYS} foreign keys a table, so {name} loses {', '.join(surplus)}.")
        rows = table.read().drop_columns(surplus)
        if table.time_col:
            # The sampler drops fractions of a second, which would show an anchor the rows just after it.
            times = pc.ceil_temporal(rows[table.time_col], unit="second")
            rows = rows.set_column(rows.column_names.index(table.time_col), table.time_col, times)
        pq.write_table(_readable(rows), folder / "db" / f"{_stem(name)}.parquet")
        parents = {column: _stem(parent) for column, parent in keys[:MOST_FOREIGN_KEYS]}
        tables[_stem(name)] = {"pkey": table.pkey_col, "time_col": table.time_col, "fkeys": parents}
    (folder / "manifest.yaml").write_text(yaml.safe_dump({"name": DATABASE, "tables": tables}))


def _stem(table_name: str) -> str:
    return urllib.parse.quote(table_name, safe=" ")


def _readable(rows: pa.Table) -> pa.Table:
    """Leave out what the converter would abort on: infinities, and types such as structs."""
    columns = {}
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            numbers = column.cast(pa.float64())
            columns[name] = pc.if_else(pc.is_finite(numbers), numbers, None)
        elif any(accepts(column.type) for accepts in _READABLE):
            columns[name] = column
    return pa.table(columns)


def _write_labels(phase: Phase, folder: Path, placeholder: float) -> None:
    task = phase.task
    folder.mkdir(parents=True)
    scored = phase.scored.arrow.take(phase.scored_order)
    schema = pa.schema({task.time_col: pa.timestamp("ns"), task.entity_col: pa.int64(), task.target_col: pa.float64()})
    # Contexts reach up to the cut-off inclusive, so a scored row dated on it would show its label, true or
    # placeholder, to every later one. A second later it is out of reach, and still sees the same database.
    times = pc.add(
        scored[task.time_col], pa.scalar(datetime.timedelta(seconds=0 if phase.rolls else 1), pa.duration("ns"))
    )
    labels = scored[task.target_col] if phase.scored_part == "val" else np.full(len(scored), placeholder)
    scored = pa.table([times, scored[task.entity_col], labels], names=schema.names)
    for part, rows in [("train", phase.fitted), (phase.scored_part, scored)]:
        pq.write_table(rows.select(schema.names).cast(schema), folder / f"{part}.parquet")
    manifest = {
        "name": phase.label_table,
        "kind": "forecast",
        "task_type": task.task_type.value,
        "entity_table": _stem(task.entity_table),
        "entity_col": task.entity_col,
        "target_col": task.target_col,
        "time_col": task.time_col,
    }
    (folder / "manifest.yaml").write_text(yaml.safe_dump(manifest))
