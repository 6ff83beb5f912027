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


class TypeChange(msgspec.Struct, kw_only=True):
    """A text column holds nothing but values of `kind` from the time `first` until just before `changed`."""

    kind: str
    first: datetime.datetime
    changed: datetime.datetime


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
    """The columns that methods get and that are neither key nor time."""
    own: dict[str, str]
    """From each of the user's columns to the file's column that holds its values."""
    hidden: list[str] = []
    """Further columns that methods do not get from this table: unnamed, `label_only` and `known_at` ones."""
    known_at: dict[str, str] = {}
    """From each late column to the file's column with the time at which it became known, which is null for never."""
    waits: dict[str, tuple[str, ...]] = {}
    """From each late column to the user's expressions, of which that time is the latest."""
    inherits_time: bool = False
    """Whether `time_col` is the time of the row's parents. It is then none of the user's columns."""
    part_of: str | None = None
    """The user's table whose late columns this one holds. The database file does not describe this one."""
    type_changes: dict[str, TypeChange] = {}

    @property
    def private(self) -> list[str]:
        return [stored for name, stored in self.own.items() if stored != name] + self.hidden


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
