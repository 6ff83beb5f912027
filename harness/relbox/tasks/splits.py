"""The inner and outer splits of a task, as cached Parquet files, and the labels that the harness keeps back."""

import contextlib
import datetime
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from relbox.core import cache, files
from relbox.core.errors import RelboxError
from relbox.core.fingerprint import table_fingerprint
from relbox.core.settings import Settings
from relbox.tasks import labels
from relbox.tasks.censor import Cut, censor_table, count_rows, read_times
from relbox.tasks.growth import Growth, write_growth
from relbox.tasks.table_file import TableFile, TableWriter
from relbox.tasks.task_data import SourceTable, TaskData
from relbox.tasks.timeline import Timeline, make_timeline
from relbox_sdk import Task
from relbox_sdk.arrays import to_numpy
from relbox_sdk.children import NEVER
from relbox_sdk.wire.messages import from_micros

# Part of every cache key. Raise it when censoring writes something else than before.
_CENSOR_VERSION = 3
_HASHED_FIELDS = ("task_type", "entity_table", "entity_col", "time_col", "target_col", "timedelta")
_HASHED_IF_SET = ("metric", "history", "per_event", "num_classes", "item_table", "k")


def task_identity(task: Task) -> dict[str, object]:
    """What fingerprints hash of a task. Records store them, so a new field of `Task` must not change the result."""
    always = {name: getattr(task, name) for name in _HASHED_FIELDS}
    default = Task(**always)
    return always | {
        name: getattr(task, name) for name in _HASHED_IF_SET if getattr(task, name) != getattr(default, name)
    }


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
        parts = {part: table.fingerprint for part, table in self.labels.items()}
        return files.value_digest([self.database_fingerprint, task_identity(self.task), parts])


@dataclass(frozen=True, kw_only=True)
class Splits:
    inner: SplitFiles
    outer: SplitFiles
    """With the anchors of all steps. Only a method that cannot be stepped is sent this."""
    first: SplitFiles
    """The outer split with the first step's anchors, on which the final fits are made."""
    timeline: Timeline
    growth: Growth | None
    """What the later steps add to the database. None in frozen history."""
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
        named |= {"steps": self.growth.fingerprint} if self.growth else {}
        return named | {"test labels": table_fingerprint(self.test)}


def make_splits(data: TaskData, settings: Settings) -> Splits:
    try:
        return _make_splits(_rolling(data) if data.task.history == "rolling" else data, settings)
    except pa.ArrowException as error:
        raise RelboxError(f"The data of {data.name} cannot be read: {error}") from None


def anchors_of(rows: pa.Table, task: Task) -> pa.Table:
    return rows.select([task.time_col, task.entity_col])


