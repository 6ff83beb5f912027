"""Choosing the `TableSource` of each table that a database file describes."""

import contextlib
from collections.abc import Iterator

from relbox.sources.user.read.formats.files import Files
from relbox.sources.user.read.source import TableSource
from relbox.sources.user.spec.database import DatabaseFile


@contextlib.contextmanager
def open_sources(database: DatabaseFile) -> Iterator[dict[str, TableSource]]:
    """The source of each stored table. A `distinct` table has none."""
    yield {
        table: Files(table, spec, database.files(table), database.where(table))
        for table, spec in database.tables.items()
        if not spec.distinct
    }
