"""Columns that hold dates or links from after their row's time."""

import datetime
import itertools
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE
from relbox.sources.user.guards.withheld import Withheld
from relbox.sources.user.labels.schedule import Time, show
from relbox.sources.user.labels.tables import Tables
from relbox.sources.user.read import times
from relbox.sources.user.sql.engine import is_number, is_time, literal, name

_YEAR = datetime.timedelta(days=365)
_SAMPLE_VALUES = 1000
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?"
_MOST_CUTOFFS = 100
_ADVICE = "If it was set in advance, as a due date is, list it in `known_in_advance`."
_AFTER = name(PRIVATE + "after")


def withhold_dates(
    tables: Tables, cutoffs: Sequence[Time] | None, val: Time, horizon: Time, withheld: Withheld
) -> None:
    """Withhold each date column in which a row known by one of the sorted `cutoffs` holds a later date.

    Without `cutoffs` every time is one, as in a per-event task. In an undated table, any date after `horizon` counts,
    and so do dates after `val` unless they are as rare as a birth date then is.
    """
    for table, built in tables.built.items():
        dates, advice, time = _date_columns(tables, table), _ADVICE, name(built.time_col or "")
        if not built.time_col:
            bounds = [(literal(horizon), 0), (literal(val), built.rows // 100)]
            when = "the cut-off {}"
            advice += f" If it says when a row became known, make it the `time_col` of {table}."
        elif cutoffs is None or len(cutoffs) > _MOST_CUTOFFS:
            bounds, when = [(time, 0)], "the row's own time"
        else:
            firsts = " ".join(f"WHEN {time} <= {literal(cutoff)} THEN {literal(cutoff)}" for cutoff in cutoffs)
            bounds, when = [(f"CASE {firsts} END", 0)], "a cut-off by which the row was known, such as {},"
        # DuckDB's FILTER needs memory quadratic in the number of aggregates.
        later = [
            f"{how}(CASE WHEN {date} > {_AFTER} THEN {_AFTER} END)"
            for date in dates.values()
            for how in ("count", "max")
        ]
        for after, allowed in bounds:
            found = tables.aggregates(later, f"(SELECT *, {after} AS {_AFTER} FROM {tables.stored(table)})")
            for column, rows, cutoff in zip(dates, found[::2], found[1::2], strict=True):
                if rows > allowed:
                    withheld.updated_tables.add(table)
                    reason = f"it holds a date after {when.format(show(cutoff))} in {rows:,} rows"
                    withheld.add(table, column, reason, advice)


def withhold_later_links(tables: Tables, withheld: Withheld) -> None:
    """Withhold links such as a customer's last order or a question's accepted answer, which are filled in later."""
    for table, built in tables.built.items():
        for column, link in built.links.items():
            parent = tables.built[link.parent]
            if table not in tables.ancestors(link.parent) or column in tables.spec(table).known_in_advance:
                continue
            if not built.time_col or not parent.time_col:
                continue
            if tables.engine.value(
                f"""SELECT avg((p.{name(parent.time_col)} > c.{name(built.time_col)})::INT) > 0.5
                FROM {tables.stored(table)} c JOIN {tables.stored(link.parent)} p
                ON c.{name(column)} = p.{name(str(parent.pkey_col))}"""
            ):
                withheld.add(
                    table,
                    column,
                    f"it mostly points to rows of {link.parent} that are later than its own",
                )


def _date_columns(tables: Tables, table: str) -> dict[str, str]:
    """SQL for the latest date in each value of the columns that hold dates: as times, text or counts from 1970."""
    types, columns = tables.types(table), tables.doubted(table)
    found = {column: f"CAST({name(column)} AS TIMESTAMP)" for column in columns if is_time(types[column])}
    numbers = [column for column in columns if is_number(types[column])]
    large = [f"min(CASE WHEN {name(column)} > 0 THEN {name(column)} END) > 1e7" for column in numbers]
    for column in itertools.compress(numbers, tables.aggregates(large, tables.stored(table))):
        found[column] = _counted_dates(tables, table, column)
    with pq.ParquetFile(tables.database.path(table)) as file:
        for column in (column for column in columns if types[column] == "VARCHAR"):
            sample = _first_values(file, column)
            if _share(sample, f"^(?:{times.LOOKS_LIKE_DATE})$") > 0.5:
                found[column] = _written_dates(tables, table, column)
            elif _share(sample, rf"(?s)^[\[{{].*{_ISO_DATE}") or _share(sample, f"^{_ISO_DATE}[,;| ]+{_ISO_DATE}"):
                # Lists and structs reach methods as text.
                inside = f"regexp_extract_all({name(column)}, '{_ISO_DATE}')"
                found[column] = f"list_max([TRY_CAST(part AS TIMESTAMP) FOR part IN {inside}])"
    return {column: sql for column, sql in found.items() if sql}


def _first_values(file: pq.ParquetFile, column: str) -> pa.ChunkedArray:
    """Some of a text column's values. Empty lists and structs without a digit do not count."""
    parts: list[pa.Array] = []
    for batch in file.iter_batches(_SAMPLE_VALUES, columns=[column], use_threads=False):
        values = batch.column(0)
        parts.append(values.filter(pc.invert(pc.match_substring_regex(values, r"^(?:[\[{]\D*)?$"))))
        if sum(map(len, parts)) >= _SAMPLE_VALUES:
            break
    return pa.chunked_array(parts, file.schema_arrow.field(column).type if not parts else None)


def _share(values: pa.ChunkedArray, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(values, pattern)).as_py() or 0.0


def _read(tables: Tables, table: str, column: str, present: str) -> str:
    text = f"CASE WHEN {present} THEN CAST({name(column)} AS VARCHAR) END"
    distinct = f"(SELECT {text} AS v, count(*) AS n FROM {tables.stored(table)} WHERE {present} GROUP BY 1)"
    return times.TimeColumn(tables.engine, column, text, distinct, None).read(None)[0]


def _counted_dates(tables: Tables, table: str, column: str) -> str:
    """Nothing, unless every number is a plausible time."""
    try:
        sql = _read(tables, table, column, f"{name(column)} > 0")
    except RelboxError:
        return ""
    first, last = tables.database.first - 30 * _YEAR, tables.database.last + 2 * _YEAR
    plausible = f"SELECT bool_and({sql} BETWEEN {literal(first)} AND {literal(last)}) FROM {tables.stored(table)}"
    return sql if tables.engine.value(plausible) else ""


def _written_dates(tables: Tables, table: str, column: str) -> str:
    present = f"regexp_full_match({name(column)}, {literal(times.LOOKS_LIKE_DATE)})"
    try:
        return _read(tables, table, column, present)
    except RelboxError:
        # Whatever the order of day and month, the date is no later than the end of its year.
        year = rf"regexp_extract(CASE WHEN {present} THEN {name(column)} END, '\d{{4}}')"
        return f"try(make_timestamp({year}::INT, 12, 31, 0, 0, 0))"
