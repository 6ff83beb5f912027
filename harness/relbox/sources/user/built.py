"""What the cache holds about a built database. Reading it needs neither DuckDB nor pandas."""

import datetime
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

PRIVATE = "relbox:"
"""Starts the names of the columns and tables that relbox adds."""


class BuiltLink(msgspec.Struct, kw_only=True):
    parent: str
    one_to_one: bool


class BuiltTable(msgspec.Struct, kw_only=True):
    """A Parquet file with the columns that methods see and, where those differ, the user's own values beside them."""

    file: str
    rows: int
    first: datetime.datetime | None
    last: datetime.datetime | None
    pkey_col: str | None
    time_col: str | None
    links: dict[str, BuiltLink]
    features: list[str]
    """The columns that are neither key nor time."""
    own: dict[str, str]
    """From each of the user's columns to the file's column that holds its values."""

    @property
    def private(self) -> list[str]:
        return [stored for name, stored in self.own.items() if stored != name]


class BuiltTables(msgspec.Struct):
    tables: dict[str, BuiltTable]
    findings: list[str]


@dataclass(frozen=True)
class BuiltDatabase:
    folder: Path
    tables: dict[str, BuiltTable]
    findings: list[str]

    def path(self, table: str) -> Path:
        return self.folder / self.tables[table].file

    @property
    def first(self) -> datetime.datetime:
        return min(table.first for table in self.tables.values() if table.first)

    @property
    def last(self) -> datetime.datetime:
        return max(table.last for table in self.tables.values() if table.last)


def read_parquet(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read()
