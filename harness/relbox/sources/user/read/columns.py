"""One table with its types settled and its derived columns computed, as a view of the user's own values."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE
from relbox.sources.user.read import times
from relbox.sources.user.read.column_types import ColumnTypes, in_groups
from relbox.sources.user.read.late_columns import late_columns
from relbox.sources.user.read.source import TableSource
from relbox.sources.user.read.staging import stage
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.names import folded, hint
from relbox.sources.user.sql import rules
from relbox.sources.user.sql.engine import SqlEngine, as_refusal, is_time, name

ROW = name(PRIVATE + "row")


@dataclass(frozen=True, kw_only=True)
class TypedTable:
    view: str
    """Has the kept columns, and ROW, which counts the rows in file order from 1."""
    types: dict[str, str]
    where: str
    time_col: str | None = None
    inferred: Collection[str] = ()
    """The columns whose types were found from the values."""
    known_at: dict[str, str] = field(default_factory=dict)
    """From each late column to a further column of the view, with the time at which it became known."""
    waits: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """From each late column to the user's expressions, of which that time is the latest."""
    label_only: Collection[str] = ()
    findings: list[str] = field(default_factory=list)


def read_table(engine: SqlEngine, table: str, spec: TableSpec, source: TableSource, where: str) -> TypedTable:
    times.check_zone(spec.timezone, where)
    with as_refusal(source.name, "Export the table again."):
        staged = stage(engine, source)
    spellings = {folded(column): column for _, column in spec.mentions()} | {folded(c): c for c in spec.derived}
    stored = {
        spellings.get(folded(column), column): name(column)
        for column in engine.types(staged)
        # pandas gives this name to an index that has none.
        if not column.startswith("__index_level_") or folded(column) in spellings
    }
    untyped = {spellings.get(folded(column), column) for column in source.untyped}
    available = list(dict.fromkeys([*stored, *spec.derived]))
    for key, column in spec.mentions():
        if column not in available:
            raise RelboxError(f"{where}.{key}: {source.name} has no column {column!r}. {hint(column, available)}")
    kept = list(dict.fromkeys([*(spec.columns or stored), *spec.derived, *spec.known_at, *spec.label_only]))
    inputs = _expression_inputs(engine, spec, available, where)
    needed = set(kept).union(*inputs.values())

    types = ColumnTypes(engine, table, spec, source.name, source.separator)
    with as_refusal(source.name, "Correct the file or its description."):
        values = {column: value for column, value in stored.items() if column in needed}
        relation = _select(f"(SELECT *, row_number() OVER () AS {ROW} FROM {staged})", values)
        values = types.convert(relation, list(values), untyped=untyped)
        relation = _converted(engine, table, relation, values) if untyped else _select(relation, values)
    for column, sql in spec.derived.items():
        with as_refusal(f"{where}.derived.{column}", "Correct the expression."):
            values = {other: name(other) for other in engine.types(relation) if name(other) != ROW}
            relation = _select(relation, values | {column: f"({sql}\n)"})
            relation = _select(relation, values | types.convert(relation, [column], derived=True))
    if spec.derived:
        with as_refusal(f"{where}.derived", "Correct the expression."):
            relation = _materialize(engine, f"derived:{table}", relation)

    late = late_columns(spec, kept, inputs)
    relation, known = _known_times(engine, types, relation, where)
    known_columns = {waits: f"{PRIVATE}known:{i}" for i, waits in enumerate(dict.fromkeys(late.known_at.values()))}
    values = {column: name(column) for column in kept}
    values |= {column: latest(known[sql] for sql in waits) for waits, column in known_columns.items()}
    view = name(f"{PRIVATE}typed:{table}")
    engine.run(f"CREATE OR REPLACE VIEW {view} AS FROM {_select(relation, values)}")
    kinds = engine.types(view)
    return TypedTable(
        view=view,
        types={column: kinds[column] for column in kept},
        where=source.name,
        time_col=spec.time_column,
        inferred=untyped | set(spec.derived) if untyped else (),
        known_at={column: known_columns[waits] for column, waits in late.known_at.items()},
        waits=late.known_at,
        label_only=late.label_only,
        findings=source.findings + types.findings,
    )


def latest(times: Iterable[str]) -> str:
    """SQL for the latest of some times, which is null if any of them is."""
    listed = list(times)
    return f"CASE WHEN {' AND '.join(f'{time} IS NOT NULL' for time in listed)} THEN greatest({', '.join(listed)}) END"


def _expression_inputs(engine: SqlEngine, spec: TableSpec, available: list[str], where: str) -> dict[str, set[str]]:
    """Checks each expression of `derived` and `known_at`, and gives the columns that it reads."""
    for column in spec.derived:
        if sum(other.lower() == column.lower() for other in available) > 1 or column.startswith(PRIVATE) or not column:
            raise RelboxError(f"{where}.derived: the name {column!r} is taken. Choose another.")
    inputs = {}
    for key, expressions in ("derived", spec.derived), ("known_at", spec.known_at):
        for column, sql in expressions.items():
            if key == "known_at" and sql in available:  # A name that stands alone needs no quotes.
                inputs[sql] = {sql}
                continue
            with as_refusal(f"{where}.{key}.{column}", "Correct the expression."):
                nodes = rules.parse(engine, f"SELECT ({sql}\n)", f"{where}.{key}.{column}")
            rules.check_row_wise(nodes, f"{where}.{key}.{column}")
            used = rules.columns_used(nodes)
            inputs[sql] = {other for other in available if other.lower() in used}
    return inputs


def _known_times(engine: SqlEngine, types: ColumnTypes, relation: str, where: str) -> tuple[str, dict[str, str]]:
    """The relation with a column for each expression of `known_at`, and SQL for the time that each one gives."""
    known = {}
    for late, sql in types.spec.known_at.items():
        with as_refusal(f"{where}.known_at.{late}", "Give a time, such as a column or `played + INTERVAL 1 DAY`."):
            if sql.lower() not in map(str.lower, engine.types(relation)):
                relation = f"(SELECT *, ({sql}\n) AS {name(sql)} FROM {relation})"
            kind = engine.types(f"(SELECT {name(sql)} AS v FROM {relation})")["v"]
            time = name(sql) if is_time(kind) else types.convert_time(relation, sql)
            known[sql] = times.to_utc(time, types.spec.timezone if kind == "DATE" else None)
            engine.run(f"SELECT count({known[sql]}) FROM {relation}")
    return relation, known


def _select(relation: str, values: dict[str, str]) -> str:
    selected = "".join(f"{value} AS {name(column)}, " for column, value in values.items())
    return f"(SELECT {selected}{ROW} FROM {relation})"


def _converted(engine: SqlEngine, table: str, relation: str, values: dict[str, str]) -> str:
    """Stores the values some columns at a time, since planning takes time quadratic in their number."""
    parts = []
    for index, some in enumerate(in_groups(list(values))):
        selected = [f"{values[column]} AS {name(column)}" for column in some] + [ROW] * (not index)
        parts.append(_materialize(engine, f"read:{index}:{table}", f"(SELECT {', '.join(selected)} FROM {relation})"))
    return f"(FROM {' POSITIONAL JOIN '.join(parts)})"


def _materialize(engine: SqlEngine, label: str, relation: str) -> str:
    engine.run(f"CREATE OR REPLACE TABLE {name(PRIVATE + label)} AS FROM {relation}")
    return name(PRIVATE + label)
