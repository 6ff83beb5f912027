"""The database file and the task file: their keys, how they are validated, and their JSON Schemas."""

import glob
import os
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from relbox.core.errors import RelboxError
from relbox.core.spelling import nearest
from relbox_sdk import TaskType

ANCHOR_TABLE = "timestamp_df"

Name = Annotated[str, Meta(min_length=1)]
Names = Annotated[list[Name], Meta(min_length=1)]
ColumnType = Literal["text", "number", "time"]
Guard = Literal["after-window", "ignores-window"]


def _doc(text: str) -> Meta:
    return Meta(description=text)


class CompositeKey(msgspec.Struct, forbid_unknown_fields=True):
    """A foreign key of several columns, in the order of the parent's `pkey`."""

    columns: Names
    table: Name


class TableSpec(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """One table of the database."""

    path: Annotated[Name | Names | None, _doc("A file, folder or pattern, or a list. Default: NAME.parquet.")] = None
    table: Annotated[Name | None, _doc("The table's name inside a DuckDB or SQLite file.")] = None
    pkey: Annotated[Name | Names | None, _doc("The primary key: unique and never empty.")] = None
    time_col: Annotated[Name | None, _doc("When each row became known.")] = None
    fkeys: Annotated[dict[str, Name | CompositeKey], _doc("From a column to its parent table.")] = {}
    columns: Annotated[Names | None, _doc("The columns to keep. Default: all.")] = None
    derived: Annotated[dict[str, Name], _doc("From a column's name to SQL over the same row.")] = {}
    known_in_advance: Annotated[list[Name], _doc("Columns whose values were set when the row became known.")] = []
    types: Annotated[dict[str, ColumnType], _doc("The types of columns that could be read in two ways.")] = {}
    time_format: Annotated[
        Name | dict[str, Name] | None,
        _doc(
            "A strptime format, excel, or epoch_seconds, _milliseconds, _microseconds or _nanoseconds; or one a column."
        ),
    ] = None
    timezone: Annotated[Name | None, _doc("The zone of times that state none, such as Europe/Berlin.")] = None
    encoding: Annotated[Name, _doc("The encoding of a text file.")] = "utf-8"
    separator: Annotated[Annotated[str, Meta(min_length=1, max_length=1)] | None, _doc("Between fields.")] = None
    decimal: Annotated[Literal[".", ","] | None, _doc("The decimal mark of a text file.")] = None
    null_values: Annotated[list[str], _doc("Further spellings of a missing value in a text file.")] = []

    @property
    def key(self) -> list[str]:
        return as_list(self.pkey)

    @property
    def links(self) -> dict[str, CompositeKey]:
        """Every foreign key in the long form."""
        return {name: CompositeKey([name], to) if isinstance(to, str) else to for name, to in self.fkeys.items()}

    @property
    def key_columns(self) -> list[str]:
        return [*self.key, *(column for link in self.links.values() for column in link.columns)]

    def mentions(self) -> Iterator[tuple[str, str]]:
        """Each column that the description names, after the key that names it."""
        named: dict[str, Iterable[str]] = {
            "pkey": self.key,
            "time_col": as_list(self.time_col),
            "fkeys": self.key_columns[len(self.key) :],
            "columns": self.columns or (),
            "known_in_advance": self.known_in_advance,
            "types": self.types,
            "time_format": self.time_format if isinstance(self.time_format, dict) else (),
        }
        return ((key, column) for key, columns in named.items() for column in columns)


class TaskSpec(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A prediction task on a database."""

    database: Annotated[Name, _doc("The database file, relative to this one.")]
    entity_table: Annotated[Name, _doc("The table whose rows receive predictions.")]
    entity_col: Annotated[Name | Names, _doc("The query's column with the entity's key, or its columns.")]
    time_col: Annotated[Name, _doc("The query's column with the anchor.")]
    target_col: Annotated[Name, _doc("The query's column with the label.")]
    task_type: TaskType
    timedelta: Annotated[Name, _doc("The label window and the anchors' spacing, such as 30 days or 1 month.")]
    val_timestamp: Annotated[Name, _doc("The first validation anchor.")]
    test_timestamp: Annotated[Name, _doc("The first test anchor.")]
    query: Annotated[Name, _doc("DuckDB SQL over the tables and timestamp_df. {timedelta} is the window.")]
    num_eval_timestamps: Annotated[int, Meta(ge=1), _doc("At most this many validation and test anchors each.")] = 1
    train_timestamp: Annotated[Name | None, _doc("No training anchor is earlier than this.")] = None
    entities: Annotated[
        Literal["all"] | list[str | int] | msgspec.UnsetType, _doc("Whom to forecast for, unless ids are given.")
    ] = msgspec.UNSET
    at_timestamp: Annotated[Name | None, _doc("When to forecast from: a time, or test_timestamp.")] = None
    waive: Annotated[dict[Guard, Name], _doc("From a guard to the reason why this task may fail it.")] = {}

    @property
    def entity_columns(self) -> list[str]:
        return as_list(self.entity_col)


@dataclass(frozen=True)
class DatabaseFile:
    path: Path
    tables: dict[str, TableSpec]

    def where(self, table: str) -> str:
        return f"{self.path}: {table}"

    def files(self, table: str) -> list[Path]:
        """The table's files. Those of one pattern or folder are in the order of their names."""
        found: list[Path] = []
        for pattern in as_list(self.tables[table].path or f"{table}.parquet"):
            path = self.path.parent / with_home(pattern)
            if path.is_file():
                matches = [path]
            elif path.is_dir():
                inside = (file.relative_to(path) for file in path.rglob("*"))
                matches = [path / file for file in inside if not any(part[0] in "._" for part in file.parts)]
            else:
                names = glob.glob(with_home(pattern), root_dir=self.path.parent, recursive=True)  # noqa: PTH207
                matches = [self.path.parent / name for name in names]
            if not (matches := sorted(filter(Path.is_file, matches))):
                beside = [file.name for file in path.parent.glob("*")]
                raise RelboxError(f"{self.where(table)}.path: there is no file {path}. {hint(path.name, beside)}")
            found += matches
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class TaskFile:
    path: Path
    spec: TaskSpec
    database: DatabaseFile

    def refuse(self, key: str, message: str) -> RelboxError:
        return RelboxError(f"{self.path}: {key}: {message}")


def as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def with_home(path: str) -> str:
    """Unlike pathlib's, this leaves a name such as ~notes.csv alone."""
    return os.path.expanduser(path)  # noqa: PTH111


def folded(column: str) -> str:
    """Column names are the same, as in SQL, if they differ only in case or in how an accent is encoded."""
    return unicodedata.normalize("NFC", column).lower()


def hint(wrong: object, valid: Iterable[str]) -> str:
    """The nearest valid spelling, or else the choices."""
    choices = list(dict.fromkeys(valid))
    if near := nearest(wrong, choices):
        return f"Did you mean {near!r}?"
    return f"Choose from: {', '.join(choices[:30])}." if choices else "Correct it."


def json_schemas() -> dict[str, dict[str, Any]]:
    database = Annotated[dict[str, TableSpec | None], Meta(min_length=1, description="From table name to table.")]
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {"database": header | msgspec.json.schema(database), "task": header | msgspec.json.schema(TaskSpec)}
