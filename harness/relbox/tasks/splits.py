"""The inner and outer splits of a task, as cached Parquet files, and the labels that the harness keeps back."""

import contextlib
import datetime
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from relbox.core import cache, files
from relbox.core.errors import RelboxError
from relbox.core.fingerprint import table_fingerprint
from relbox.core.settings import Settings
from relbox.tasks.censor import Cut, censor_table, count_rows, plain
from relbox.tasks.table_file import TIME, TableFile, TableWriter
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task
from relbox_sdk.arrays import from_numpy, to_numpy

# Part of every cache key. Raise it when censoring writes something else than before.
_CENSOR_VERSION = 3
_HASHED_FIELDS = ("task_type", "entity_table", "entity_col", "time_col", "target_col", "timedelta")


def task_identity(task: Task) -> dict[str, object]:
    """What fingerprints hash of a task. Records store them, so a new field of `Task` must not change the result."""
    return {name: getattr(task, name) for name in _HASHED_FIELDS}


@dataclass(frozen=True, kw_only=True)
class SplitFiles:
    """Everything that a method is sent in one phase."""

    task: Task
    cutoff: datetime.datetime
    tables: Mapping[str, TableFile]
    labels: Mapping[str, TableFile]
    """`train` and `val`, and in the outer split `test`, which has no target column."""

    @property
    def database_fingerprint(self) -> str:
        return files.value_digest([self.cutoff, [(name, table.fingerprint) for name, table in self.tables.items()]])

    @property
    def fingerprint(self) -> str:
        labels = {part: table.fingerprint for part, table in self.labels.items()}
        return files.value_digest([self.database_fingerprint, task_identity(self.task), labels])


@dataclass(frozen=True, kw_only=True)
class Splits:
    inner: SplitFiles
    outer: SplitFiles
    val: pa.Table
    """The rows on which trials are scored."""
    test: pa.Table
    """The outer split's test rows, with their labels unless the task is a forecast."""

    @functools.cached_property
    def fingerprints(self) -> dict[str, str]:
        named = {"task": files.value_digest([task_identity(self.inner.task), self.inner.cutoff, self.outer.cutoff])}
        for phase, split in (("inner", self.inner), ("outer", self.outer)):
            named |= {f"{phase}/db/{name}": table.fingerprint for name, table in split.tables.items()}
            named |= {f"{phase}/labels/{part}": table.fingerprint for part, table in split.labels.items()}
        return named | {"test labels": table_fingerprint(self.test)}


def make_splits(data: TaskData, settings: Settings) -> Splits:
    cutoffs = (data.val_cutoff, data.test_cutoff)
    censored = _censorship(data.tables, cutoffs, settings)

    def labels(counts: Sequence[int]) -> list[tuple[dict[str, TableFile], pa.Table]]:
        train_key = table_fingerprint(_typed(data.train, data.task))
        each = zip(cutoffs, counts, (("val",), ("val", "test")), strict=True)
        return [_labels(data, cutoff, count, train_key, parts, settings) for cutoff, count, parts in each]

    try:
        with ThreadPoolExecutor(1) as background:
            labelling = background.submit(labels, [table.rows for table in censored(data.task.entity_table)])
            tables = [{name: censored(name)[position] for name in data.tables} for position in (0, 1)]
        (inner_labels, val), (outer_labels, test) = labelling.result()
    except pa.ArrowException as error:
        raise RelboxError(f"The data of {data.name} cannot be read: {error}") from None
    return Splits(
        inner=SplitFiles(task=data.task, cutoff=data.val_cutoff, tables=tables[0], labels=inner_labels),
        outer=SplitFiles(task=data.task, cutoff=data.test_cutoff, tables=tables[1], labels=outer_labels),
        val=val,
        test=test,
    )


def label_file(rows: pa.Table, task: Task, settings: Settings) -> TableFile:
    """Label rows, or anchors, as a file in their given order."""
    return _label_file(lambda: rows, table_fingerprint(rows), task, settings)


