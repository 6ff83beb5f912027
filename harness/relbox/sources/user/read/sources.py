"""Choosing the `TableSource` of each table that a database file describes."""

import contextlib
from collections.abc import Iterator

from relbox.core.errors import RelboxError
from relbox.sources.user.read.formats import delta
from relbox.sources.user.read.formats.files import Files
from relbox.sources.user.read.formats.postgres import PostgresTable, Server
from relbox.sources.user.read.source import TableSource
from relbox.sources.user.spec.database import DatabaseFile


@contextlib.contextmanager
def open_sources(database: DatabaseFile) -> Iterator[dict[str, TableSource]]:
    """The source of each stored table. A `distinct` table has none. The tables of one server share a snapshot."""
    with contextlib.ExitStack() as stack:
        servers = {url: Server(url, stack) for url in {spec.url for spec in database.tables.values()} if url}
        yield {
            table: PostgresTable(servers[spec.url], spec.table or table, spec) if spec.url else on_disk(database, table)
            for table, spec in database.tables.items()
            if not spec.distinct
        }


def on_disk(database: DatabaseFile, table: str) -> TableSource:
    paths, root, spec = database.files(table), database.root(table), database.tables[table]
    whole = not all((database.path.parent / path).is_file() for path in spec.paths(table))
    # Such folders keep the files of replaced rows, so reading every file would give wrong rows.
    for folder in {folder for path in paths for folder in path.parents} if whole else ():
        if folder == root and len(spec.paths(table)) == 1 and (folder / delta.LOG).is_dir():
            return delta.DeltaFolder(folder)
        if (
            (folder / delta.LOG).is_dir()
            or (folder / ".hoodie").is_dir()
            or any(folder.glob("metadata/*.metadata.json"))
        ):
            raise RelboxError(
                f"{database.where(table)}.path: {folder} is a Delta, Hudi or Iceberg table, in which only some files "
                "count. Give a Delta table's own folder, or export the table as Parquet."
            )
    return Files(table, spec, paths, root, database.where(table))
