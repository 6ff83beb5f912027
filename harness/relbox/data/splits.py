"""The inner and outer splits of a task, as cached Parquet files, and the labels that the harness keeps back."""

import datetime
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from relbox import cache, files
from relbox.data.censor import TIME, TableFile, censor_table, count_rows, plain, write_table
from relbox.data.fingerprint import table_fingerprint
from relbox.data.source import SourceTable, TaskData
from relbox.errors import RelboxError
from relbox.settings import Settings
from relbox_sdk import Task
from relbox_sdk.arrays import from_numpy, to_numpy

# Part of every cache key. Raise it when censoring writes something else than before.
_CENSOR_VERSION = 1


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
        return files.value_digest([self.database_fingerprint, self.task, labels])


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
        named = {"task": files.value_digest([self.inner.task, self.inner.cutoff, self.outer.cutoff])}
        for phase, split in (("inner", self.inner), ("outer", self.outer)):
            named |= {f"{phase}/db/{name}": table.fingerprint for name, table in split.tables.items()}
            named |= {f"{phase}/labels/{part}": table.fingerprint for part, table in split.labels.items()}
        return named | {"test labels": table_fingerprint(self.test)}


def make_splits(data: TaskData, settings: Settings) -> Splits:
    try:
        inner, inner_rows = _split(data, data.val_cutoff, ("train", "val"), settings)
        outer, outer_rows = _split(data, data.test_cutoff, ("train", "val", "test"), settings)
    except pa.ArrowException as error:
        raise RelboxError(f"The data of {data.name} cannot be read: {error}") from None
    return Splits(inner=inner, outer=outer, val=inner_rows["val"], test=outer_rows["test"])


def inner_split(data: TaskData, settings: Settings) -> SplitFiles:
    return make_splits(data, settings).inner


def outer_split(data: TaskData, settings: Settings) -> SplitFiles:
    return make_splits(data, settings).outer


def censor_database(
    tables: Mapping[str, SourceTable], cutoff: datetime.datetime, settings: Settings
) -> dict[str, TableFile]:
    """The database as of `cutoff`, shared by every task with that cut-off."""

    def build(folder: Path) -> dict[str, TableFile]:
        censored = {}
        name = ""
        try:
            parent_rows = {}
            for name in {parent for table in tables.values() for parent in table.fkeys.values()}:
                parent_rows[name] = count_rows(tables[name], cutoff)
            for position, name in enumerate(tables):
                censored[name] = censor_table(tables[name], cutoff, parent_rows, folder / f"{position}.parquet")
        except pa.ArrowException as error:
            raise RelboxError(f"{tables[name].path} cannot be read ({error}); fetch or write it again.") from None
        return censored

    sources = [(name, table, list(table.fkeys), files.file_stamp(table.path)) for name, table in tables.items()]
    entry = cache.entry_path(settings.cache, "censored", [_CENSOR_VERSION, cutoff, sources])
    return {name: _located(table, entry) for name, table in cache.cached(entry, dict[str, TableFile], build).items()}


def label_file(rows: pa.Table, task: Task, settings: Settings) -> TableFile:
    """Label rows, or anchors, as a file in their given order."""
    keys = {task.entity_col: task.entity_table}
    entry = cache.entry_path(settings.cache, "labels", [_CENSOR_VERSION, table_fingerprint(rows), keys])

    def build(folder: Path) -> TableFile:
        return write_table([rows], rows.schema, folder / "rows.parquet", time_col=task.time_col, fkeys=keys)

    return _located(cache.cached(entry, TableFile, build), entry)


def _split(
    data: TaskData, cutoff: datetime.datetime, parts: tuple[str, ...], settings: Settings
) -> tuple[SplitFiles, dict[str, pa.Table]]:
    task = data.task
    tables = censor_database(data.tables, cutoff, settings)
    labels, scored = {}, {}
    for part in parts:
        rows = _ordered(getattr(data, part), task, tables[task.entity_table].rows)
        if not rows.num_rows:
            raise RelboxError(f"{data.name} has no {part} rows of entities that exist at {cutoff}.")
        sent = rows.select([task.time_col, task.entity_col]) if part == "test" else rows
        labels[part] = label_file(sent, task, settings)
        if part != "train":
            scored[part] = rows
    return SplitFiles(task=task, cutoff=cutoff, tables=tables, labels=labels), scored


def _ordered(rows: pa.Table, task: Task, entity_count: int) -> pa.Table:
    """The rows of existing entities, sorted by time, then entity, with the task's own columns only."""
    types = {task.time_col: TIME, task.entity_col: pa.int64()}
    if task.target_col in rows.column_names:
        types[task.target_col] = pa.int64() if task.is_binary else pa.float64()
    rows = pa.Table.from_arrays([plain(rows[name]).cast(kind) for name, kind in types.items()], names=list(types))
    if any(column.null_count for column in rows.columns):
        rows = rows.drop_null()
    if not rows.num_rows:
        return rows
    times, entities = to_numpy(rows[task.time_col]), to_numpy(rows[task.entity_col])
    exists = entities < entity_count
    later = np.diff(times)
    if exists.all() and ((later > 0) | ((later == 0) & (entities[1:] > entities[:-1]))).all():
        return rows
    order = np.lexsort((entities, times))
    return rows.take(from_numpy(order[exists[order]]))


def _located(table: TableFile, entry: Path) -> TableFile:
    return msgspec.structs.replace(table, path=str(entry / table.path))
