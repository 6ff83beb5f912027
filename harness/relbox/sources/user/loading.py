"""From a task file to its data, through the cache. DuckDB and pandas are imported only to build."""

import datetime
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from relbox.core import cache, files
from relbox.core.settings import Settings
from relbox.sources.user.built import BuiltDatabase, BuiltTables
from relbox.sources.user.built_task import BuiltTask, task_data
from relbox.sources.user.read.sources import open_sources
from relbox.sources.user.spec.database import DatabaseFile
from relbox.sources.user.spec.task import TaskFile, as_task
from relbox.tasks.task_data import TaskData

T = TypeVar("T")


def load_task(source: Path | TaskFile, settings: Settings, *, time_limit: float | None = None) -> TaskData:
    """The task's tables and labels, after every check and guard. Raises `RelboxError` for a refused input.

    `time_limit` is for building the labels, in seconds.
    """
    task = as_task(source)
    database = load_database(task.database, settings, lambda: task_times(task, "val_timestamp", "test_timestamp"))

    def build(folder: Path) -> BuiltTask:
        from relbox.sources.user.build import build_benchmark

        return build_benchmark(task, database, folder, time_limit)

    key = ["task", database.folder.name, task.spec, task.drops_unlabelled]
    return task_data(task, database, *cached(settings, key, BuiltTask, build))


def task_times(task: TaskFile, *keys: str) -> list[datetime.datetime]:
    """The times that the task file gives under these keys."""
    from relbox.sources.user.labels.schedule import read_time

    keys = tuple("test_timestamp" if getattr(task.spec, key) == "test_timestamp" else key for key in keys)
    return [read_time(task, key) for key in keys if getattr(task.spec, key)]


def load_database(
    database: DatabaseFile, settings: Settings, cutoffs: Callable[[], Sequence[datetime.datetime]] = tuple
) -> BuiltDatabase:
    """No column's type is decided by rows after one of the `cutoffs`. Those are asked for only if it could be."""

    def build(folder: Path) -> BuiltTables:
        from relbox.sources.user.read.database import build_database

        return build_database(database, sources, folder)

    # As text, because the order of the tables and of their keys is part of the result.
    description = msgspec.json.encode(database.tables).decode()
    with open_sources(database) as sources:
        versions = [source.version() for source in sources.values()]
        folder, built = cached(settings, ["database", description, versions], BuiltTables, build)
    return _typed_as_of(database, BuiltDatabase(folder, built.tables, built.findings), cutoffs, settings)


def _typed_as_of(
    database: DatabaseFile, built: BuiltDatabase, cutoffs: Callable[[], Sequence[datetime.datetime]], settings: Settings
) -> BuiltDatabase:
    columns: dict[str, list[str]] = {}
    for table, rows in built.tables.items():
        for column, change in rows.type_changes.items():
            if any(change.first <= cutoff < change.changed for cutoff in cutoffs()):
                columns.setdefault(table, []).append(column)
    if not columns:
        return built

    def build(folder: Path) -> BuiltTables:
        from relbox.sources.user.read.early_types import retype

        return retype(database, built, columns, folder)

    folder, retyped = cached(settings, ["retyped", built.folder.name, columns], BuiltTables, build)
    return BuiltDatabase(folder, retyped.tables, retyped.findings)


def cached(settings: Settings, inputs: object, kind: type[T], build: Callable[[Path], T]) -> tuple[Path, T]:
    """The folder that `build` fills for these inputs and this code, and what it returned."""
    entry = cache.entry_path(settings.cache, "userdb", [_code_digest(), inputs])
    return entry, cache.cached(entry, kind, build)


@functools.cache
def _code_digest() -> str:
    return files.value_digest([files.file_digest(path) for path in sorted(Path(__file__).parent.rglob("*.py"))])
