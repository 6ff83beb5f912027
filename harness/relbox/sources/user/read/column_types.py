"""Deciding what each column is (key, time, number, boolean or text) from its role, its type and all of its values."""

import contextlib
from collections.abc import Container, Sequence

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE
from relbox.sources.user.read import numbers, times
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.sql.engine import FLOAT_TYPES, INTEGER_TYPES, SqlEngine, is_number, is_time, literal, name

_DISTINCT, _COUNT = name(PRIVATE + "distinct"), name(PRIVATE + "count")
_SOME, _COLUMNS_AT_ONCE = name(PRIVATE + "some columns"), 40
_ALWAYS_MISSING = ("", r"\N")
# These mean "missing" among numbers and times. In a text column they are values: NA is Namibia.
MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
    *("-", "--", "–", "—", ".", "?", "0000-00-00", "0000-00-00 00:00:00"),
)
_NEARLY_ALL = 0.9
_PANDAS_DURATION = r"-?\d+ days(?: \+?\d\d:\d\d:\d\d(?:\.\d+)?)?"


class UnclearColumnError(RelboxError):
    """A column looks like numbers or times but cannot be read as such. It could be kept as text."""

    def __init__(self, message: str, column: str, *, is_time: bool = False) -> None:
        super().__init__(message)
        self.column, self.is_time = column, is_time


