"""From a task file to its data, through the cache. DuckDB and pandas are imported only to build."""

import datetime
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from relbox.core import cache, files
from relbox.core.settings import Settings
from relbox.sources.user.built import BuiltDatabase, BuiltTables
from relbox.sources.user.built_task import BuiltTask, task_data
from relbox.sources.user.read.sources import open_sources
from relbox.sources.user.spec.database import DatabaseFile
from relbox.sources.user.spec.document import read_mapping
from relbox.sources.user.spec.question import check_question_keys
from relbox.sources.user.spec.task import TaskFile, checked, read_task_database, task_spec, task_with_query
from relbox.tasks.task_data import TaskData

T = TypeVar("T")


def load_task(source: Path | TaskFile, settings: Settings) -> TaskData:
    """The task's tables and labels, after every check and guard. Raises `RelboxError` for a refused input."""
    task = open_task(source, settings)
    database = load_database(task.database, settings, lambda: task_times(task, "val_timestamp", "test_timestamp"))

    def build(folder: Path) -> BuiltTask:
        from relbox.sources.user.build import build_benchmark

        return build_benchmark(task, database, folder, settings.label_seconds)

    key = ["task", database.folder.name, task.spec, task.ask]
    return task_data(task, database, *cached(settings, key, BuiltTask, build))


def open_task(source: Path | TaskFile, settings: Settings) -> TaskFile:
    """A task file of either form. For one with a question, this reads the database."""
    if isinstance(source, TaskFile):
        return source
    if "ask" not in (document := read_mapping(source)):
        return task_with_query(document, source)
    check_question_keys(document, source)
    return _asked(document, read_task_database(document["database"], source), source, settings)


def task_from_question(question: str, database: DatabaseFile, settings: Settings) -> TaskFile:
    """Messages and results call it `question`."""
    return _asked({"database": database.path.name, "ask": question}, database, Path("question"), settings)


def _asked(document: dict[str, Any], database: DatabaseFile, path: Path, settings: Settings) -> TaskFile:
    from relbox.sources.user.ask.syntax import parse

    # A misspelt question is refused before a large database is read.
    question = parse(document["ask"])
    built = load_database(database, settings)

    def build(folder: Path) -> dict[str, Any]:
        from relbox.sources.user.ask.task import task_keys

        return task_keys(question, document, database, built, folder)

    _, keys = cached(settings, ["question", built.folder.name, document], dict[str, Any], build)
    return checked(TaskFile(path, task_spec(keys, path), database, document["ask"]))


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
