"""Numbers as people write them: decimal commas, grouped thousands, currency signs and percentages."""

from dataclasses import dataclass

from relbox.sources.user.sql.engine import SqlEngine, literal

_SIGN = r"[+\-−]?"
_CURRENCY = r"(?:\p{Sc}[ \x{a0}]?)?"
_SPACES = r" '’\x{a0}\x{202f}"
_PLAIN = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[iI]nf(?:inity)?)"
_CODE = "0[0-9]+|[0-9]{19,}"


def _pattern(mark: str) -> str:
    group = "," if mark == "." else r"\."
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    amount = rf"{_CURRENCY}{_SIGN}{digits}(?:[ \x{{a0}}]?[\p{{Sc}}%])?"
    return rf"{_SIGN}{amount}|\({amount}\)|{digits}-|[+-]?[iI]nf(?:inity)?"


def is_code(text: str) -> str:
    """SQL for "these digits have a leading zero, or are too many for a number"."""
    return f"regexp_full_match({text}, '{_CODE}')"


def is_written_number(text: str) -> str:
    return f"(regexp_full_match({text}, {literal(_pattern('.') + '|' + _pattern(','))}) AND NOT {is_code(text)})"


@dataclass(frozen=True)
class NumberSurvey:
    values: int
    numeric: int
    """Values that either decimal mark explains."""
    plain: int
    """Values that a cast reads."""
    whole: int
    codes: int
    """Digits with a leading zero, or too many for a number."""
    fits: dict[str, int]
    """For each decimal mark, the values that it explains."""
    misfit: dict[str, str | None]
    marked: str | None
    """A value that the two marks read differently."""
    units: list[str]


def survey(engine: SqlEngine, distinct: str) -> NumberSurvey:
    """`distinct` has each value `v` with its count `n`."""

    def count(pattern: str) -> str:
        return f"coalesce(sum(n) FILTER (regexp_full_match(v, {literal(pattern)})), 0)"

    values, numeric, plain, whole, codes, point, comma, not_point, not_comma, marked, units = engine.row(
        rf"""SELECT coalesce(sum(n), 0), coalesce(sum(n) FILTER (point OR comma), 0),
            {count(_PLAIN)}, {count(r"[+-]?[0-9]{1,18}")}, {count(_CODE)},
            coalesce(sum(n) FILTER (point), 0), coalesce(sum(n) FILTER (comma), 0),
            min(v) FILTER (NOT point), min(v) FILTER (NOT comma), min(v) FILTER (contains(v, '.') OR contains(v, ',')),
            list(DISTINCT unit ORDER BY unit) FILTER (unit <> '')
        FROM (SELECT v, n, regexp_full_match(v, {literal(_pattern("."))}) AS point,
            regexp_full_match(v, {literal(_pattern(","))}) AS comma, regexp_extract(v, '[\p{{Sc}}%]') AS unit
            FROM {distinct})"""
    )
    fits, misfit = {".": point, ",": comma}, {".": not_point, ",": not_comma}
    return NumberSurvey(values, numeric, plain, whole, codes, fits, misfit, marked, units or [])


def read_number(text: str, found: NumberSurvey, mark: str) -> str:
    """SQL for the number in the expression `text`."""
    if found.whole == found.values:
        return f"CAST({text} AS {'BIGINT' if found.values else 'DOUBLE'})"
    if mark == "." and found.plain == found.values:
        return f"CAST({text} AS DOUBLE)"
    digits = f"replace(regexp_replace({text}, '^[^0-9{mark}iI]+|[^0-9{mark}a-zE+-]|-$', '', 'g'), ',', '.')"
    sign = f"CASE WHEN regexp_matches({text}, '^[^0-9]*[-−(]|-$') THEN -1 ELSE 1 END"
    return f"CAST({digits} AS DOUBLE) * {sign} / CASE WHEN contains({text}, '%') THEN 100 ELSE 1 END"
