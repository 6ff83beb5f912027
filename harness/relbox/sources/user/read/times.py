"""Times as people write them, turned into UTC. A column that can be read in two ways is refused."""

import re
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass

from relbox.core.errors import RelboxError
from relbox.sources.user.read.centuries import first_year
from relbox.sources.user.spec.names import hint
from relbox.sources.user.sql.engine import SqlEngine, as_refusal, literal

Reader = Callable[[str], str]
"""From SQL for a text to SQL for its time, or null."""

_PER_SECOND = {"epoch_seconds": 1, "epoch_milliseconds": 10**3, "epoch_microseconds": 10**6, "epoch_nanoseconds": 10**9}
_FIRST_DAYS = {"excel": ("1899-12-30", 0), "julian": ("1970-01-01", 2440587.5)}
"""For each count of days, a midnight and its number."""
_JULIAN_DAYS = 2_378_497, 2_524_594
"""From 1800 to 2200."""
_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?"
_CLOCK = r"(?:,? +|T)(\d\d?:\d\d.*)$"
_ZONE = r"\d:\d\d.*?( ?(?:Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?))$"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
LOOKS_LIKE_DATE = (
    r"(?i)(?:[a-z]{3,9}\.?,? +)?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|"
    rf"\d\d[-.]\d\d[-.]\d\d|{_DAY}[- /]?{_MONTH},?[- /]?\d{{2,4}}|{_MONTH} {_DAY},? \d{{4}})(?:{_CLOCK})?"
)
# The two-digit year comes first, because %Y would read 23 as the year 23.
_MONTH_NAMES = "['%d %b %y', '%d %B %y', '%b %d %y', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y', '%Y %b %d']"
_ORDERS = {"%d/%m/%Y": "['%d %m %y', '%d %m %Y']", "%m/%d/%Y": "['%m %d %y', '%m %d %Y']", "%y/%m/%d": "['%y %m %d']"}
_IN_DOUBT = r"'\d\d? \d\d? \d+'"