def _censorship(
    tables: Mapping[str, SourceTable], cutoffs: Sequence[datetime.datetime], settings: Settings
) -> Callable[[str], list[TableFile]]:
    """From a table's name to its file at each cut-off, which every task with that cut-off shares."""
    states = {name: [table, list(table.fkeys), files.file_stamp(table.path)] for name, table in tables.items()}

    @functools.cache
    def rows_of(name: str, cutoff: datetime.datetime) -> int:
        with _reading(tables[name]):
            return count_rows(tables[name], cutoff)

    @functools.cache
    def censored(name: str) -> list[TableFile]:
        table = tables[name]

        def entry_at(cutoff: datetime.datetime) -> Path:
            # A table that has no time, nor a parent with one, is the same at every cut-off.
            key = [[states[each], tables[each].time_col and cutoff] for each in (name, *table.fkeys.values())]
            return cache.entry_path(settings.cache, "censored", [_CENSOR_VERSION, key])

        def build(folders: Mapping[Path, Path]) -> list[TableFile]:
            cuts = []
            for entry, folder in folders.items():
                cutoff = cutoffs[entries.index(entry)]
                parent_rows = {parent: rows_of(parent, cutoff) for parent in table.fkeys.values()}
                cuts.append(Cut(cutoff, parent_rows, folder / "rows.parquet"))
            with _reading(table):
                return censor_table(table, cuts)

        entries = [entry_at(cutoff) for cutoff in cutoffs]
        return list(map(_located, cache.cached_together(entries, TableFile, build), entries))

    return censored


@contextlib.contextmanager
def _reading(table: SourceTable) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise RelboxError(f"{table.path} cannot be read ({error}); fetch or write it again.") from None


def _label_file(make_rows: Callable[[], pa.Table], key: object, task: Task, settings: Settings) -> TableFile:
    """`key` determines the rows, which are made only if no file holds them yet."""
    entry = cache.entry_path(settings.cache, "labels", [_CENSOR_VERSION, key, task_identity(task)])

    def build(folder: Path) -> TableFile:
        rows = make_rows()
        with contextlib.closing(TableWriter(rows.schema, folder / "rows.parquet")) as writer:
            writer.add(rows)
            return writer.finish(time_col=task.time_col, fkeys={task.entity_col: task.entity_table})

    return _located(cache.cached(entry, TableFile, build), entry)


def _labels(
    data: TaskData,
    cutoff: datetime.datetime,
    entity_count: int,
    train_key: str,
    parts: tuple[str, ...],
    settings: Settings,
) -> tuple[dict[str, TableFile], pa.Table]:
    """The files of `train` and `parts`, and the rows of the last part, on which the split is scored."""
    task = data.task

    def ordered(part: str) -> pa.Table:
        rows = _ordered(_typed(getattr(data, part), task), task, entity_count)
        if not rows.num_rows:
            raise RelboxError(f"{data.name} has no {part} rows of entities that exist at {cutoff}.")
        return rows

    labels = {"train": _label_file(lambda: ordered("train"), [train_key, entity_count], task, settings)}
    for part in parts:
        rows = ordered(part)
        sent = rows.select([task.time_col, task.entity_col]) if part == "test" else rows
        labels[part] = label_file(sent, task, settings)
    return labels, rows


def _typed(rows: pa.Table, task: Task) -> pa.Table:
    """The complete rows, with the task's own columns only."""
    types = {task.time_col: TIME, task.entity_col: pa.int64()}
    if task.target_col in rows.column_names:
        types[task.target_col] = task.kind.label_type
    rows = pa.Table.from_arrays([plain(rows[name]).cast(kind) for name, kind in types.items()], names=list(types))
    return rows.drop_null() if any(column.null_count for column in rows.columns) else rows


def _ordered(rows: pa.Table, task: Task, entity_count: int) -> pa.Table:
    """The rows of existing entities, sorted by time, then entity. Equal rows keep their order."""
    if not rows.num_rows:
        return rows
    times, entities = to_numpy(rows[task.time_col]), to_numpy(rows[task.entity_col])
    exists = np.flatnonzero(entities < entity_count)
    # NumPy's fast sorts: of plain numbers, here with their positions packed in, and stable ones of short integers.
    order = np.sort(entities[exists] * len(rows) + exists) % len(rows)
    moments = np.unique(times)
    ranks = np.searchsorted(moments, times).astype(np.min_scalar_type(len(moments)))
    return rows.take(from_numpy(order[np.argsort(ranks[order], kind="stable")]))


def _located(table: TableFile, entry: Path) -> TableFile:
    return msgspec.structs.replace(table, path=str(entry / table.path))