def to_time(nanoseconds: int | np.integer) -> datetime.datetime:
    return from_micros(int(nanoseconds) // 1000)


def _make_splits(data: TaskData, settings: Settings) -> Splits:
    task, cutoffs = data.task, (data.val_cutoff, data.test_cutoff)
    censored = _censorship(data.tables, cutoffs, settings)

    def label_files(counts: Sequence[Mapping[str, int]]) -> list[tuple[dict[str, TableFile], pa.Table]]:
        train_key = table_fingerprint(labels.typed(data.train, task))
        each = zip(cutoffs, counts, (("val",), ("val", "test")), strict=True)
        return [_labels(data, cutoff, count, train_key, parts, settings) for cutoff, count, parts in each]

    with ThreadPoolExecutor(1) as background:
        counts = [{name: censored(name)[position].rows for name in _labelled_tables(task)} for position in (0, 1)]
        labelling = background.submit(label_files, counts)
        tables = [{name: censored(name)[position] for name in data.tables} for position in (0, 1)]
    (inner_labels, val), (outer_labels, test) = labelling.result()
    first = outer = SplitFiles(task=task, cutoff=data.test_cutoff, tables=tables[1], labels=outer_labels)
    test_times = to_numpy(test[task.time_col])
    # A forecast has nothing to hide, so all of its rows are one step.
    step_times = test_times if _is_scored(data) else np.zeros_like(test_times)
    timeline, growth = make_timeline(task, to_numpy(val[task.time_col]), step_times), None
    if len(timeline) > 1:
        anchors = label_file(anchors_of(test, task)[: timeline.bounds[1]], task, settings)
        first = replace(outer, labels=outer_labels | {"test": anchors})
        growth = _growth(data, outer, timeline, settings) if task.history == "rolling" else None
    return Splits(
        inner=SplitFiles(task=task, cutoff=data.val_cutoff, tables=tables[0], labels=inner_labels),
        outer=outer,
        first=first,
        timeline=timeline,
        growth=growth,
        val=val,
        test=test,
    )


def _is_scored(data: TaskData) -> bool:
    return data.task.target_col in data.test.column_names


def _labelled_tables(task: Task) -> list[str]:
    return [task.entity_table, *filter(None, [task.item_table])]


def _rolling(data: TaskData) -> TaskData:
    """The database reaches to the last validation anchor while tuning, and to the first test anchor in a final fit."""
    task = data.task
    times = {name: read_times(data.tables[name]) for name in _labelled_tables(task)}
    changes: dict[str, Any] = {}
    for part in ("train", "val", "test") if _is_scored(data) else ("train", "val"):
        rows = changes[part] = labels.existing_at_anchor(labels.typed(getattr(data, part), task), task, times)
        if len(rows) and part != "train":
            anchors = to_numpy(rows[task.time_col])
            changes[f"{part}_cutoff"] = to_time(anchors.max() if part == "val" else anchors.min())
    return replace(data, **changes)


def _growth(data: TaskData, outer: SplitFiles, timeline: Timeline, settings: Settings) -> Growth:
    events = [data.task.entity_table, data.task.item_table] if data.task.per_event else None
    states = {name: _state(table) for name, table in data.tables.items()}
    key = [_CENSOR_VERSION, "steps", states, events, timeline.starts.tolist(), timeline.ends.tolist()]
    entry = cache.entry_path(settings.cache, "censored", key)
    growth = cache.cached(
        entry, Growth, functools.partial(write_growth, data.tables, outer.tables, data.task, timeline)
    )
    return msgspec.structs.replace(growth, folder=str(entry))


def _state(table: SourceTable) -> object:
    """What a cache entry made from the table depends on."""
    return [table, list(table.fkeys), files.file_stamp(table.path)]


def label_file(rows: pa.Table, task: Task, settings: Settings) -> TableFile:
    """Label rows, or anchors, as a file in their given order."""
    return _label_file(lambda: rows, table_fingerprint(rows), task, settings)


def _censorship(
    tables: Mapping[str, SourceTable], cutoffs: Sequence[datetime.datetime], settings: Settings
) -> Callable[[str], list[TableFile]]:
    """From a table's name to its file at each cut-off, which every task with that cut-off shares."""
    states = {name: _state(table) for name, table in tables.items()}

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
        return list(map(TableFile.inside, cache.cached_together(entries, TableFile, build), entries))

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

    return cache.cached(entry, TableFile, build).inside(entry)


def _labels(
    data: TaskData,
    cutoff: datetime.datetime,
    counts: Mapping[str, int],
    train_key: str,
    parts: tuple[str, ...],
    settings: Settings,
) -> tuple[dict[str, TableFile], pa.Table]:
    """The files of `train` and `parts`, and the rows of the last part, on which the split is scored."""
    task = data.task

    def ordered(part: str) -> pa.Table:
        # In rolling history the later steps bring the test rows' entities and items.
        arrive_later = part == "test" and task.history == "rolling" and _is_scored(data)
        existing = dict.fromkeys(counts, NEVER) if arrive_later else counts
        rows = labels.ordered(labels.typed(getattr(data, part), task), task, existing)
        if not rows.num_rows:
            raise RelboxError(f"{data.name} has no {part} rows of entities that exist at {cutoff}.")
        return rows

    written = {"train": _label_file(lambda: ordered("train"), [train_key, counts], task, settings)}
    for part in parts:
        rows = ordered(part)
        written[part] = label_file(anchors_of(rows, task) if part == "test" else rows, task, settings)
    return written, rows