@dataclass(frozen=True)
class TimeColumn:
    """A column to read as times. `text` is SQL for its value, and `distinct` has each value `v` with its count `n`."""

    engine: SqlEngine
    where: str
    text: str
    distinct: str
    zone: str | None
    first_year: int | None = None
    """The earliest year that two digits can mean. Default: found from the values."""

    def read(self, time_format: str | None) -> tuple[str, list[str]]:
        """SQL for the column in UTC, and what the user should be told of how it was read."""
        if time_format in _PER_SECOND or time_format in _FIRST_DAYS:
            return self._checked(lambda text: _from_number(text, time_format, self.zone), f"as {time_format}"), []
        if time_format and "%" not in time_format:
            choices = hint(time_format, [*_FIRST_DAYS, *_PER_SECOND])
            raise RelboxError(f"{self.where}: the time_format {time_format!r} has no codes like %Y-%m-%d. {choices}")
        if time_format:
            with as_refusal(f"{self.where}: time_format", "Use strptime's codes, such as '%d/%m/%Y %H:%M'."):
                return self._formatted(time_format)
        total, iso, numeric, timed, zoned = self.engine.row(
            f"""SELECT count(*), count(*) FILTER (regexp_full_match(v, '{_ISO}')), count(TRY_CAST(v AS DOUBLE)),
            count(*) FILTER (contains(v, ':')), count(*) FILTER (suffix(v, 'Z')) FROM {self.distinct}"""
        )
        if iso < total or (zoned and self.zone):
            return self._numeric() if 2 * numeric > total else self._written()
        if timed or self.zone:
            return self._checked(lambda text: to_utc(f"TRY_CAST({text} AS TIMESTAMP)", self.zone)), []
        return self._checked(lambda text: f"TRY_CAST({text} AS DATE)"), []

    def _formatted(self, pattern: str) -> tuple[str, list[str]]:
        zone = None if "%z" in pattern.lower() else self.zone

        def parsed(text: str) -> str:
            whole = rf"regexp_replace({text}, '^(\d+)\.0$', '\1')"
            if re.fullmatch(r"(%[ymd]){3}", pattern):  # Stored as a number, 050131 has lost its zero.
                whole = f"CASE WHEN length({whole}) < 6 THEN lpad({whole}, 6, '0') ELSE {whole} END"
            return f"try_strptime({whole}, {literal(pattern)})"

        in_century, notes = self._century(self.distinct, parsed("v"), lambda _: str("%y" in pattern))
        return self._checked(lambda text: to_utc(in_century(parsed(text), text), zone), f"with {pattern!r}"), notes

    def _numeric(self) -> tuple[str, list[str]]:
        low, high = self.engine.row(f"SELECT min(x), max(x) FROM (SELECT TRY_CAST(v AS DOUBLE) x FROM {self.distinct})")
        for scale, pattern in (1, "%Y%m%d"), (10**4, "%Y%m%d%H%M"), (10**6, "%Y%m%d%H%M%S"):
            if 1800_00_00 * scale < low <= high < 2200_00_00 * scale:
                return self._formatted(pattern)
        if _JULIAN_DAYS[0] <= low <= high < _JULIAN_DAYS[1]:
            return self.read("julian")[0], ["read as Julian days"]
        for unit, per_second in _PER_SECOND.items():
            # From 1973 to 2128, so that no two units overlap.
            if 10**8 * per_second <= low and high < 5 * 10**9 * per_second:
                return self.read(unit)[0], [f"read as {unit.replace('_', ' ')}"]
        raise RelboxError(
            f"{self.where}: it holds numbers from {low:.15g} to {high:.15g}, whose unit of time cannot be told. "
            f"Set `time_format` to {', '.join([*_FIRST_DAYS, *_PER_SECOND])} or a format such as '%y%m%d' or '%Y'."
        )

    def _written(self) -> tuple[str, list[str]]:
        order, notes = self._order()
        stated, shifted, unstated = self.engine.row(
            f"""SELECT sum(n) FILTER (zone <> ''), sum(n) FILTER (regexp_matches(zone, '[1-9]')),
            min(v) FILTER (zone = '') FROM (SELECT *, {_zone("v")} AS zone FROM {self.distinct})"""
        )

        in_century, century = self._century(
            _days(self.distinct), _date(_day("v"), order), lambda text: rf"NOT regexp_matches({_day(text)}, '\d{{4}}')"
        )
        notes += century

        def reader(text: str) -> str:
            local = f"(CAST({in_century(_date(_day(text), order), text)} AS DATE) + {_clock(text)})"
            if not stated:
                return to_utc(local, self.zone)
            return f"CASE WHEN {_zone(text)} = '' THEN {to_utc(local, self.zone)} ELSE {local} - {_offset(text)} END"

        sql = self._checked(reader)
        if shifted and unstated and not self.zone:
            raise RelboxError(
                f"{self.where}: {stated:,} times state their offset from UTC, but others such as {unstated!r} do not. "
                "Set the table's `timezone` to the zone of those."
            )
        return sql, notes + ([f"{shifted:,} times with an offset were converted to UTC"] if shifted else [])

    def _order(self) -> tuple[str, list[str]]:
        """The order of day, month and year that fits all dates written in digits."""
        readings = ", ".join(f"try_strptime(day, {formats})" for formats in _ORDERS.values())
        rows = self.engine.rows(
            f"""SELECT v, {readings} FROM (SELECT min(v) AS v, {_day("v")} AS day FROM {self.distinct} GROUP BY day)
            WHERE regexp_full_match(day, {_IN_DOUBT}) ORDER BY v"""
        )
        dates = {text: dict(zip(_ORDERS, read, strict=True)) for text, *read in rows if any(read)}
        fitting = [order for order in _ORDERS if all(read[order] for read in dates.values())]
        if not fitting:
            misfits = {next(text for text, read in dates.items() if not read[order]) for order in list(_ORDERS)[:2]}
            raise RelboxError(
                f"{self.where}: no one order of day and month fits {' and '.join(map(repr, sorted(misfits)))}. "
                "Write all dates in one order, best as 2024-01-31."
            )
        for text, read in dates.items():
            if len({read[order] for order in fitting}) > 1:
                choices = " or ".join(f"`time_format: {_format_like(text, order)!r}`" for order in fitting)
                raise RelboxError(
                    f"{self.where}: the order of day and month cannot be told from values such as {text!r}. "
                    f"Set the table's {choices}."
                )
        return fitting[0], [f"dates were read as {fitting[0]}, the only order that fits"] if len(fitting) == 1 else []

    def _century(self, values: str, date: str, is_short: Reader) -> tuple[Callable[[str, str], str], list[str]]:
        """What moves the date read from a text to the right century if its year has two digits, and what to tell."""
        found = self.engine.rows(f"SELECT DISTINCT year({date}) % 100 FROM {values} WHERE {is_short('v')}")
        years = sorted(year for (year,) in found if year is not None)
        first = self.first_year or first_year(years, self.where)
        if not years or not first:
            return lambda time, text: time, []

        def in_century(time: str, text: str) -> str:
            year = f"{first} + (year({time}) % 100 + 100 - {first % 100}) % 100"
            return f"CASE WHEN {is_short(text)} THEN {time} + to_years(({year} - year({time}))::INT) ELSE {time} END"

        read = sorted(first + (year - first) % 100 for year in years)
        note = f"two-digit years were read as {read[0]} to {read[-1]}. If they are not, set `two_digit_years_from`"
        return in_century, [] if self.first_year else [note]

    def _checked(self, reader: Reader, how: str = "as times") -> str:
        count, example = self.engine.row(f"SELECT sum(n), min(v) FROM {self.distinct} WHERE ({reader('v')}) IS NULL")
        if count:
            raise RelboxError(
                f"{self.where}: {count:,} value(s) cannot be read {how}, such as {example!r:.80}. Correct them, list "
                "them in `null_values`, or set `time_format`; if these are not times, set `types` to text."
            )
        return reader(self.text)


