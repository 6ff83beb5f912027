"""Columns that hold numbers, times or booleans up to a cut-off, and are text only because of later rows.

Methods get them in the earlier type, since the type would otherwise tell them of the future. A built database serves
every cut-off, so it only notes when each such column changes, and the few tasks that are affected get a copy.
"""

from collections.abc import Container, Mapping, Sequence
from pathlib import Path

import msgspec

from relbox.sources.user.built import BuiltDatabase, BuiltTable, BuiltTables, TypeChange
from relbox.sources.user.read import numbers, times
from relbox.sources.user.read.column_types import MISSING, ColumnTypes, in_groups, is_among
from relbox.sources.user.read.stored import for_methods, own_column, write_parquet
from relbox.sources.user.spec.database import DatabaseFile
from relbox.sources.user.sql.engine import SqlEngine, as_refusal, name, open_engine, parquet


def _looks_like(text: str) -> dict[str, str]:
    return {
        "number": numbers.is_written_number(text),
        "time": times.is_date(text),
        "boolean": f"lower({text}) IN ('true', 'false')",
    }


def _has_value(text: str) -> str:
    return f"NOT {is_among(f'lower({text})', MISSING)}"


def find_type_changes(
    engine: SqlEngine, table: BuiltTable, path: Path, guessed: Container[str]
) -> dict[str, TypeChange]:
    """`guessed` has the columns whose types were found from their values."""
    changes: dict[str, TypeChange] = {}
    types, time = engine.types(parquet(path)), name(table.time_col or "")
    kinds = " ".join(f"WHEN {test} THEN '{kind}'" for kind, test in _looks_like("v").items())
    texts = [column for column in table.features if column in guessed and types[column] == "VARCHAR"]
    # The first value settles nearly every column.
    firsts = []
    for some in in_groups(texts if table.time_col else []):
        listed = ", ".join(f"arg_min({name(column)}, {time}) FILTER ({_has_value(name(column))})" for column in some)
        firsts += engine.rows(f"SELECT CASE {kinds} END FROM (SELECT unnest([{listed}]) AS v FROM {parquet(path)})")
    for column in (column for column, (kind,) in zip(texts, firsts, strict=False) if kind):
        values = f"(SELECT {name(column)} AS v, {time} AS time FROM {parquet(path)})"
        starts = engine.rows(
            f"""SELECT CASE {kinds} END AS kind, min(time)
            FROM (SELECT v, min(time) AS time FROM {values} GROUP BY v) WHERE {_has_value("v")} GROUP BY 1 ORDER BY 2"""
        )
        if len(starts) > 1 and starts[0][1] < starts[1][1]:
            changes[column] = TypeChange(kind=starts[0][0], first=starts[0][1], changed=starts[1][1])
    return changes


def retype(
    database: DatabaseFile, built: BuiltDatabase, columns: Mapping[str, Sequence[str]], folder: Path
) -> BuiltTables:
    """The database with some columns of some tables in their earlier types. Other tables stay where they are."""
    tables = {table: msgspec.structs.replace(rows, file=str(built.path(table))) for table, rows in built.tables.items()}
    findings = list(built.findings)
    with open_engine(folder) as engine:
        for table, changed in columns.items():
            rows, source = built.tables[table], parquet(built.path(table))
            spec, own = database.tables[rows.part_of or table], dict(rows.own)
            for column in changed:
                kind, value, written = rows.type_changes[column].kind, name(column), name(own_column(column))
                fits = _looks_like(value)[kind] + (f" OR {numbers.is_code(value)}" if kind == "number" else "")
                misfits, example = engine.row(
                    f"SELECT count(*), min({value}) FROM {source} WHERE {_has_value(value)} AND NOT ({fits})"
                )
                finding = f"{table}.{column} is read as {kind}s, as all its values up to the cut-off are."
                if misfits or column in spec.key_columns:
                    own[column], source = own_column(column), f"(SELECT *, {value} AS {written} FROM {source})"
                    finding += f" To methods {misfits:,} later ones such as {example!r:.80} are missing." * (
                        misfits > 0
                    )
                source = f"(SELECT * REPLACE (CASE WHEN {fits} THEN {value} END AS {value}) FROM {source})"
                declared = msgspec.structs.replace(spec, types={column: "number"} if kind == "number" else {})
                with as_refusal(f"{database.where(table)}: {column}", f"Set `types: {{{column}: text}}`."):
                    types = ColumnTypes(engine, table, declared, database.where(table), None)
                    sql = types.convert(source, [column], untyped=[column])[column]
                sql = for_methods(sql, engine.types(f"(SELECT {sql} AS v FROM {source})")["v"], inferred=True)
                source = f"(SELECT * REPLACE ({sql} AS {value}) FROM {source})"
                findings = [text for text in findings if not text.startswith(f"{table}.{column} is read as text")]
                findings.append(f"{finding} If it is text, set `types: {{{column}: text}}`.")
            write_parquet(engine, f"FROM {source}", folder / rows.file)
            tables[table] = msgspec.structs.replace(rows, own=own)
    return BuiltTables(tables, findings)
