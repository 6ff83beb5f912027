"""From a sample's entities to the rows that methods would reach over a few links, at each anchor."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from relbox.sources.user.built import PRIVATE
from relbox.sources.user.guards.overwritten.sample import Sample
from relbox.sources.user.labels.tables import Tables
from relbox.sources.user.sql.engine import name

_MOST_LINKS = 3
_FROM = PRIVATE + "from"


@dataclass(frozen=True)
class _Step:
    """Along the link `child.column`, to the parent or from it."""

    child: str
    column: str
    upwards: bool


@dataclass(frozen=True)
class Route:
    table: str
    rows: np.ndarray
    """For each row of the sample, the row of `table` that it leads to at its anchor, or -1."""
    own: bool
    """Whether that row describes the entity and no other."""
    witnesses: np.ndarray
    """The sample's rows that count: one for each row of `table`, period and outcome, however many lead to it."""

    @classmethod
    def of(cls, sample: Sample, table: str, rows: np.ndarray, *, own: bool) -> "Route":
        cells = (rows * (sample.period.max() + 1) + sample.period) * (sample.outcome.max() + 1) + sample.outcome
        firsts = np.unique(cells, return_index=True)[1]
        return cls(table, rows, own, firsts[rows[firsts] >= 0])


def routes(tables: Tables, sample: Sample, wanted: Collection[str], delayed: Collection[str]) -> Iterator[Route]:
    """The routes to the `wanted` tables. Methods get the rows of `delayed` tables only after their time."""
    paths = _paths(tables, sample.table)
    reached: dict[tuple[_Step, ...], np.ndarray] = {(): sample.row}

    def rows(path: tuple[_Step, ...]) -> np.ndarray:
        if path not in reached:
            reached[path] = _follow(tables, sample.time, rows(path[:-1]), path[-1], strict=path[-1].child in delayed)
        return reached[path]

    for table, path in paths:
        if table in wanted:
            own = all(tables.built[step.child].links[step.column].one_to_one for step in path)
            yield Route.of(sample, table, rows(path), own=own)


def _paths(tables: Tables, start: str) -> list[tuple[str, tuple[_Step, ...]]]:
    """Each table with the steps that lead to it, nearest first. A link is taken only where it is first met."""
    unused = [
        (child, column, link.parent)
        for child, built in tables.built.items()
        for column, link in built.links.items()
        if not built.part_of
    ]
    paths: list[tuple[str, tuple[_Step, ...]]] = [(start, ())]
    for table, path in paths:
        if len(path) == _MOST_LINKS:
            break
        for child, column, parent in unused:
            if table == child:
                paths.append((parent, (*path, _Step(child, column, upwards=True))))
            if table == parent:
                paths.append((child, (*path, _Step(child, column, upwards=False))))
        unused = [(child, column, parent) for child, column, parent in unused if table not in (child, parent)]
    return paths


def _follow(tables: Tables, times: np.ndarray, rows: np.ndarray, step: _Step, *, strict: bool) -> np.ndarray:
    """Of several children, the latest one at each row's time counts."""
    start, link, row, time = name(_FROM), f"c.{name(step.column)}", f"c.{tables.ROW}", tables.built[step.child].time_col
    known = np.flatnonzero(rows >= 0)
    tables.engine.connection.register(_FROM, pa.table({"place": known, "time": times[known], "row": rows[known]}))
    source = f"{tables.numbered(step.child)} c"
    if step.upwards:
        sql = f"SELECT place, {link} FROM {start} s JOIN {source} ON {row} = s.row WHERE {link} IS NOT NULL"
    elif time:
        children = f"""SELECT {link} AS parent, c.{name(time)} AS time, max({row}) AS row FROM {source}
            SEMI JOIN {start} s ON {link} = s.row GROUP BY 1, 2"""
        sql = f"""SELECT place, c.row FROM {start} s ASOF JOIN ({children}) c
            ON c.parent = s.row AND CAST(s.time AS TIMESTAMP) {">" if strict else ">="} c.time"""
    else:
        sql = f"SELECT place, max({row}) FROM {start} s JOIN {source} ON {link} = s.row GROUP BY 1"
    places, reached = (part.to_numpy() for part in tables.engine.arrow(sql).columns)
    found = np.full(len(rows), -1)
    found[places] = reached
    return found