def is_date(text: str) -> str:
    """SQL for "this names a day, in some order of day, month and year". Codes such as 43-13-13 only look so."""
    day = f"coalesce({', '.join(_date(_day(text), order) for order in _ORDERS)})"
    # The first day of the year 1 is a common placeholder.
    exists = f"coalesce(year({day}) NOT BETWEEN 2 AND 1499, false)"
    return f"CASE WHEN regexp_full_match({text}, {literal(LOOKS_LIKE_DATE)}) THEN {exists} ELSE false END"


def count_dates(engine: SqlEngine, distinct: str) -> int:
    """`distinct` has each value `v` with its count `n`."""
    alike = f"(FROM {distinct} WHERE regexp_full_match(v, {literal(LOOKS_LIKE_DATE)}))"
    return engine.value(f"SELECT coalesce(sum(n), 0) FROM {_days(alike)} WHERE {is_date('v')}")


def _days(distinct: str) -> str:
    """The values without their time of day, of which there are far fewer."""
    return f"(SELECT regexp_replace(v, '{_CLOCK}', '') AS v, sum(n) AS n FROM {distinct} GROUP BY 1)"


def check_zone(zone: str | None, where: str) -> None:
    if zone and zone not in (zones := zoneinfo.available_timezones()):
        raise RelboxError(f"{where}.timezone: {zone!r} is unknown. {hint(zone, sorted(zones))}")


def to_utc(local: str, zone: str | None) -> str:
    """SQL for a time on the clocks of `zone`, in UTC without a zone."""
    time = f"CAST({local} AS TIMESTAMP)"
    return f"CAST({time} AT TIME ZONE {literal(zone)} AS TIMESTAMP)" if zone else time


def _day(text: str) -> str:
    """The date's three parts, one space apart."""
    for pattern, replacement in (
        (_CLOCK, ""),
        (r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", ""),
        (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
        (r"(?i)^(\d+)([a-z]+)(\d+)$", r"\1 \2 \3"),
        (r"[-/., ]+", " "),
        (r"(?i)\bsept\b", "Sep"),
    ):
        text = f"regexp_replace({text}, '{pattern}', '{replacement}', 'g')"
    return f"trim({text})"


def _date(day: str, order: str) -> str:
    return (
        f"CAST(CASE WHEN regexp_full_match({day}, {_IN_DOUBT}) THEN try_strptime({day}, {_ORDERS[order]}) "
        rf"WHEN regexp_full_match({day}, '\d{{4}} \d+ \d+') THEN try_strptime({day}, '%Y %m %d') "
        f"ELSE try_strptime({day}, {_MONTH_NAMES}) END AS DATE)"
    )


def _zone(text: str) -> str:
    return f"regexp_extract({text}, '{_ZONE}', 1)"


def _clock(text: str) -> str:
    clock = f"regexp_extract(left({text}, length({text}) - length({_zone(text)})), '{_CLOCK}', 1)"
    half_days = "['%I:%M%p', '%I:%M:%S%p', '%I:%M:%S.%f%p']"
    return (
        f"CASE WHEN {clock} = '' THEN TIME '00:00' WHEN regexp_full_match({clock}, '[0-9:.,]+') "
        f"THEN TRY_CAST(replace({clock}, ',', '.') AS TIME) "
        rf"ELSE CAST(try_strptime(regexp_replace({clock}, '\pZ', '', 'g'), {half_days}) AS TIME) END"
    )


def _offset(text: str) -> str:
    digits = rf"rpad(regexp_replace({_zone(text)}, '\D', '', 'g'), 4, '0')::INT"
    sign = f"CASE WHEN contains({_zone(text)}, '-') THEN -1 ELSE 1 END"
    return f"to_minutes(({digits} // 100 * 60 + {digits} % 100) * {sign})"


def _from_number(text: str, unit: str, zone: str | None) -> str:
    if unit in _FIRST_DAYS:
        day, count = _FIRST_DAYS[unit]
        return to_utc(f"try(TIMESTAMP '{day}' + to_seconds(round(({text}::DOUBLE - {count}) * 86400, 3)))", zone)
    number = f"CAST({text} AS DECIMAL(26, 6))"
    return f"try(make_timestamp(CAST(floor({number} * {10**6 / _PER_SECOND[unit]:.10g}) AS BIGINT)))"


def _format_like(example: str, order: str) -> str:
    """The order's format, with the example's separator, length of year and clock."""
    date, *clock = example.split()
    separator = next((letter for letter in date if not letter.isdigit()), "/")
    pattern = order.replace("/", separator)
    if len(date.split(separator)[-1]) < 4:
        pattern = pattern.replace("%Y", "%y")
    return pattern + (" %H:%M:%S"[: 3 + 3 * clock[0].count(":")] if clock else "")
