"""From a task file to its data, through the cache. DuckDB and pandas are imported only to build."""

from pathlib import Path

import msgspec

from relbox import files
from relbox.data.source import TaskData
from relbox.settings import Settings
from relbox.userdb.built import BuiltDatabase, BuiltTables, BuiltTask, task_data
from relbox.userdb.spec import DatabaseFile
from relbox.userdb.spec_reader import read_task
from relbox.userdb.store import cached


def load_database(database: DatabaseFile, settings: Settings) -> BuiltDatabase:
    def build(folder: Path) -> BuiltTables:
        from relbox.userdb.database import build_database

        return build_database(database, folder)

    stamps = [
        files.file_stamp(part)
        for table in database.tables
        for path in database.files(table)
        # SQLite and DuckDB keep their latest rows in a log beside the file.
        for part in (path, Path(f"{path}-wal"), Path(f"{path}.wal"))
        if part.is_file() and part.stat().st_size
    ]
    # The order of tables and of keys is part of the result, so it is part of the digest.
    description = msgspec.json.encode(database.tables).decode()
    folder, built = cached(settings, ["database", description, stamps], BuiltTables, build)
    return BuiltDatabase(folder, built.tables, built.findings)


def load_task(path: Path, settings: Settings) -> TaskData:
    """The task's tables and labels, after every check and guard. Raises `RelboxError` for a refused input."""
    task = read_task(path)
    database = load_database(task.database, settings)

    def build(folder: Path) -> BuiltTask:
        from relbox.userdb.labels import build_task

        return build_task(task, database, folder)

    return task_data(task, database, *cached(settings, ["task", database.folder.name, task.spec], BuiltTask, build))
