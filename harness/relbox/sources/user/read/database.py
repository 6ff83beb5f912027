"""Building a database: checking its keys, replacing them with positions, and writing one Parquet file a table."""

from collections.abc import Mapping
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.core.machine import available_memory_bytes
from relbox.sources.user.built import PRIVATE, BuiltLink, BuiltTable, BuiltTables
from relbox.sources.user.read.columns import ROW, TypedTable, latest, read_table
from relbox.sources.user.read.early_types import find_type_changes
from relbox.sources.user.read.keys import check_primary_key, describe_link, key_match
from relbox.sources.user.read.row_times import REPRESENTABLE, distinct_table, with_row_times
from relbox.sources.user.read.source import TableSource
from relbox.sources.user.read.stored import for_methods, own_column, write_parquet
from relbox.sources.user.spec.database import DatabaseFile
from relbox.sources.user.spec.names import unused_name
from relbox.sources.user.sql.engine import SqlEngine, as_refusal, name, open_engine, parquet

_REMEDY = "Correct the file or its description."
# Sorting takes all the memory that it may, and cannot spill with less than a few megabytes for each column.
_LEAST_SORT_BYTES, _SORT_BYTES_FOR_A_COLUMN = 600 * 10**6, 5 * 10**6


def build_database(database: DatabaseFile, sources: Mapping[str, TableSource], folder: Path) -> BuiltTables:
    built = BuiltTables({}, [])
    parents = {link.table for spec in database.tables.values() for link in spec.links.values()}
    with open_engine(folder) as engine:
        typed = _read_tables(engine, database, sources)
        wanted = max(len(rows.types) for rows in typed.values()) * _SORT_BYTES_FOR_A_COLUMN
        engine.run(f"SET memory_limit = '{max(_LEAST_SORT_BYTES, min(wanted, available_memory_bytes() // 2))}B'")
        for table, spec in database.tables.items():
            built.findings += typed[table].findings
            if table in parents:
                keys = ", ".join(f"{name(column)} AS k{index}" for index, column in enumerate(spec.key))
                with as_refusal(typed[table].where, _REMEDY):
                    engine.run(
                        f"CREATE TABLE {_keys(table)} AS SELECT {keys} FROM {typed[table].view} t "
                        f"WHERE {_dated(typed[table])} ORDER BY {_order(typed[table], keyed=True)}"
                    )
        for table, spec in database.tables.items():
            with as_refusal(typed[table].where, _REMEDY):
                start = len(built.tables)
                _add_table(engine, database, table, typed[table], folder, built)
                guessed = [column for column in typed[table].inferred if column not in spec.types]
                for part in list(built.tables.values())[start:]:
                    part.type_changes = find_type_changes(engine, part, folder / part.file, guessed)
    if not any(table.first for table in built.tables.values()):
        raise RelboxError(f"{database.path}: every table with a `time_col` is empty. Check the files.")
    return built


def _read_tables(
    engine: SqlEngine, database: DatabaseFile, sources: Mapping[str, TableSource]
) -> dict[str, TypedTable]:
    typed = {}
    for table, source in sources.items():
        spec = database.tables[table]
        typed[table] = read_table(engine, table, spec, source, database.where(table))
        with as_refusal(typed[table].where, _REMEDY):
            check_primary_key(engine, typed[table], spec.key)
    with as_refusal(str(database.path), _REMEDY):
        typed |= {t: distinct_table(engine, database, t, typed) for t, spec in database.tables.items() if spec.distinct}
        return with_row_times(engine, database, typed)


def _keys(table: str) -> str:
    """The table of a parent's keys, whose `rowid` is the position."""
    return name(f"{PRIVATE}keys:{table}")


def _dated(rows: TypedTable) -> str:
    return f"t.{name(rows.time_col)} {REPRESENTABLE}" if rows.time_col else "true"


def _order(rows: TypedTable, *, keyed: bool) -> str:
    return f"t.{name(rows.time_col)}, t.{ROW}" if rows.time_col and keyed else f"t.{ROW}"


