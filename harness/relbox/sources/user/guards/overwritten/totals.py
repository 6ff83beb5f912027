"""Columns that sum up later rows, such as a lifetime total, a balance or the days since the last order."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from relbox.sources.user.guards.overwritten.values import read_values
from relbox.sources.user.guards.withheld import Withheld
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.tables import Tables
from relbox.sources.user.sql.engine import is_number, name

_PARENTS, _FEWEST_PARENTS, _NUMBERS = 2_000, 40, 4
# An honest column, such as a customer's income, also fits more rows better. With this share of them, the misfit is
# at most 1 / 0.7 times that with all.
_EARLY_SHARE, _MISFIT_RATIO = 0.7, 2.5


def withhold_totals(query: LabelQuery, withheld: Withheld) -> None:
    """Withhold each number that fits a summary of all of a row's children far better than one of the earlier ones."""
    tables = query.tables
    for parent in tables.built:
        holders = [(table, link) for table, link in _holders(tables, parent) if _numbers(tables, table, withheld)]
        if not holders or tables.built[parent].rows < _FEWEST_PARENTS:
            continue
        step = tables.built[parent].rows // _PARENTS + 1
        parents = np.arange(0, tables.built[parent].rows, step)
        summaries = list(_summaries(query, parent, step, len(parents)))
        for table, link in holders if summaries else ():
            rows = parents if link is None else _only_children(tables, table, link, step, len(parents))
            others = [summary for summary in summaries if link is None or summary[0] != table]
            for column, values in read_values(tables, table, _numbers(tables, table, withheld), rows):
                ranks = _ranks(values)
                if found := next((words for _, words, early, whole in others if _follows(ranks, early, whole)), None):
                    withheld.add_suspect(table, column, f"it follows {found} up to the end of the data")


def _numbers(tables: Tables, table: str, withheld: Withheld) -> list[str]:
    return [column for column in withheld.remaining(table) if is_number(tables.types(table)[column])]


def _holders(tables: Tables, parent: str) -> Iterator[tuple[str, str | None]]:
    """The table itself, and its children with about a row for each of its own, such as a customer's account."""
    yield parent, None
    for child, link in tables.children(parent):
        built = tables.built[child]
        if child != parent and not built.part_of and built.rows <= 1.5 * tables.built[parent].rows:
            yield child, link


def _only_children(tables: Tables, table: str, link: str, step: int, size: int) -> np.ndarray:
    places, found = tables.engine.arrow(
        f"""SELECT {name(link)} // {step}, min({tables.ROW}) FROM {tables.numbered(table)}
        WHERE {name(link)} % {step} = 0 GROUP BY 1 HAVING count(*) = 1"""
    ).columns
    rows = np.full(size, -1)
    rows[places.to_numpy()] = found.to_numpy()
    return rows


def _descendants(query: LabelQuery, parent: str) -> Iterator[tuple[str, str, str]]:
    """Each dated child, and each such grandchild that the query reads: its name, SQL for its rows and their parent."""
    tables = query.tables
    for child, link in tables.children(parent):
        if tables.built[child].time_col and not tables.built[child].part_of:
            yield child, f"{tables.stored(child)} c", f"c.{name(link)}"
        direct = {other for other, _ in tables.children(parent)}
        for below, key in tables.children(child):
            if below in query.used and below not in direct and tables.built[below].time_col:
                between = f"{tables.stored(child)} b ON c.{name(key)} = b.{name(str(tables.built[child].pkey_col))}"
                yield below, f"{tables.stored(below)} c JOIN {between}", f"b.{name(link)}"


def _summaries(
    query: LabelQuery, parent: str, step: int, size: int
) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """A table, a summary of its rows in words, and each parent's rank by it: with the earlier rows, and with all."""
    tables = query.tables
    for table, source, key in _descendants(query, parent):
        built, read = tables.built[table], query.used.get(table, [])
        numbers = [column for column in built.features if is_number(tables.types(table)[column])]
        numbers = sorted(numbers, key=lambda column: column not in read)[:_NUMBERS]
        measures = {f"the number of rows in {table}": "count(time)", f"the last time in {table}": "max(time)"}
        for index, column in enumerate(numbers):
            measures[f"the sum of {table}.{column}"] = f"sum(n{index})"
            measures[f"the mean of {table}.{column}"] = f"avg(n{index})"
            measures[f"the last {table}.{column}"] = f"max((time, n{index}))[2]"
        values = "".join(f", CAST(c.{name(column)} AS DOUBLE) AS n{index}" for index, column in enumerate(numbers))
        select = f"parent, {', '.join(f'CAST({sql} AS DOUBLE)' for sql in measures.values())} FROM kept"
        whole, parents, *found = tables.engine.arrow(
            f"""WITH kept AS MATERIALIZED (
                SELECT {key} // {step} AS parent, epoch(c.{name(str(built.time_col))}) AS time {values}
                FROM {source} WHERE {key} % {step} = 0)
            SELECT 1, {select} GROUP BY parent UNION ALL
            SELECT 0, {select} WHERE time <= (SELECT quantile_disc(time, {_EARLY_SHARE}) FROM kept) GROUP BY parent"""
        ).columns
        for words, column in zip(measures, found, strict=True):
            both = np.full((2, size), np.nan)
            both[whole.to_numpy(), parents.to_numpy()] = column.to_numpy()
            both[:, np.isnan(both).any(0)] = np.nan
            yield table, words, _ranks(both[0]), _ranks(both[1])


def _ranks(values: np.ndarray) -> np.ndarray:
    # Rounding keeps the order of a sum's terms from breaking ties.
    return (
        pd.Series(values.astype(np.float32) if np.nanmax(np.abs(values), initial=0) < 1e6 else values).rank().to_numpy()
    )


def _follows(ranks: np.ndarray, early: np.ndarray, whole: np.ndarray) -> bool:
    known = np.isfinite(ranks + whole)
    if np.count_nonzero(known) < _FEWEST_PARENTS or (misfit := _misfit(ranks[known], whole[known])) > 0.2:
        return False
    # Few parents give a ratio that is high by luck.
    ratio = _MISFIT_RATIO * np.exp(3 / np.sqrt(np.count_nonzero(known)))
    return _misfit(ranks[known], early[known]) >= max(ratio * misfit, misfit + 0.01)


def _misfit(first: np.ndarray, second: np.ndarray) -> float:
    """The share of one's variance that a line through the other leaves."""
    first, second = first - first.mean(), second - second.mean()
    spread = (first @ first) * (second @ second)
    return 1 - (first @ second) ** 2 / spread if spread else 1.0
