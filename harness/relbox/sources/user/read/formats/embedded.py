"""The tables of SQLite and DuckDB files."""

import contextlib
import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from relbox.core.errors import RelboxError
from relbox.sources.user.read.declared import Declared, DeclaredLink
from relbox.sources.user.read.formats.signatures import file_format
from relbox.sources.user.read.source import TableSource, column_names
from relbox.sources.user.spec.limits import MEMORY_LIMIT
from relbox.sources.user.spec.names import hint
from relbox.sources.user.sql.engine import as_refusal, literal, name

_BATCH_ROWS = 50_000


def tables_inside(path: Path) -> dict[str, Declared]:
    """The tables and views of a SQLite or DuckDB file."""
    if file_format(path) == "sqlite":
        with _sqlite(path) as connection:
            return {
                table: Declared(is_view=True) if kind == "view" else _sqlite_keys(connection, table)
                for table, kind in _sqlite_tables(connection).items()
            }
    with _duckdb(path) as engine:
        views = engine.sql("SELECT schema_name, view_name FROM duckdb_views() WHERE database_name = 'file'").fetchall()
        found = {table: Declared() for table in _duckdb_tables(engine)}
        found |= {_duckdb_name(*view): Declared(is_view=True) for view in views if _duckdb_name(*view) in found}
        for schema, table, columns, parent, targets in engine.sql(
            """SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
            FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')
            ORDER BY constraint_index"""
        ).fetchall():
            if parent:
                found[_duckdb_name(schema, table)].links += [
                    DeclaredLink(columns, _duckdb_name(schema, parent), targets)
                ]
            else:
                found[_duckdb_name(schema, table)].pkey = columns
        return found


def _sqlite_tables(connection: sqlite3.Connection) -> dict[str, str]:
    found = connection.execute("SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name")
    return {table: kind for table, kind in found if not table.startswith("sqlite_")}


def _sqlite_keys(connection: sqlite3.Connection, table: str) -> Declared:
    pkey = connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table]).fetchall()
    links: dict[int, DeclaredLink] = {}
    for number, parent, column, target in connection.execute(
        'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq', [table]
    ):
        link = links.setdefault(number, DeclaredLink([], parent, []))
        link.columns.append(column)
        link.parent_columns.extend([target] if target else [])
    return Declared(pkey=[column for (column,) in pkey], links=list(links.values()))


def sqlite_batches(path: Path, table: str, source: TableSource) -> Iterator[pa.Table]:
    """Any column of SQLite may hold values of any type, so all but those of bytes are read as text."""
    with _sqlite(path) as connection:
        _check_table(path, table, _sqlite_tables(connection))
        cursor = connection.execute(f"SELECT * FROM {name(table)}")
        columns = column_names(path, [description[0] for description in cursor.description])
        first_type = "SELECT typeof({0}) FROM {1} WHERE {0} IS NOT NULL LIMIT 1".format
        binary = [connection.execute(first_type(name(c), name(table))).fetchall() == [("blob",)] for c in columns]
        schema = pa.schema((c, pa.binary() if blob else pa.string()) for c, blob in zip(columns, binary, strict=True))
        source.untyped.update(field.name for field in schema if field.type == pa.string())
        yield schema.empty_table()
        while rows := cursor.fetchmany(_BATCH_ROWS):
            cells = [
                [cell if cell is None or (blob and isinstance(cell, bytes)) else str(cell) for cell in column]
                for blob, column in zip(binary, zip(*rows, strict=True), strict=True)
            ]
            yield pa.table(cells, schema=schema)


def duckdb_batches(path: Path, table: str) -> Iterator[pa.Table]:
    with _duckdb(path) as engine, as_refusal(str(path), "Correct the table or view."):
        _check_table(path, table, tables := _duckdb_tables(engine))
        reader = pa.RecordBatchReader.from_stream(engine.sql(f"FROM {tables[table]}"))
        column_names(path, reader.schema.names)
        yield reader.schema.empty_table()
        yield from (pa.table(batch) for batch in reader)


def _check_table(path: Path, table: str, tables: Collection[str]) -> None:
    if table not in tables:
        raise RelboxError(f"{path}: it has no table {table!r}; set `table`. {hint(table, tables)}")


def _duckdb_tables(engine: duckdb.DuckDBPyConnection) -> dict[str, str]:
    """From the name that users write to the name in SQL."""
    found = engine.sql(
        "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'file' ORDER BY ALL"
    )
    return {_duckdb_name(schema, table): f"file.{name(schema)}.{name(table)}" for schema, table in found.fetchall()}


def _duckdb_name(schema: str, table: str) -> str:
    return table if schema == "main" else f"{schema}.{table}"


@contextlib.contextmanager
def _duckdb(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config={"memory_limit": MEMORY_LIMIT, "autoinstall_known_extensions": False}) as engine:
        with as_refusal(str(path), "Close other programs that have the database open."):
            engine.execute(f"ATTACH {literal(path.resolve())} AS file (READ_ONLY)")
        engine.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET temp_directory = ''")
        yield engine


@contextlib.contextmanager
def _sqlite(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise RelboxError(f"{path}: SQLite cannot read it ({error}). Export the database again.") from None