def _add_table(
    engine: SqlEngine, database: DatabaseFile, table: str, source: TypedTable, folder: Path, built: BuiltTables
) -> None:
    """Write a table, and a child for each time at which some of its columns became known."""
    spec, time_col, path = database.tables[table], source.time_col, folder / f"{len(built.tables)}.parquet"
    own = {column: f"t.{name(column)}" for column in source.types}
    shown = {column: for_methods(own[column], kind, column in source.inferred) for column, kind in source.types.items()}
    if time_col:
        shown[time_col] = f"CAST(t.{name(time_col)} AS TIMESTAMP)"
        own |= {time_col: shown[time_col]} if time_col in own else {}
    unnamed = [
        column for column in own if column.startswith("Unnamed:") and column not in (time_col, *spec.key_columns)
    ]
    known_at, never = dict(source.known_at), [*source.label_only, *unnamed]

    joins, links, link_names = "", {}, {}
    for index, (label, link) in enumerate(spec.links.items()):
        in_place = link.columns == [label] and label != time_col
        link_names[label] = column = label if in_place else unused_name(label, shown)
        links[column] = BuiltLink(parent=link.table, one_to_one=set(link.columns) == set(spec.key))
        shown[column] = f"p{index}.rowid"
        if in_place and label not in spec.key:
            own[label] = f"p{index}.k0"
        if late := [known_at[part] for part in link.columns if part in known_at]:
            known_at[column] = late[0]
        never += [column for part in link.columns if part in never]
        matches = (
            key_match(f"t.{name(child)}", source.types[child], f"p{index}.{key}", kind)
            for child, (key, kind) in zip(link.columns, engine.types(_keys(link.table)).items(), strict=True)
        )
        joins += f" LEFT JOIN {_keys(link.table)} p{index} ON {' AND '.join(matches)}"
    pkey_col = None
    if spec.key or known_at:
        in_place = len(spec.key) == 1 and spec.key[0] not in (*links, time_col)
        pkey_col = spec.key[0] if in_place else unused_name(f"{table}_row", shown)
        shown[pkey_col] = "NULL"
    for column in known_at.values():
        shown[column] = latest([f"t.{name(column)}", *([shown[time_col]] if time_col else [])])
    stored = {column: column if shown[column] == value else own_column(column) for column, value in own.items()}
    selected = shown | {stored[column]: value for column, value in own.items()}
    numbered = f"REPLACE (row_number() OVER () - 1 AS {name(pkey_col)})" if pkey_col else ""
    write_parquet(
        engine,
        f"""SELECT * {numbered} FROM (
            SELECT {", ".join(f"{value} AS {name(column)}" for column, value in selected.items())}
            FROM {source.view} t {joins} WHERE {_dated(source)} ORDER BY {_order(source, keyed=bool(pkey_col))})""",
        path,
    )

    time = name(time_col) if time_col else "NULL"
    rows, first, last = engine.row(f"SELECT count(*), min({time}), max({time}) FROM {parquet(path)}")
    built.findings += _rows_left_out(engine, table, source, rows)
    for label, link in spec.links.items():
        linked = engine.value(f"SELECT count({name(link_names[label])}) FROM {parquet(path)}")
        if linked < rows:
            dated = f"(FROM {source.view} t WHERE {_dated(source)})"
            built.findings.append(describe_link(engine, table, source, dated, link, _keys(link.table), rows, linked))
    for kind, columns in ("unnamed", unnamed), ("label_only", source.label_only):
        built.findings += [f"{table}: methods do not get the {kind} columns {', '.join(columns)}."] if columns else []
    hidden = list(dict.fromkeys([*never, *known_at, *known_at.values()]))
    built.tables[table] = parent = BuiltTable(
        file=path.name,
        rows=rows,
        first=first,
        last=last,
        pkey_col=pkey_col,
        time_col=time_col,
        links={column: link for column, link in links.items() if column not in hidden},
        features=[column for column in shown if column not in (pkey_col, time_col, *links, *hidden)],
        own=stored,
        hidden=hidden,
        known_at=source.known_at,
        waits=source.waits,
        inherits_time=bool(time_col) and time_col not in own,
    )
    for known in dict.fromkeys(known_at.values()):
        if columns := [column for column, time in known_at.items() if time == known and column not in never]:
            title = next((column for column in spec.known_at if column in columns), columns[0])
            child = unused_name(f"{table}_{title}", [*database.tables, *built.tables])
            target = folder / f"{len(built.tables)}.parquet"
            built.tables[child] = _late_table(engine, table, parent, columns, links, known, target)
            built.findings.append(
                f"{table}: methods get {', '.join(columns)} from the time in `known_at` on, as the table {child}. "
                f"That time is set in {built.tables[child].rows:,} of {rows:,} rows."
            )


def _late_table(
    engine: SqlEngine,
    table: str,
    parent: BuiltTable,
    columns: list[str],
    links: Mapping[str, BuiltLink],
    known: str,
    path: Path,
) -> BuiltTable:
    """A one-to-one child with some of the parent's columns, dated by the parent's column `known`."""
    key, time_col = str(parent.pkey_col), unused_name("known_at", [*columns, str(parent.pkey_col)])
    own = {column: parent.own[column] for column in columns if column in parent.own}
    copied = ", ".join(f"t.{name(column)}" for column in dict.fromkeys([key, *columns, *own.values()]))
    write_parquet(
        engine,
        f"""SELECT {copied}, t.{name(known)} AS {name(time_col)} FROM {parquet(path.with_name(parent.file))} t
        WHERE t.{name(known)} {REPRESENTABLE} ORDER BY t.{name(known)}, t.{name(key)}""",
        path,
    )
    return BuiltTable(
        file=path.name,
        rows=engine.value(f"SELECT count(*) FROM {parquet(path)}"),
        first=None,
        last=None,
        pkey_col=None,
        time_col=time_col,
        links={key: BuiltLink(parent=table, one_to_one=True)} | {c: links[c] for c in columns if c in links},
        features=[column for column in columns if column not in links],
        own=own,
        part_of=table,
    )


def _rows_left_out(engine: SqlEngine, table: str, source: TypedTable, rows: int) -> list[str]:
    total = engine.value(f"SELECT count(*) FROM {source.view}")
    if total and not rows:
        raise RelboxError(f"{source.where}: {source.time_col}: no row has a time. Choose another `time_col`.")
    if not total:
        return [f"{table}: the table has no rows."]
    if rows == total:
        return []
    if source.time_col not in source.types:
        return [f"{table}: {total - rows:,} of {total:,} rows are left out: their parent is missing or has no time."]
    return [
        f"{table}.{source.time_col}: {total - rows:,} of {total:,} rows have no time (or one outside the years "
        "1678 to 2261) and are left out."
    ]
