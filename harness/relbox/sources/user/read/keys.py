"""The user's keys: when two of them are the same, and what is wrong with those that repeat or match nothing."""

from collections.abc import Sequence

from relbox.core.errors import RelboxError
from relbox.sources.user.read.columns import ROW, TypedTable
from relbox.sources.user.spec.database import CompositeKey
from relbox.sources.user.sql.engine import SqlEngine, is_number, is_time, name


def key_match(child: str, child_type: str, parent: str, parent_type: str) -> str:
    """SQL for "these are the same key". No cast in it rounds, so no value matches a parent that it is merely near."""
    if child_type == parent_type or (is_number(child_type) and is_number(parent_type)):
        return f"{child} = {parent}"
    if is_time(child_type) or is_time(parent_type):
        return f"TRY_CAST({child} AS TIMESTAMP) = TRY_CAST({parent} AS TIMESTAMP)"
    if is_number(parent_type):
        child = rf"regexp_replace(CAST({child} AS VARCHAR), '^0*(\d+)(\.0+)?$', '\1')"
    return f"CAST({child} AS VARCHAR) = CAST({parent} AS VARCHAR)"


def show_key(values: Sequence[object]) -> str:
    return ", ".join(map(_show, values))[:100]


def _show(value: object) -> str:
    return repr(value) if isinstance(value, str) else value.hex() if isinstance(value, bytes) else str(value)


def check_primary_key(engine: SqlEngine, table: TypedTable, key: Sequence[str]) -> None:
    if not key:
        return
    columns, where = ", ".join(map(name, key)), f"{table.where}: {', '.join(key)}"
    empty = " OR ".join(f"{name(column)} IS NULL" for column in key)
    if count := engine.value(f"SELECT count(*) FROM {table.view} WHERE {empty}"):
        row = engine.value(f"SELECT min({ROW}) FROM {table.view} WHERE {empty}")
        raise RelboxError(
            f"{where}: the primary key is empty in {count:,} row(s), first in data row {row:,}. "
            "Fill in or remove those rows, or choose another `pkey`."
        )
    repeated = f"(SELECT {columns} FROM {table.view} GROUP BY ALL HAVING count(*) > 1)"
    for count, *value in engine.rows(f"SELECT count(*) OVER (), * FROM {repeated} ORDER BY ALL LIMIT 1"):
        raise RelboxError(
            f"{where}: the primary key is repeated for {count:,} value(s), such as {show_key(value)}. "
            "Remove the duplicate rows, or list in `pkey` the columns that together are unique."
        )


def describe_link(
    engine: SqlEngine, table: str, source: TypedTable, dated: str, link: CompositeKey, keys: str, rows: int, linked: int
) -> str:
    """The finding for a link that some rows lack. Refuses one that never matches."""
    columns = [f"t.{name(column)}" for column in link.columns]
    present = " AND ".join(f"{column} IS NOT NULL" for column in columns)
    empty = engine.value(f"SELECT count(*) FROM {dated} t WHERE NOT ({present})")
    label = ", ".join(link.columns)
    finding = f"{table}.{label}: {rows - linked:,} of {rows:,} rows have no row in {link.table}"
    if linked + empty == rows:
        return f"{finding}: the key is empty."
    parent = engine.types(keys)
    exact = " AND ".join(
        key_match(value, source.types[column], f"p.{key}", kind)
        for value, column, (key, kind) in zip(columns, link.columns, parent.items(), strict=True)
    )
    strays = f"(SELECT DISTINCT {', '.join(columns)} FROM {dated} t ANTI JOIN {keys} p ON {exact} WHERE {present})"
    example = show_key(engine.row(f"FROM {strays} ORDER BY ALL LIMIT 1"))
    near = []
    if "VARCHAR" in (*parent.values(), *(source.types[column] for column in link.columns)):
        loose = "ltrim(lower(trim(nfc_normalize(CAST({} AS VARCHAR)))), '0')".format
        alike = " AND ".join(
            f"{loose(value)} = {loose(f'p.{key}')}" for value, key in zip(columns, parent, strict=True)
        )
        near = engine.rows(f"FROM {strays} t JOIN {keys} p ON {alike} ORDER BY ALL LIMIT 1")
    if near:
        example, other = show_key(near[0][: len(columns)]), show_key(near[0][len(columns) :])
    else:
        other = next(map(show_key, engine.rows(f"FROM {keys} LIMIT 1")), "no rows at all")
    remedy = f"Make them agree, for instance with `derived: {{{link.columns[0]}: upper({name(link.columns[0])})}}`"
    if not linked:
        raise RelboxError(
            f"{source.where}: {label}: no foreign key matches a row of {link.table}. It has values such as {example}, "
            f"and {link.table} has {other}. {remedy}, or correct `fkeys`."
        )
    finding += f": {rows - linked - empty:,} keys such as {example} match nothing and are nulled"
    finding += f", and {empty:,} are empty." if empty else "."
    if near:
        finding += f" {link.table} has {other}, which differs only in case, spaces or leading zeros. {remedy}."
    return finding
