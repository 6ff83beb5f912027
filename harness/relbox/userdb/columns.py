"""One table with its types settled and its derived columns computed, as a view with the user's own values."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.errors import RelboxError
from relbox.userdb import numbers, sql_rules, times
from relbox.userdb.engine import FLOAT_TYPES, INTEGER_TYPES, Engine, blame, is_number, is_time, literal, name
from relbox.userdb.sources import PRIVATE, ROW, open_source
from relbox.userdb.spec import TableSpec, hint

_DISTINCT = name(PRIVATE + "distinct")
# These mean "missing" among numbers and times. In a text column they are values: NA is Namibia.
_MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil"),
    *("-", "--", "–", "—", ".", "?", "0000-00-00", "0000-00-00 00:00:00"),
)
_NEARLY_ALL = 0.9


class MixedColumnError(RelboxError):
    def __init__(self, message: str, column: str) -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class TypedTable:
    view: str
    """Has the kept columns, and ROW, which counts the rows in file order from 1."""
    types: dict[str, str]
    inferred: set[str]
    """The columns whose type was found from their values."""
    where: str
    findings: list[str]


def read_table(engine: Engine, table: str, spec: TableSpec, paths: Sequence[Path], where: str) -> TypedTable:
    times.check_zone(spec.timezone, where)
    source = open_source(engine, table, spec, paths, where)
    shown = str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    available = list(dict.fromkeys([*source.columns, *spec.derived]))
    for key, column in spec.mentions():
        if column not in available:
            raise RelboxError(f"{where}.{key}: {shown} has no column {column!r}. {hint(column, available)}")
    kept = list(dict.fromkeys([*(spec.columns or source.columns), *spec.derived]))
    needed = set(map(str.lower, kept))
    for column, sql in spec.derived.items():
        if sum(other.lower() == column.lower() for other in available) > 1 or column.startswith(PRIVATE) or not column:
            raise RelboxError(f"{where}.derived: the name {column!r} is taken. Choose another.")
        with blame(f"{where}.derived.{column}", "Correct the expression."):
            nodes = sql_rules.parse(engine, f"SELECT ({sql}\n)", f"{where}.derived.{column}")
        sql_rules.check_row_wise(nodes, f"{where}.derived.{column}")
        needed |= sql_rules.columns_used(nodes)

    typer = _Typer(engine, table, spec, shown, source.untyped, source.separator)
    with blame(shown, "Correct the file or its description."):
        relation = f"(SELECT *, row_number() OVER () AS {ROW} FROM {source.relation})"
        stored = engine.types(relation)
        inputs = [column for column in source.columns if column.lower() in needed]
        relation = typer.convert(relation, {column: stored[column] for column in inputs}, skip_roles=set(spec.derived))
        if source.untyped or spec.derived:
            relation = _materialize(engine, f"read:{table}", relation)
    for column, sql in spec.derived.items():
        with blame(f"{where}.derived.{column}", "Correct the expression."):
            others = [other for other in engine.types(relation) if other != column]
            previous, relation = (
                relation,
                f"(SELECT {', '.join(map(name, others))}, ({sql}\n) AS {name(column)} FROM {relation})",
            )
            typer.untyped = False
            relation = typer.convert(relation, {column: engine.types(relation)[column]}, others=others)
            relation = _materialize(engine, f"derived:{table}:{column}", relation)
            engine.run(f"DROP TABLE {previous}")
    view = name(f"{PRIVATE}typed:{table}")
    engine.run(f"CREATE OR REPLACE VIEW {view} AS SELECT {', '.join(map(name, kept))}, {ROW} FROM {relation}")
    types = engine.types(view)
    inferred = set(kept) if source.untyped else set()
    return TypedTable(
        view, {column: types[column] for column in kept}, inferred, shown, source.findings + typer.findings
    )


def _materialize(engine: Engine, label: str, relation: str) -> str:
    engine.run(f"CREATE OR REPLACE TABLE {name(PRIVATE + label)} AS FROM {relation}")
    return name(PRIVATE + label)


class _Typer:
    """Writes, for each column, the SQL that gives it its type."""

    def __init__(
        self, engine: Engine, table: str, spec: TableSpec, shown: str, untyped: bool, separator: str | None
    ) -> None:
        self.engine, self.table, self.spec, self.shown = engine, table, spec, shown
        self.untyped, self.separator = untyped, separator
        self.findings: list[str] = []
        self.relation = ""
        self.marks_seen: set[str] = set()
        self.undecided: dict[str, numbers.NumberSurvey] = {}

    def convert(
        self, relation: str, types: dict[str, str], *, skip_roles: Collection[str] = (), others: Sequence[str] = ()
    ) -> str:
        self.relation, self.undecided = relation, {}
        sql = {column: self._column(column, kind, column not in skip_roles) for column, kind in types.items()}
        for column, found in self.undecided.items():
            sql[column] = numbers.read_number(self._text(column, _MISSING), found, self._settle_mark(column, found))
        selected = [
            *(f"{value} AS {name(column)}" for column, value in sql.items()),
            *(map(name, others) if others else [ROW]),
        ]
        return f"(SELECT {', '.join(selected)} FROM {relation})"

    def _column(self, column: str, kind: str, has_role: bool) -> str:
        spec, value = self.spec, name(column)
        declared = spec.types.get(column) if has_role else None
        formats = spec.time_format if isinstance(spec.time_format, dict) else {spec.time_col: spec.time_format}
        if has_role and (column == spec.time_col or declared == "time" or column in formats):
            if not is_time(kind):
                return self._time(column, formats.get(column))
        elif declared == "text":
            return self._text(column) if self.untyped else f"CAST({value} AS VARCHAR)"
        elif declared == "number" and not is_number(kind):
            return self._inferred(column, must_be_number=True)
        elif column in spec.key_columns and (self.untyped or is_number(kind)) and kind not in INTEGER_TYPES:
            return self._key(column, kind)
        elif self.untyped:
            return self._inferred(column, must_be_number=False)
        if kind == "TIMESTAMP WITH TIME ZONE":
            return times.to_utc(value, None)
        if is_time(kind) and (kind != "DATE" or spec.timezone):
            return times.to_utc(value, spec.timezone)
        # DuckDB ranks NaN above every number, so `x > 60` would hold for a missing value.
        return f"nullif({value}, 'nan'::{kind})" if kind in FLOAT_TYPES else value

    def _text(self, column: str, missing: Sequence[str] = ()) -> str:
        value = rf"trim(CAST({name(column)} AS VARCHAR), ' ' || chr(9) || chr(160))"
        absent = f"{value} IN ({', '.join(map(literal, ['', chr(92) + 'N', *self.spec.null_values]))})"
        if missing:
            absent += f" OR lower({value}) IN ({', '.join(map(literal, missing))})"
        return f"CASE WHEN {absent} THEN NULL ELSE {value} END"

    def _gather(self, column: str) -> int:
        """Fill the table of distinct values, and count the cells that say in words that they are missing."""
        self.engine.run(
            f"""CREATE OR REPLACE TABLE {_DISTINCT} AS SELECT {self._text(column, _MISSING)} AS v, n
            FROM (SELECT {name(column)}, count(*) AS n FROM {self.relation} GROUP BY ALL)
            WHERE {self._text(column)} IS NOT NULL""".replace("count(*) AS n", f"count(*) AS {ROW}").replace(
                " AS v, n", f" AS v, {ROW} AS n"
            )
        )
        words = self.engine.value(f"SELECT sum(n) FROM {_DISTINCT} WHERE v IS NULL")
        self.engine.run(f"DELETE FROM {_DISTINCT} WHERE v IS NULL")
        return words or 0

    def _key(self, column: str, kind: str) -> str:
        """Integers if nothing that was written is lost that way, else text."""
        if not self.untyped:
            value = f"nullif({name(column)}, 'nan'::{kind})" if kind in FLOAT_TYPES else name(column)
            exact = {"FLOAT": 2**24, "DOUBLE": 2**53}.get(kind, 2**63 - 1)
            fractions, large = self.engine.row(
                f"SELECT bool_or({value} % 1 <> 0), bool_or(abs({value}) > {exact}) FROM {self.relation}"
            )
            if large and kind in FLOAT_TYPES:
                raise RelboxError(
                    f"{self.shown}: {column}: keys this large lose digits as floating-point numbers. "
                    "Export the column as integers or text."
                )
            return value if fractions or large else f"CAST({value} AS BIGINT)"
        text = self._text(column)
        whole = rf"regexp_full_match({text}, '(0|-?[1-9]\d*)(\.0+)?') AND TRY_CAST({text} AS BIGINT) IS NOT NULL"
        if self.engine.value(f"SELECT bool_and({whole}) FILTER ({text} IS NOT NULL) FROM {self.relation}"):
            return f"CAST({text} AS BIGINT)"
        return text

    def _time(self, column: str, time_format: str | None, *, gathered: bool = False) -> str:
        if not gathered:
            self._gather(column)
        where = f"{self.shown}: {column}"
        reader = times.TimeColumn(self.engine, where, self._text(column, _MISSING), _DISTINCT, self.spec.timezone)
        sql, note = reader.read(time_format)
        if note:
            self.findings.append(f"{self.table}.{column}: {note}.")
        return sql

    def _inferred(self, column: str, *, must_be_number: bool) -> str:
        words = self._gather(column)
        found = numbers.survey(self.engine, _DISTINCT)
        marks = [self.spec.decimal] if self.spec.decimal else [".", ","] if self.separator else ["."]
        best = max(marks, key=found.fits.__getitem__)
        if not must_be_number and (found.codes or not found.values):
            return self._text(column)
        if (
            must_be_number
            or found.fits[best] > _NEARLY_ALL * found.values
            or (
                found.values
                and sum(found.fits.values()) >= found.values
                and 0 not in found.fits.values()
                and found.whole < min(found.fits.values())
            )
        ):
            if found.fits[best] < found.values or len(found.units) > 1:
                odd = found.misfit[best]
                problem = (
                    f"it mixes the units {' and '.join(found.units)}"
                    if odd is None
                    else (
                        f"{found.fits[best]:,} values are numbers, but {found.values - found.fits[best]:,} are not, such as {odd!r:.80}"
                    )
                )
                raise MixedColumnError(
                    f"{self.shown}: {column}: {problem}. Correct them, list them in the table's `null_values`, "
                    f"or set `types: {{{column}: text}}`.",
                    column,
                )
            if words:
                self.findings.append(
                    f"{self.table}.{column}: {words:,} values such as NA were read as missing numbers."
                )
            if found.units:
                how = "as fractions of 1" if found.units == ["%"] else "without the sign"
                self.findings.append(f"{self.table}.{column}: amounts in {found.units[0]} were read {how}.")
            if len(marks) > 1 and len(found.marks) > 1 and found.marked:
                self.undecided[column] = found
            elif found.marked:
                self.marks_seen.add(best)
            return numbers.read_number(self._text(column, _MISSING), found, best)
        booleans, dates = self.engine.row(
            f"""SELECT sum(n) FILTER (lower(v) IN ('true', 'false')),
            coalesce(sum(n) FILTER (regexp_full_match(v, {literal(times.LOOKS_LIKE_DATE)})), 0) FROM {_DISTINCT}"""
        )
        if booleans == found.values:
            return f"CAST({self._text(column, _MISSING)} AS BOOLEAN)"
        if dates > _NEARLY_ALL * found.values:
            return self._other_time(column)
        return self._text(column)

    def _other_time(self, column: str) -> str:
        """A date column besides `time_col`. The table's one `time_format` serves it too, if it needs one."""
        try:
            return self._time(column, None, gathered=True)
        except RelboxError as error:
            if isinstance(self.spec.time_format, str):
                with contextlib.suppress(RelboxError):
                    return self._time(column, self.spec.time_format, gathered=True)
            raise MixedColumnError(str(error), column) from None

    def _settle_mark(self, column: str, found: numbers.NumberSurvey) -> str:
        """For a column of values like 1.234, the decimal mark that the table's other columns show."""
        if len(self.marks_seen) == 1:
            return next(iter(self.marks_seen))
        if not self.marks_seen and self.separator != ";" and found.plain == found.values:
            return "."
        raise MixedColumnError(
            f"{self.shown}: {column}: {found.marked!r} may hold a decimal mark or a thousands separator. "
            "Set the table's `decimal: '.'` or `decimal: ','`.",
            column,
        )
