"""The inner and outer splits of a task, as cached Parquet files, and the labels that the harness keeps back."""

import contextlib
import datetime
import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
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
_CENSOR_VERSION = 2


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
    stop = threading.Event()
    with ThreadPoolExecutor(1) as background:
        try:
            outer_tables = background.submit(_censor_database, data.tables, data.test_cutoff, settings, stop)
            inner_tables = censor_database(data.tables, data.val_cutoff, settings)
            train_key = table_fingerprint(_typed(data.train, data.task))
            inner, val = _split(data, data.val_cutoff, inner_tables, train_key, ("val",), settings)
            outer, test = _split(data, data.test_cutoff, outer_tables.result(), train_key, ("val", "test"), settings)
        except pa.ArrowException as error:
            raise RelboxError(f"The data of {data.name} cannot be read: {error}") from None
        finally:
            stop.set()
    return Splits(inner=inner, outer=outer, val=val, test=test)


def inner_split(data: TaskData, settings: Settings) -> SplitFiles:
    return make_splits(data, settings).inner


def censor_database(
    tables: Mapping[str, SourceTable], cutoff: datetime.datetime, settings: Settings
) -> dict[str, TableFile]:
    """The database as of `cutoff`, shared by every task with that cut-off."""
    return _censor_database(tables, cutoff, settings, threading.Event())


def label_file(rows: pa.Table, task: Task, settings: Settings) -> TableFile:
    """Label rows, or anchors, as a file in their given order."""
    return _label_file(lambda: rows, table_fingerprint(rows), task, settings)


def _censor_database(
    tables: Mapping[str, SourceTable], cutoff: datetime.datetime, settings: Settings, stop: threading.Event
) -> dict[str, TableFile]:
    states = {
        name: [table, list(table.fkeys), files.file_stamp(table.path), cutoff if table.time_col else None]
        for name, table in tables.items()
    }

    @functools.cache
    def rows_of(name: str) -> int:
        with _reading(tables[name]):
            return count_rows(tables[name], cutoff)

    def censored(name: str, table: SourceTable) -> TableFile:
        def build(folder: Path) -> TableFile:
            parent_rows = {parent: rows_of(parent) for parent in table.fkeys.values()}
            with _reading(table):
                return censor_table(table, cutoff, parent_rows, folder / "rows.parquet", stop)

        # A table that has no time, nor a parent with one, is the same at every cut-off.
        key = [_CENSOR_VERSION, [states[each] for each in (name, *table.fkeys.values())]]
        entry = cache.entry_path(settings.cache, "censored", key)
        return _located(cache.cached(entry, TableFile, build), entry)

    return {name: censored(name, table) for name, table in tables.items()}


@contextlib.contextmanager
def _reading(table: SourceTable) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise RelboxError(f"{table.path} cannot be read ({error}); fetch or write it again.") from None


def _label_file(make_rows: Callable[[], pa.Table], key: object, task: Task, settings: Settings) -> TableFile:
    """`key` determines the rows, which are made only if no file holds them yet."""
    entry = cache.entry_path(settings.cache, "labels", [_CENSOR_VERSION, key, task])

    def build(folder: Path) -> TableFile:
        rows, keys = make_rows(), {task.entity_col: task.entity_table}
        return write_table([rows], rows.schema, folder / "rows.parquet", time_col=task.time_col, fkeys=keys)

    return _located(cache.cached(entry, TableFile, build), entry)


def _split(
    data: TaskData,
    cutoff: datetime.datetime,
    tables: Mapping[str, TableFile],
    train_key: str,
    parts: tuple[str, ...],
    settings: Settings,
) -> tuple[SplitFiles, pa.Table]:
    """The split with `train` and `parts`, and the rows of the last part, on which it is scored."""
    task, entity_count = data.task, tables[data.task.entity_table].rows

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
    return SplitFiles(task=task, cutoff=cutoff, tables=tables, labels=labels), rows


def _typed(rows: pa.Table, task: Task) -> pa.Table:
    """The complete rows, with the task's own columns only."""
    types = {task.time_col: TIME, task.entity_col: pa.int64()}
    if task.target_col in rows.column_names:
        types[task.target_col] = pa.int64() if task.is_binary else pa.float64()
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
