"""A table's files as one relation: Parquet, delimited text, or a table of a DuckDB or SQLite database."""

import contextlib
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE
from relbox.sources.user.read import text_files
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.names import hint
from relbox.sources.user.sql.engine import SqlEngine, as_refusal, exact_path, literal, name, parquet

ROW = name(PRIVATE + "row")
_NOT_TABLES = {".xls", ".xlsx", ".xlsm", ".ods", ".json", ".jsonl", ".ndjson", ".feather", ".arrow", ".pkl", ".tar"}


@dataclass(frozen=True)
class Source:
    relation: str
    """SQL for the rows in file order."""
    columns: list[str]
    untyped: bool = False
    """Whether every cell is text whose type is yet to be found."""
    separator: str | None = None
    findings: list[str] = field(default_factory=list)


def file_format(path: Path) -> str:
    """`parquet`, `sqlite`, `duckdb` or `text`, by the file's first bytes."""
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PAR1") or path.suffix.lower() in (".parquet", ".pq"):
        return "parquet"
    if start.startswith(b"SQLite format 3"):
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" else "text"


def open_source(engine: SqlEngine, table: str, spec: TableSpec, paths: Sequence[Path], where: str) -> Source:
    if (size := sum(path.stat().st_size for path in paths)) > limits.MAX_TABLE_BYTES:
        raise RelboxError(
            f"{where}: its files hold {size:,} bytes; the limit is {limits.MAX_TABLE_BYTES:,}. Use fewer."
        )
    parts = [_open_file(engine, spec.table or table, spec, path) for path in paths]
    first = parts[0]
    for path, part in zip(paths, parts, strict=True):
        if differing := set(map(str.lower, part.columns)) ^ set(map(str.lower, first.columns)):
            raise RelboxError(
                f"{where}.path: only one of {paths[0]} and {path} has the column {min(differing)!r}. "
                "The files of one table need the same columns."
            )
        if part.untyped != first.untyped:
            raise RelboxError(f"{where}.path: {paths[0]} and {path} differ in format. Use one format for a table.")
    if len(parts) == 1:
        relation = first.relation
    elif all(file_format(path) == "parquet" for path in paths):
        listed = ", ".join(literal(exact_path(path)) for path in paths)
        relation = f"read_parquet([{listed}], union_by_name = true)"
    else:
        relation = _union([part.relation for part in parts])
    columns = first.columns
    if not first.untyped:
        with as_refusal(str(paths[0]), "Export the table again."):
            columns = [column for column in engine.types(relation) if not column.startswith("__index_level_")]
            if (rows := engine.value(f"SELECT count(*) FROM {relation}")) > limits.MAX_TABLE_ROWS:
                raise RelboxError(f"{where}: it has {rows:,} rows; the limit is {limits.MAX_TABLE_ROWS:,}. Use fewer.")
    findings = [finding for part in parts for finding in part.findings]
    return Source(relation, columns, first.untyped, first.separator, findings)


def tables_inside(engine: SqlEngine, path: Path) -> list[str]:
    """The tables and views of a DuckDB or SQLite file."""
    if file_format(path) == "sqlite":
        with _sqlite(path) as connection:
            found = connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name")
            return [table for (table,) in found if not table.startswith("sqlite_")]
    return list(_duckdb_tables(engine, path))


def _union(relations: list[str]) -> str:
    """A balanced tree, since DuckDB limits the depth of a statement."""
    if len(relations) == 1:
        return relations[0]
    half = len(relations) // 2
    return f"(FROM {_union(relations[:half])} UNION ALL BY NAME FROM {_union(relations[half:])})"