class ColumnTypes:
    def __init__(self, engine: SqlEngine, table: str, spec: TableSpec, files: str, separator: str | None) -> None:
        self.engine, self.table, self.spec, self.files, self.separator = engine, table, spec, files, separator
        self.findings: list[str] = []
        self._relation = ""
        self._marks_seen: set[str] = set()
        self._undecided: dict[str, numbers.NumberSurvey] = {}

    def convert(
        self, relation: str, columns: Sequence[str], *, untyped: Container[str] = (), derived: bool = False
    ) -> dict[str, str]:
        """For each column, the SQL that gives it its type."""
        self._relation, self._undecided = relation, {}
        kinds, sql = self.engine.types(relation), dict[str, str]()
        for some in in_groups(columns):
            # Each column takes several queries, and planning one takes time for every column of its table.
            if len(some) < len(columns) and any(column in untyped for column in some):
                self._relation = _SOME
                self.engine.run(
                    f"CREATE OR REPLACE TABLE {_SOME} AS SELECT {', '.join(map(name, some))} FROM {relation}"
                )
            else:
                self._relation = relation
            sql |= {column: self._column(column, kinds[column], column in untyped, derived) for column in some}
        for column, found in self._undecided.items():
            sql[column] = numbers.read_number(self._text(column, MISSING), found, self._settle_mark(column, found))
        return sql

    def _column(self, column: str, kind: str, untyped: bool, derived: bool) -> str:
        spec, value = self.spec, name(column)
        declared = None if derived else spec.types.get(column)
        formats = spec.time_format if isinstance(spec.time_format, dict) else {spec.time_column: spec.time_format}
        # A derived column may replace the stored one of its name, and then takes over its role.
        is_final = derived or column not in spec.derived
        if (is_final and (column == spec.time_column or column in formats)) or declared == "time":
            if not is_time(kind):
                self._gather(column)
                return self._time(column, formats.get(column), None if derived and kind != "VARCHAR" else spec.timezone)
        elif declared == "text":
            return self._text(column) if untyped else f"CAST({value} AS VARCHAR)"
        elif declared == "number" and not is_number(kind):
            return self._inferred(column, must_be_number=True)
        elif column in spec.key_columns and (untyped or kind != "VARCHAR") and not is_time(kind):
            return self._text_key(column) if untyped else self._typed_key(column, kind)
        elif untyped:
            return self._inferred(column, must_be_number=False)
        if is_time(kind):
            # The times that a derived column starts from are in UTC already.
            zone = None if derived or kind == "TIMESTAMP WITH TIME ZONE" else spec.timezone
            return value if kind == "DATE" and not (zone and column == spec.time_column) else times.to_utc(value, zone)
        return _without_nan(value, kind)

    def _text(self, column: str, missing: Sequence[str] = ()) -> str:
        value = f"trim(CAST({name(column)} AS VARCHAR), ' \t\xa0')"
        absent = is_among(value, [*_ALWAYS_MISSING, *self.spec.null_values])
        if missing:
            absent += f" OR {is_among(f'lower({value})', missing)}"
        return f"CASE WHEN {absent} THEN NULL ELSE {value} END"

    def _gather(self, column: str) -> int:
        """Fill the table of distinct values, and count the cells that say in words that they are missing."""
        self.engine.run(
            f"""CREATE OR REPLACE TABLE {_DISTINCT} AS SELECT {self._text(column, MISSING)} AS v, {_COUNT} AS n
            FROM (SELECT {name(column)}, count(*) AS {_COUNT} FROM {self._relation} GROUP BY 1)
            WHERE {self._text(column)} IS NOT NULL"""
        )
        return sum(count for (count,) in self.engine.rows(f"DELETE FROM {_DISTINCT} WHERE v IS NULL RETURNING n"))

    def _text_key(self, column: str) -> str:
        """Integers if nothing that was written is lost that way, else text."""
        text = self._text(column)
        whole = rf"regexp_full_match({text}, '(0|-?[1-9]\d*)(\.0+)?') AND TRY_CAST({text} AS BIGINT) IS NOT NULL"
        other = rf"NOT regexp_full_match({text}, '-?[0-9.]+')"
        values, integers, others, example = self.engine.row(
            f"""SELECT count({text}), count(*) FILTER ({whole}), count(*) FILTER ({other}), min({text}) FILTER ({other})
            FROM {self._relation}"""
        )
        if column in self.spec.key and 0 < others < values / 10:
            self.findings.append(
                f"{self.table}.{column}: the {values:,} keys are text, here and in links to it, because {others:,} "
                f"such as {example!r:.80} are not numbers. Remove that row if it is a total or a note."
            )
        return f"CAST({text} AS BIGINT)" if 0 < integers == values else text

    def _typed_key(self, column: str, kind: str) -> str:
        if not is_number(kind):
            return name(column) if kind == "BLOB" else f"CAST({name(column)} AS VARCHAR)"
        value = _without_nan(name(column), kind)
        if kind in INTEGER_TYPES and "HUGE" not in kind:
            return value
        exact = {"FLOAT": 2**24, "DOUBLE": 2**53}.get(kind, 2**63 - 1)
        fractions, large = self.engine.row(
            f"SELECT bool_or({value} % 1 <> 0), bool_or(abs({value}) > {exact}) FROM {self._relation}"
        )
        if large and kind in FLOAT_TYPES:
            raise RelboxError(
                f"{self.files}: {column}: keys this large lose digits as floating-point numbers. "
                "Export the column as integers or text."
            )
        return value if fractions else f"CAST({value} AS {'VARCHAR' if large else 'BIGINT'})"

    def _time(self, column: str, time_format: str | None, zone: str | None) -> str:
        # A birthday is the same day in every zone.
        if column != self.spec.time_column and not self.engine.value(
            f"SELECT bool_or(contains(v, ':')) FROM {_DISTINCT}"
        ):
            zone = None
        where, text = f"{self.files}: {column}", self._text(column, MISSING)
        reader = times.TimeColumn(self.engine, where, text, _DISTINCT, zone, self.spec.two_digit_years_from)
        sql, notes = reader.read(time_format)
        self.findings += [f"{self.table}.{column}: {note}." for note in notes]
        return sql

    def _inferred(self, column: str, *, must_be_number: bool) -> str:
        words = self._gather(column)
        found = numbers.survey(self.engine, _DISTINCT)
        if not must_be_number and (found.codes or not found.values):
            if 0 < found.codes < found.values / 10 and found.numeric == found.values:
                self.findings.append(
                    f"{self.table}.{column} is read as text, because {found.codes:,} values have a leading zero or "
                    f"over 18 digits. If they are amounts, set `types: {{{column}: number}}`."
                )
            return self._text(column)
        if must_be_number or found.numeric > _NEARLY_ALL * found.values:
            return self._number(column, found, words)
        booleans, durations = self.engine.row(
            f"""SELECT sum(n) FILTER (lower(v) IN ('true', 'false')),
            sum(n) FILTER (regexp_full_match(v, '{_PANDAS_DURATION}')) FROM {_DISTINCT}"""
        )
        if booleans == found.values:
            return f"CAST({self._text(column, MISSING)} AS BOOLEAN)"
        if durations == found.values and self.engine.value(f"SELECT bool_or(contains(v, ':')) FROM {_DISTINCT}"):
            return f"CAST(replace({self._text(column, MISSING)}, '+', '') AS INTERVAL)"
        if (dates := times.count_dates(self.engine, _DISTINCT)) > _NEARLY_ALL * found.values:
            return self._other_time(column)
        for count, kind in (found.numeric, "number"), (dates, "time"):
            if 2 * count >= found.values:
                self.findings.append(
                    f"{self.table}.{column} is read as text, though {count:,} of its {found.values:,} values look like "
                    f"{kind}s. List the others in `null_values`, or confirm it with `types: {{{column}: text}}`."
                )
        return self._text(column)

    def _number(self, column: str, found: numbers.NumberSurvey, words: int) -> str:
        marks = [self.spec.decimal] if self.spec.decimal else [".", ","]
        mark = max(marks, key=found.fits.__getitem__)
        problem = f"it mixes the units {' and '.join(found.units)}" if len(found.units) > 1 else None
        if odd := found.values - found.fits[mark]:
            problem = f"{found.fits[mark]:,} values are numbers, but {odd:,} such as {found.misfit[mark]!r:.80} are not"
        if problem:
            raise UnclearColumnError(
                f"{self.files}: {column}: {problem}. Correct them, list them in the table's `null_values`, "
                f"or set `types: {{{column}: text}}`.",
                column,
            )
        if words:
            self.findings.append(f"{self.table}.{column}: {words:,} values such as NA were read as missing numbers.")
        if found.units:
            how = "as fractions of 1" if found.units == ["%"] else "without the symbol"
            self.findings.append(f"{self.table}.{column}: amounts in {found.units[0]} were read {how}.")
        if found.marked and sum(found.fits[other] == found.values for other in marks) > 1:
            self._undecided[column] = found
        elif found.marked:
            self._marks_seen.add(mark)
        return numbers.read_number(self._text(column, MISSING), found, mark)

    def convert_time(self, relation: str, column: str) -> str:
        """SQL for the times that a column holds as text or as numbers."""
        self._relation = relation
        self._gather(column)
        return self._other_time(column)

    def _other_time(self, column: str) -> str:
        """A date column besides `time_col`. The table's one `time_format` serves it too, if it needs one."""
        try:
            return self._time(column, None, self.spec.timezone)
        except RelboxError as error:
            if isinstance(self.spec.time_format, str):
                with contextlib.suppress(RelboxError):
                    return self._time(column, self.spec.time_format, self.spec.timezone)
            raise UnclearColumnError(str(error), column, is_time=True) from None

    def _settle_mark(self, column: str, found: numbers.NumberSurvey) -> str:
        """For a column of values like 1.234, the decimal mark that the table's other columns show."""
        if len(self._marks_seen) == 1:
            return next(iter(self._marks_seen))
        if not self._marks_seen and self.separator != ";" and found.plain == found.values:
            return "."
        raise UnclearColumnError(
            f"{self.files}: {column}: {found.marked!r} may hold a decimal mark or a thousands separator. "
            "Set the table's `decimal: '.'` or `decimal: ','`.",
            column,
        )


def in_groups(columns: Sequence[str]) -> list[Sequence[str]]:
    return [columns[start : start + _COLUMNS_AT_ONCE] for start in range(0, len(columns), _COLUMNS_AT_ONCE)]


def is_among(text: str, choices: Sequence[str]) -> str:
    """DuckDB would make a join of each long IN list, and thousands of joins of a wide table."""
    return f"list_contains([{', '.join(map(literal, choices))}], {text})"


def _without_nan(value: str, kind: str) -> str:
    # DuckDB ranks NaN above every number, so `x > 60` would hold for a missing value.
    return f"nullif({value}, 'nan'::{kind})" if kind in FLOAT_TYPES else value
