"""The database file: its keys, and how they are checked."""

import glob
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from relbox.core.errors import RelboxError
from relbox.sources.user.spec.document import Name, Names, check_choices, convert, doc, read_mapping
from relbox.sources.user.spec.names import ANCHOR_TABLE, as_list, folded, hint, is_hidden, with_home
from relbox.sources.user.spec.urls import PASSWORD_ADVICE, check_postgres, is_url, split_password

ColumnType = Literal["text", "number", "time"]
Quoting = Literal["doubled", "backslash", "none", "backslash-only"]


class CompositeKey(msgspec.Struct, forbid_unknown_fields=True):
    """A foreign key of several columns, in the order of the parent's `pkey`."""

    columns: Names
    table: Name


class TableSpec(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """One table of the database."""

    path: Annotated[
        Name | Names | None,
        doc("A file, folder or pattern, a list of them, or a PostgreSQL URL. Default: NAME.parquet."),
    ] = None
    table: Annotated[Name | None, doc("The table's name inside a database, or its sheet.")] = None
    distinct: Annotated[Name | None, doc("In place of path: TABLE.COLUMN, whose values are this table's rows.")] = None
    pkey: Annotated[Name | Names | None, doc("The primary key: unique and never empty.")] = None
    time_col: Annotated[Name | None, doc("When each row became known, or none. Default: when its parents did.")] = None
    fkeys: Annotated[dict[str, Name | CompositeKey], doc("From a column to its parent table.")] = {}
    columns: Annotated[Names | None, doc("The columns to keep. Default: all.")] = None
    derived: Annotated[dict[str, Name], doc("From a column's name to SQL over the same row.")] = {}
    known_in_advance: Annotated[list[Name], doc("Columns whose values were set when the row became known.")] = []
    known_at: Annotated[dict[str, Name], doc("From a column to SQL for when its value became known.")] = {}
    label_only: Annotated[list[Name], doc("Columns that the query may read and no method gets.")] = []
    types: Annotated[dict[str, ColumnType], doc("The types of columns that could be read in two ways.")] = {}
    time_format: Annotated[
        Name | dict[str, Name] | None,
        doc("A strptime format, excel, julian, or epoch_UNIT from seconds to nanoseconds; or one for each column."),
    ] = None
    two_digit_years_from: Annotated[
        Annotated[int, Meta(ge=1678, le=2162)] | None, doc("The first of the hundred years that two digits can mean.")
    ] = None
    timezone: Annotated[Name | None, doc("The zone of times that state none, such as Europe/Berlin.")] = None
    encoding: Annotated[Name, doc("The encoding of a text file.")] = "utf-8"
    separator: Annotated[Annotated[str, Meta(min_length=1, max_length=1)] | None, doc("Between fields.")] = None
    quoting: Annotated[Quoting | None, doc("How a text file protects separators and quotes inside values.")] = None
    decimal: Annotated[Literal[".", ","] | None, doc("The decimal mark of a text file.")] = None
    null_values: Annotated[list[str], doc("Further spellings of a missing value in a text file.")] = []

    @property
    def key(self) -> list[str]:
        return as_list(self.pkey)

    @property
    def url(self) -> str | None:
        return next(filter(is_url, as_list(self.path)), None)

    @property
    def timeless(self) -> bool:
        return self.time_col in ("none", "None")

    @property
    def time_column(self) -> str | None:
        return None if self.timeless else self.time_col

    @property
    def links(self) -> dict[str, CompositeKey]:
        """Every foreign key in the long form."""
        return {name: CompositeKey([name], to) if isinstance(to, str) else to for name, to in self.fkeys.items()}

    @property
    def key_columns(self) -> list[str]:
        return [*self.key, *(column for link in self.links.values() for column in link.columns)]

    def paths(self, table: str) -> list[str]:
        return [with_home(path) for path in as_list(self.path or f"{table}.parquet")]

    def mentions(self) -> Iterator[tuple[str, str]]:
        """Each column that the description names, after the key that names it."""
        named: dict[str, Iterable[str]] = {
            "pkey": self.key,
            "time_col": as_list(self.time_column),
            "fkeys": self.key_columns[len(self.key) :],
            "columns": self.columns or (),
            "known_in_advance": self.known_in_advance,
            "known_at": self.known_at,
            "label_only": self.label_only,
            "types": self.types,
            "time_format": self.time_format if isinstance(self.time_format, dict) else (),
        }
        return ((key, column) for key, columns in named.items() for column in columns)


@dataclass(frozen=True)
class DatabaseFile:
    path: Path
    tables: dict[str, TableSpec]

    def where(self, table: str) -> str:
        return f"{self.path}: {table}"

    def origin(self, table: str) -> tuple[str, str]:
        """The table and the column whose values make a `distinct` table. Either name may hold a dot."""
        named = str(self.tables[table].distinct)
        stored = [other for other, spec in self.tables.items() if not spec.distinct]
        if not (fitting := [other for other in stored if named.startswith(f"{other}.") and named != f"{other}."]):
            raise RelboxError(
                f"{self.where(table)}.distinct: expected TABLE.COLUMN of a stored table, got {named!r}. "
                f"{hint(named.partition('.')[0], stored)}"
            )
        other = max(fitting, key=len)
        return other, named[len(other) + 1 :]

    def root(self, table: str) -> Path:
        """The deepest folder that the table's `path` names in full."""
        folders = []
        for pattern in self.tables[table].paths(table):
            path = self.path.parent / pattern
            folders.append(next(folder for folder in (path, *path.parents) if folder.is_dir()).parts)
        return Path(
            *(parts[0] for parts in itertools.takewhile(lambda p: len(set(p)) == 1, zip(*folders, strict=False)))
        )

    def files(self, table: str) -> list[Path]:
        """The table's files, if it has any. Those of one pattern or folder are in the order of their names."""
        if self.tables[table].distinct or self.tables[table].url:
            return []
        found: list[Path] = []
        for pattern in self.tables[table].paths(table):
            path = self.path.parent / pattern
            if path.is_file():
                matches = [path]
            elif path.is_dir():
                inside = (file.relative_to(path) for file in path.rglob("*"))
                matches = [path / file for file in inside if not any(map(is_hidden, file.parts))]
            else:
                names = glob.glob(pattern, root_dir=self.path.parent, recursive=True)  # noqa: PTH207
                matches = [self.path.parent / name for name in names]
            if not (matches := sorted(filter(Path.is_file, matches))):
                beside = [file.name for file in path.parent.glob("*")]
                raise RelboxError(f"{self.where(table)}.path: there is no file {path}. {hint(path.name, beside)}")
            found += matches
        return list(dict.fromkeys(found))


def read_database(path: Path) -> DatabaseFile:
    tables: dict[str, TableSpec] = {}
    for name, description in read_mapping(path).items():
        if not isinstance(name, str) or not name or name.lower() in {ANCHOR_TABLE, *map(str.lower, tables)}:
            raise RelboxError(
                f"{path}: {name!r} cannot name a table. Names differ in more than case, and {ANCHOR_TABLE} is reserved."
            )
        if isinstance(description, dict):
            if isinstance(description.get("quoting"), str):
                check_choices(f"{path}: {name}.quoting", [description["quoting"]], get_args(Quoting))
            if isinstance(types := description.get("types"), dict):
                check_choices(f"{path}: {name}.types", types.values(), get_args(ColumnType))
            for column, link in fkeys.items() if isinstance(fkeys := description.get("fkeys"), dict) else ():
                if isinstance(link, dict):
                    convert(link, CompositeKey, f"{path}: {name}.fkeys.{column}.")
        tables[name] = convert({} if description is None else description, TableSpec, f"{path}: {name}.")
    return checked(DatabaseFile(path, tables))


def checked(database: DatabaseFile) -> DatabaseFile:
    """Refuses a description that contradicts itself, and fills in the keys that follow from `distinct`."""
    for name, table in database.tables.items():
        if table.distinct:
            _link_distinct(database, name)
    for name in database.tables:
        _check_table(database, name)
    if not any(table.time_column and not table.distinct for table in database.tables.values()):
        raise RelboxError(
            f"{database.path}: no table has a `time_col`. Name the column that says when each row became known."
        )
    return database


def _link_distinct(database: DatabaseFile, name: str) -> None:
    table, where, (origin, column) = database.tables[name], database.where(name), database.origin(name)
    stored = database.tables[origin]
    for key in TableSpec.__struct_fields__:
        if key not in ("distinct", "pkey", "time_col", "fkeys") and getattr(table, key) != getattr(TableSpec(), key):
            raise RelboxError(f"{where}.{key}: a `distinct` table has only a key and a time. Remove `{key}`.")
    column = next((other for _, other in stored.mentions() if folded(other) == folded(column)), column)
    table.distinct, table.pkey = f"{origin}.{column}", table.pkey or column
    if len(set(table.key_columns)) > 1 or table.time_column in table.key:
        raise RelboxError(f"{where}: a `distinct` table has one key column, {table.key[0]}, and a time apart from it.")
    if column in (*stored.known_at, *stored.label_only):
        raise RelboxError(f"{where}.distinct: its rows would give away {origin}.{column}, which is not known in time.")
    if not any(link.table == name and link.columns == [column] for link in stored.links.values()):
        link = CompositeKey([column], name)
        stored.fkeys |= {name: link} if column in stored.fkeys else {column: name}


def _check_table(database: DatabaseFile, name: str) -> None:
    table, where = database.tables[name], database.where(name)
    if table.url:
        check_postgres(table.url, f"{where}.path")
        if split_password(table.url)[1] or len(as_list(table.path)) > 1:
            raise RelboxError(f"{where}.path: expected one URL, without a password. {PASSWORD_ADVICE}")
    for column, link in table.links.items():
        check_choices(f"{where}.fkeys.{column}", [link.table], database.tables)
        key = database.tables[link.table].key
        if not key:
            raise RelboxError(f"{where}.fkeys.{column}: {link.table} has no primary key. Give it a `pkey`.")
        if len(key) != len(link.columns):
            raise RelboxError(
                f"{where}.fkeys.{column}: the key of {link.table} is {key}, but the link has {link.columns}. "
                f"Write `{column}: {{columns: [...], table: {link.table}}}` with one column for each."
            )
    for key_name, names in ("pkey", table.key), ("columns", table.columns or []):
        if len(set(names)) < len(names):
            raise RelboxError(f"{where}.{key_name}: a column is listed twice in {names}. List each once.")
    for key_name, late in ("known_at", table.known_at), ("label_only", table.label_only):
        for column in late:
            if column in (*table.key, table.time_column, *table.known_in_advance):
                raise RelboxError(
                    f"{where}.{key_name}: {column!r} is known with its row, as `pkey`, `time_col` or "
                    "`known_in_advance` says. Remove it from one of them."
                )
    for key_name, column in table.mentions() if table.columns else ():
        if key_name in ("pkey", "time_col", "fkeys") and column not in [*(table.columns or ()), *table.derived]:
            raise RelboxError(f"{where}.columns: it lacks {column!r}, which `{key_name}` names. Add it to the list.")