def _open_file(engine: SqlEngine, table: str, spec: TableSpec, path: Path) -> Source:
    kind = file_format(path)
    if kind == "parquet":
        with as_refusal(str(path), "Expected a Parquet file; export it again."):
            return Source(parquet(path), _column_names(path, pq.read_schema(path).names))
    copy = engine.scratch / f"{uuid.uuid4().hex}.parquet"
    if kind == "text":
        if _NOT_TABLES.intersection(map(str.lower, path.suffixes[-2:])):
            raise RelboxError(f"{path}: expected CSV, TSV, Parquet, DuckDB or SQLite. Export the table as one of them.")
        return _text_source(engine, spec, path, copy)
    if table not in (tables := tables_inside(engine, path)):
        raise RelboxError(f"{path}: it has no table {table!r}; set `table`. {hint(table, tables)}")
    if kind == "duckdb":
        with as_refusal(str(path), "Correct the table or view."):
            engine.run(f"CREATE TABLE {name(copy.stem)} AS FROM {_duckdb_tables(engine, path)[table]}")
            return Source(name(copy.stem), _column_names(path, engine.types(name(copy.stem))))
    with _sqlite(path) as connection:
        cursor = connection.execute(f"SELECT * FROM {name(table)}")
        columns = _column_names(path, [description[0] for description in cursor.description])
        schema = pa.schema((column, pa.string()) for column in columns)
        with pq.ParquetWriter(copy, schema) as writer:
            while rows := cursor.fetchmany(50_000):
                cells = [[None if cell is None else str(cell) for cell in column] for column in zip(*rows, strict=True)]
                writer.write_table(pa.table(cells, schema=schema))
    return Source(parquet(copy), columns, untyped=True)


def _text_source(engine: SqlEngine, spec: TableSpec, path: Path, copy: Path) -> Source:
    layout = text_files.copy_cells(path, spec, copy)
    columns = _column_names(path, layout.header)
    cells = [name(str(index)) for index in range(len(columns))]
    blank = " AND ".join(f"trim({cell}, ' -=') = ''" for cell in cells)
    titles = zip(cells, layout.header, strict=True)
    header = " AND ".join(f"ltrim({cell}, chr(65279)) = {literal(title)}" for cell, title in titles)
    findings = []
    if layout.title_lines:
        findings.append(
            f"{path.name}: skipped {layout.title_lines} line(s) above the header, line {layout.header_line}."
        )
    blanks, headers = engine.row(f"SELECT count(*) FILTER ({blank}), count(*) FILTER ({header}) FROM {parquet(copy)}")
    for count, kind in (blanks, "of nothing but separators and dashes"), (headers, "that repeat the header"):
        if count:
            findings.append(f"{path.name}: skipped {count:,} line(s) {kind}.")
    renamed = ", ".join(f"{cell} AS {name(column)}" for cell, column in zip(cells, columns, strict=True))
    kept = f"WHERE NOT ({blank}) AND NOT ({header})" if blanks or headers else ""
    return Source(f"(SELECT {renamed} FROM {parquet(copy)} {kept})", columns, True, layout.separator, findings)


def _column_names(path: Path, header: Iterable[str]) -> list[str]:
    columns = [column or f"Unnamed: {index}" for index, column in enumerate(header)]
    if len(columns) > limits.MAX_COLUMNS:
        raise RelboxError(
            f"{path}: it has {len(columns):,} columns; the limit is {limits.MAX_COLUMNS:,}. Export fewer."
        )
    seen = set()
    for column in columns:
        if column.lower() in seen or column.startswith(PRIVATE):
            raise RelboxError(
                f"{path}: the column name {column!r} is taken. The header needs names that differ in more than case "
                f"and do not start with {PRIVATE!r}; rename the column."
            )
        seen.add(column.lower())
    return columns


def _duckdb_tables(engine: SqlEngine, path: Path) -> dict[str, str]:
    alias = str(path.resolve())
    with as_refusal(str(path), "Close other programs that have the database open."):
        engine.run(f"ATTACH IF NOT EXISTS {literal(alias)} AS {name(alias)} (READ_ONLY)")
        found = engine.rows(
            "SELECT table_schema, table_name FROM information_schema.tables "
            f"WHERE table_catalog = {literal(alias)} ORDER BY ALL"
        )
    return {
        table if schema == "main" else f"{schema}.{table}": f"{name(alias)}.{name(schema)}.{name(table)}"
        for schema, table in found
    }


@contextlib.contextmanager
def _sqlite(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise RelboxError(f"{path}: SQLite cannot read it ({error}). Export the database again.") from None
