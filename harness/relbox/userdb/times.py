"""Times as people write them, turned into UTC. Where a column can be read in two ways it is refused."""

import zoneinfo
from dataclasses import dataclass

from relbox.errors import RelboxError
from relbox.userdb.engine import Engine, blame, literal
from relbox.userdb.spec import hint

EPOCH_UNITS = {"epoch_seconds": 1, "epoch_milliseconds": 10**3, "epoch_microseconds": 10**6, "epoch_nanoseconds": 10**9}
ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_CLOCK = r"(?:,? +|T)(\d{1,2}:\d\d.*)$"
_ZONE = r"\d:\d\d.*?( ?(?:Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?))$"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
_MONTH_NAMES = "['%d %b %y', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y', '%Y %b %d']"
# For each order, its formats with two and four digits of year.
_ORDERS = {
    "%d/%m/%Y": "['%d %m %y', '%d %m %Y']",
    "%m/%d/%Y": "['%m %d %y', '%m %d %Y']",
    "%y/%m/%d": "['%y %m %d']",
}
LOOKS_LIKE_DATE = (
    r"(?i)(?:[a-z]{3,9}\.?,? +)?(?:\d{1,4}[-/.]\d\d?[-/.](?:\d\d?|\d{4})|\d{1,4}(?:st|nd|rd|th|\.)?[- /]?"
    r"MONTH,?[- /]?\d{2,4}|MONTH \d\d?(?:st|nd|rd|th)?,? \d{4})(?:(?:,? +|T)\d\d?:\d\d.*)?"
).replace("MONTH", r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?")


@dataclass(frozen=True)
class TimeColumn:
    """A column to read as times. `text` is SQL for its value, and `distinct` has each value `v` with its count `n`."""

    engine: Engine
    where: str
    text: str
    distinct: str
    zone: str | None

    def read(self, time_format: str | None) -> tuple[str, str | None]:
        """SQL for the column in UTC, and how it was read if the user should be told."""
        if time_format in EPOCH_UNITS or time_format == "excel":
            return self._checked(_from_number("{}", time_format, self.zone), f"as {time_format}"), None
        if time_format:
            with blame(f"{self.where}: time_format", "Use strptime's codes, such as '%d/%m/%Y %H:%M'."):
                parsed = f"try_strptime({{}}, {literal(time_format).replace('{', '{{').replace('}', '}}')})"
                stated = "%z" in time_format.lower()
                return self._checked(to_utc(parsed, "UTC" if stated else self.zone), f"with {time_format!r}"), None
        total, iso, numeric, timed = self.engine.row(
            f"""SELECT count(*), count(*) FILTER (regexp_full_match(v, '{ISO}')),
            count(TRY_CAST(v AS DOUBLE)), count(*) FILTER (contains(v, ':')) FROM {self.distinct}"""
        )
        if iso == total:
            return self._checked(
                to_utc("TRY_CAST({} AS TIMESTAMP)", self.zone) if timed or self.zone else "TRY_CAST({} AS DATE)"
            ), None
        return self._numeric() if 2 * numeric > total else self._written()

    def _numeric(self) -> tuple[str, str | None]:
        low, high, middle = self.engine.row(
            f"SELECT min(x), max(x), median(x) FROM (SELECT TRY_CAST(v AS DOUBLE) AS x FROM {self.distinct})"
        )
        for scale, pattern in (1, "%Y%m%d"), (10**6, "%Y%m%d%H%M%S"):
            if 1800_00_00 * scale < low <= high < 2200_00_00 * scale:
                parsed = rf"try_strptime(regexp_replace({{}}, '\.0$', ''), '{pattern}')"
                return self._checked(to_utc(parsed, self.zone), f"with {pattern!r}"), None
        for unit, per_second in EPOCH_UNITS.items():
            # From 1973 to 2128, so that no two units overlap.
            if 10**8 * per_second <= low and high < 5 * 10**9 * per_second:
                return self._checked(_from_number("{}", unit, None), f"as {unit}"), f"read as {unit.replace('_', ' ')}"
        raise RelboxError(
            f"{self.where}: it holds numbers from {low:.15g} to {high:.15g} (median {middle:.15g}), whose unit cannot be "
            f"told. Set `time_format` to excel, {', '.join(EPOCH_UNITS)} or a format such as '%Y'."
        )

    def _written(self) -> tuple[str, str | None]:
        day = f"regexp_replace(regexp_replace({{0}}, '{_escaped(_CLOCK)}', ''), '{_WEEKDAY}', '')"
        day = rf"trim(regexp_replace(regexp_replace({day}, '(\d)(?:st|nd|rd|th)', '\1'), '[-/., ]+', ' ', 'g'))"
        day = rf"regexp_replace(regexp_replace({day}, '(?i)^(\d+)([a-z]+)(\d+)$', '\1 \2 \3'), '(?i)\bsept\b', 'Sep')"
        days = f"(SELECT min(v) AS v, {day.format('v')} AS day FROM {self.distinct} GROUP BY day)"
        in_doubt = r"regexp_full_match({}, '\d\d? \d\d? \d+')"
        readings = ", ".join(
            f"try_strptime(day, {formats}) AS r{index}" for index, formats in enumerate(_ORDERS.values())
        )
        rows = self.engine.rows(f"SELECT v, {readings} FROM {days} WHERE {in_doubt.format('day')} ORDER BY v")
        possible = [row for row in rows if any(row[1:])]
        fitting = [index for index in range(len(_ORDERS)) if all(row[index + 1] for row in possible)]
        if not fitting:
            day_first, month_first = (next(row[0] for row in possible if not row[index]) for index in (2, 1))
            raise RelboxError(
                f"{self.where}: no one order of day and month fits both {day_first!r} and {month_first!r}. "
                "Write all dates in one order, best as 2024-01-31."
            )
        for row in possible:
            if len({row[index + 1] for index in fitting}) > 1:
                choices = " or ".join(f"`time_format: {_format_like(row[0], list(_ORDERS)[i])!r}`" for i in fitting)
                raise RelboxError(
                    f"{self.where}: the order of day and month cannot be told from values such as {row[0]!r}. "
                    f"Set the table's {choices}."
                )
        date = (
            rf"CASE WHEN {in_doubt.format(day)} THEN try_strptime({day}, {list(_ORDERS.values())[fitting[0]]}) "
            rf"WHEN regexp_full_match({day}, '\d\d\d\d \d+ \d+') THEN try_strptime({day}, '%Y %m %d') "
            f"ELSE try_strptime({day}, {_MONTH_NAMES}) END"
        )
        zone = f"regexp_extract({{0}}, '{_ZONE}', 1)"
        clock = f"regexp_extract(left({{0}}, length({{0}}) - length({zone})), '{_escaped(_CLOCK)}', 1)"
        clock = (
            f"CASE WHEN {clock} = '' THEN TIME '00:00' WHEN regexp_full_match({clock}, '[0-9:.]+') "
            f"THEN TRY_CAST({clock} AS TIME) ELSE CAST(try_strptime(replace({clock}, ' ', ''), "
            "['%I:%M%p', '%I:%M:%S%p', '%I:%M:%S.%f%p']) AS TIME) END"
        )
        local = f"(CAST({date} AS DATE) + {clock})"
        offset = rf"rpad(regexp_replace({zone}, '\D', '', 'g'), 4, '0')"
        minutes = f"({offset}[:2]::INT * 60 + {offset}[3:]::INT) * CASE WHEN contains({zone}, '-') THEN -1 ELSE 1 END"
        stated, shifted, unstated = self.engine.row(
            f"""SELECT sum(n) FILTER (zone <> ''), sum(n) FILTER (regexp_matches(zone, '[1-9]')),
            min(v) FILTER (zone = '') FROM (SELECT *, {zone.format("v")} AS zone FROM {self.distinct})"""
        )
        template = to_utc(local, self.zone)
        if stated:
            template = f"CASE WHEN {zone} = '' THEN {template} ELSE {local} - to_minutes({minutes}) END"
        sql = self._checked(template)
        if shifted and unstated and not self.zone:
            raise RelboxError(
                f"{self.where}: {stated:,} times state their offset from UTC, but others such as {unstated!r} do not. "
                "Set the table's `timezone` to the zone of those."
            )
        notes = [f"dates were read as {list(_ORDERS)[fitting[0]]}, the only order that fits"] * (
            bool(possible) and len(fitting) == 1
        )
        notes += [f"{shifted or 0:,} times with an offset were converted to UTC"] * bool(shifted)
        return sql, "; ".join(notes) or None

    def _checked(self, template: str, how: str = "as times") -> str:
        count, example = self.engine.row(
            f"SELECT sum(n), min(v) FROM {self.distinct} WHERE ({template.format('v')}) IS NULL"
        )
        if count:
            raise RelboxError(
                f"{self.where}: {count:,} value(s) cannot be read {how}, such as {example!r:.80}. Correct them, list "
                "them in `null_values`, or set `time_format`; if these are not times, set `types` to text."
            )
        return template.format(self.text)


def check_zone(zone: str | None, where: str) -> None:
    if zone and zone not in (zones := zoneinfo.available_timezones()):
        raise RelboxError(f"{where}.timezone: {zone!r} is unknown. {hint(zone, sorted(zones))}")


def to_utc(local: str, zone: str | None) -> str:
    """SQL for a time on the clocks of `zone`, in UTC without a zone."""
    return (
        f"CAST(CAST({local} AS TIMESTAMP) AT TIME ZONE {literal(zone)} AS TIMESTAMP)"
        if zone
        else f"CAST({local} AS TIMESTAMP)"
    )


def _from_number(text: str, unit: str, zone: str | None) -> str:
    number = f"TRY_CAST({text} AS DECIMAL(30, 9))"
    if unit == "excel":
        return to_utc(f"try(TIMESTAMP '1899-12-30' + to_seconds(round({number}::DOUBLE * 86400, 3)))", zone)
    return f"try(make_timestamp(CAST(floor({number}::DECIMAL(27, 6) * {10**6 / EPOCH_UNITS[unit]:.10g}) AS BIGINT)))"


def _format_like(example: str, order: str) -> str:
    """The order's format, with the example's separator, length of year and clock."""
    date, *clock = example.split()
    separator = next((letter for letter in date if not letter.isdigit()), "/")
    pattern = order.replace("/", separator)
    if len(date.split(separator)[-1]) < 4:
        pattern = pattern.replace("%Y", "%y")
    return pattern + (" %H:%M:%S"[: 3 + 3 * clock[0].count(":")] if clock else "")


def _escaped(pattern: str) -> str:
    return pattern.replace("{", "{{").replace("}", "}}")
