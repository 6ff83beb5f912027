"""Building a database: checking its keys, replacing them with positions, and writing one Parquet file a table."""

from collections.abc import Mapping
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE, BuiltLink, BuiltTable, BuiltTables
from relbox.sources.user.read.columns import ROW, TypedTable, read_table
from relbox.sources.user.read.keys import check_primary_key, describe_link, key_match
from relbox.sources.user.read.source import TableSource
from relbox.sources.user.spec.database import DatabaseFile, TableSpec
from relbox.sources.user.sql.engine import (
    INTEGER_TYPES,
    SqlEngine,
    as_refusal,
    is_number,
    is_time,
    literal,
    name,
    open_engine,
    parquet,
)

# Methods receive times in nanoseconds, which span little more than this.
_REPRESENTABLE = "BETWEEN TIMESTAMP '1678-01-01' AND TIMESTAMP '2262-01-01'"


_PARQUET_OPTIONS = "FORMAT parquet, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 1000, WRITE_BLOOM_FILTER false"


def build_database(database: DatabaseFile, sources: Mapping[str, TableSource], folder: Path) -> BuiltTables:
    built = BuiltTables({}, [])
    parents = {link.table for spec in database.tables.values() for link in spec.links.values()}
    with open_engine(folder) as engine:
        typed = {}
        for table, spec in database.tables.items():
            typed[table] = read_table(engine, table, spec, sources[table], database.where(table))
            built.findings += typed[table].findings
            with as_refusal(typed[table].where, "Correct the file or its description."):
                check_primary_key(engine, typed[table], spec.key)
                if table in parents:
                    keys = ", ".join(f"{name(column)} AS k{index}" for index, column in enumerate(spec.key))
                    engine.run(
                        f"CREATE TABLE {_keys(table)} AS SELECT {keys} FROM {typed[table].view} t "
                        f"WHERE {_dated(spec)} ORDER BY {_order(spec)}"
                    )
        for index, table in enumerate(database.tables):
            with as_refusal(typed[table].where, "Correct the file or its description."):
                built.tables[table] = _write(
                    engine, database, table, typed, folder / f"{index}.parquet", built.findings
                )
    if not any(table.first for table in built.tables.values()):
        raise RelboxError(f"{database.path}: every table with a `time_col` is empty. Check the files.")
    return built


def _keys(table: str) -> str:
    """The table of a parent's keys, whose `rowid` is the position."""
    return name(f"{PRIVATE}keys:{table}")


def _dated(spec: TableSpec) -> str:
    return f"t.{name(spec.time_col)} {_REPRESENTABLE}" if spec.time_col else "true"


def _order(spec: TableSpec) -> str:
    return f"t.{name(spec.time_col)}, t.{ROW}" if spec.time_col and spec.key else f"t.{ROW}"


def _for_methods(value: str, kind: str, inferred: bool) -> str:
    # Whether a text file's numbers are all whole depends on rows after the cut-off, so methods are not told.
    if (kind in INTEGER_TYPES and inferred) or (is_number(kind) and kind.startswith("DECIMAL")):
        return f"CAST({value} AS DOUBLE)"
    if kind == "INTERVAL":
        return f"epoch({value})"
    return value if is_number(kind) or is_time(kind) or kind in ("BOOLEAN", "VARCHAR") else f"CAST({value} AS VARCHAR)"


def _write(
    engine: SqlEngine, database: DatabaseFile, table: str, typed: dict[str, TypedTable], path: Path, findings: list[str]
) -> BuiltTable:
    spec, source = database.tables[table], typed[table]
    own = {column: f"t.{name(column)}" for column in source.types}
    if spec.time_col:
        own[spec.time_col] = f"CAST({own[spec.time_col]} AS TIMESTAMP)"
    shown = {
        column: _for_methods(own[column], kind, column in source.inferred) for column, kind in source.types.items()
    }

    def unused(column: str) -> str:
        return unused(column + "_") if column.lower() in map(str.lower, shown) else column

    joins, link_names = "", {}
    for index, (label, link) in enumerate(spec.links.items()):
        in_place = link.columns == [label] and label != spec.time_col
        link_names[label] = column = label if in_place else unused(label)
        shown[column] = f"p{index}.rowid"
        if in_place and label not in spec.key:
            own[label] = f"p{index}.k0"
        parent = engine.types(_keys(link.table))
        matches = (
            key_match(f"t.{name(child)}", source.types[child], f"p{index}.{key}", kind)
            for child, (key, kind) in zip(link.columns, parent.items(), strict=True)
        )
        joins += f" LEFT JOIN {_keys(link.table)} p{index} ON {' AND '.join(matches)}"
    pkey_col = None
    if spec.key:
        in_place = len(spec.key) == 1 and spec.key[0] not in (*link_names.values(), spec.time_col)
        pkey_col = spec.key[0] if in_place else unused(f"{table}_row")
        shown[pkey_col] = "NULL"
    stored = {column: column if shown[column] == value else PRIVATE + column + ":own" for column, value in own.items()}
    selected = shown | {stored[column]: value for column, value in own.items()}
    numbered = f"REPLACE (row_number() OVER () - 1 AS {name(pkey_col)})" if pkey_col else ""
    engine.run(
        f"""COPY (SELECT * {numbered} FROM (
            SELECT {", ".join(f"{value} AS {name(column)}" for column, value in selected.items())}
            FROM {source.view} t {joins} WHERE {_dated(spec)} ORDER BY {_order(spec)})
        ) TO {literal(path)} ({_PARQUET_OPTIONS})"""
    )

    time = name(stored[spec.time_col]) if spec.time_col else "NULL"
    rows, first, last = engine.row(f"SELECT count(*), min({time}), max({time}) FROM {parquet(path)}")
    total = engine.value(f"SELECT count(*) FROM {source.view}")
    if total and not rows:
        raise RelboxError(f"{source.where}: {spec.time_col}: no row has a time. Choose another `time_col`.")
    if not total:
        findings.append(f"{table}: the table has no rows.")
    if rows < total:
        findings.append(
            f"{table}.{spec.time_col}: {total - rows:,} of {total:,} rows have no time (or one outside the years "
            "1678 to 2261) and are left out."
        )
    links = {}
    for label, link in spec.links.items():
        linked = engine.value(f"SELECT count({name(link_names[label])}) FROM {parquet(path)}")
        if linked < rows:
            dated = f"(FROM {source.view} t WHERE {_dated(spec)})"
            findings.append(describe_link(engine, table, source, dated, link, _keys(link.table), rows, linked))
        links[link_names[label]] = BuiltLink(parent=link.table, one_to_one=set(link.columns) == set(spec.key))
    return BuiltTable(
        file=path.name,
        rows=rows,
        first=first,
        last=last,
        pkey_col=pkey_col,
        time_col=spec.time_col,
        links=links,
        features=[column for column in shown if column not in (pkey_col, spec.time_col, *links)],
        own=stored,
    )
