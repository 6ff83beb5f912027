"""One table with its types settled and its derived columns computed, as a view of the user's own values."""

from dataclasses import dataclass

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE
from relbox.sources.user.read import times
from relbox.sources.user.read.column_types import ColumnTypes
from relbox.sources.user.read.source import TableSource
from relbox.sources.user.read.staging import stage
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.names import folded, hint
from relbox.sources.user.sql import rules
from relbox.sources.user.sql.engine import SqlEngine, as_refusal, name

ROW = name(PRIVATE + "row")


@dataclass(frozen=True)
class TypedTable:
    view: str
    """Has the kept columns, and ROW, which counts the rows in file order from 1."""
    types: dict[str, str]
    inferred: set[str]
    """The columns whose types were found from the values."""
    where: str
    findings: list[str]


def read_table(engine: SqlEngine, table: str, spec: TableSpec, source: TableSource, where: str) -> TypedTable:
    times.check_zone(spec.timezone, where)
    files = source.name
    with as_refusal(files, "Export the table again."):
        staged = stage(engine, source)
    spellings = {folded(column): column for _, column in spec.mentions()} | {folded(c): c for c in spec.derived}
    stored = {
        spellings.get(folded(column), column): name(column)
        for column in engine.types(staged)
        if not column.startswith("__index_level_")
    }
    untyped = {spellings.get(folded(column), column) for column in source.untyped}
    available = list(dict.fromkeys([*stored, *spec.derived]))
    for key, column in spec.mentions():
        if column not in available:
            raise RelboxError(f"{where}.{key}: {files} has no column {column!r}. {hint(column, available)}")
    kept = list(dict.fromkeys([*(spec.columns or stored), *spec.derived]))
    needed = set(map(str.lower, kept)) | _derived_inputs(engine, spec, available, where)

    types = ColumnTypes(engine, table, spec, files, source.separator)
    with as_refusal(files, "Correct the file or its description."):
        inputs = {column: value for column, value in stored.items() if column.lower() in needed}
        relation = _select(f"(SELECT *, row_number() OVER () AS {ROW} FROM {staged})", inputs)
        relation = _select(relation, types.convert(relation, list(inputs), untyped=untyped))
        if source.untyped:
            relation = _materialize(engine, f"read:{table}", relation)
    for column, sql in spec.derived.items():
        with as_refusal(f"{where}.derived.{column}", "Correct the expression."):
            values = {other: name(other) for other in engine.types(relation) if name(other) != ROW}
            relation = _select(relation, values | {column: f"({sql}\n)"})
            relation = _select(relation, values | types.convert(relation, [column], derived=True))
    if spec.derived:
        with as_refusal(f"{where}.derived", "Correct the expression."):
            relation = _materialize(engine, f"derived:{table}", relation)
    view = name(f"{PRIVATE}typed:{table}")
    engine.run(f"CREATE OR REPLACE VIEW {view} AS FROM {_select(relation, {column: name(column) for column in kept})}")
    kinds = engine.types(view)
    findings = source.findings + types.findings
    inferred = untyped | set(spec.derived) if untyped else set()
    return TypedTable(view, {column: kinds[column] for column in kept}, inferred, files, findings)


def _derived_inputs(engine: SqlEngine, spec: TableSpec, available: list[str], where: str) -> set[str]:
    inputs = set()
    for column, sql in spec.derived.items():
        if sum(other.lower() == column.lower() for other in available) > 1 or column.startswith(PRIVATE) or not column:
            raise RelboxError(f"{where}.derived: the name {column!r} is taken. Choose another.")
        with as_refusal(f"{where}.derived.{column}", "Correct the expression."):
            nodes = rules.parse(engine, f"SELECT ({sql}\n)", f"{where}.derived.{column}")
        rules.check_row_wise(nodes, f"{where}.derived.{column}")
        inputs |= rules.columns_used(nodes)
    return inputs


def _select(relation: str, values: dict[str, str]) -> str:
    selected = "".join(f"{value} AS {name(column)}, " for column, value in values.items())
    return f"(SELECT {selected}{ROW} FROM {relation})"


def _materialize(engine: SqlEngine, label: str, relation: str) -> str:
    engine.run(f"CREATE OR REPLACE TABLE {name(PRIVATE + label)} AS FROM {relation}")
    return name(PRIVATE + label)
