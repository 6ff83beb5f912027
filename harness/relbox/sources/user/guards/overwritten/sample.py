"""A sample of a task's labels, in periods from the first anchor to the end of the data, and the rows linked to it."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relbox.sources.user.built import PRIVATE
from relbox.sources.user.labels.parts import Part
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.tables import Tables
from relbox.sources.user.sql.engine import name
from relbox_sdk import TaskType

TRAINING_PERIODS = 4
_LATE_ANCHORS, _ROWS_PER_OUTCOME, _CLASSES, _MOST_LINKS = 4, 400, 4, 3
_ROWS_TO_COUNT = 200_000
_FROM = PRIVATE + "from"


@dataclass(frozen=True)
class Question:
    """Is a row's outcome this one?"""

    outcome: int
    exact: bool = True
    """False if the outcome is only "above the median", which an honest column may well settle."""


@dataclass(frozen=True)
class Sample:
    table: str
    time: np.ndarray
    row: np.ndarray
    period: np.ndarray
    outcome: np.ndarray
    """A small code. The sample holds about as many rows of each, however rare it is."""
    questions: list[Question]
    recurring: bool
    """Whether an entity has labels at several anchors."""


def draw_sample(query: LabelQuery, parts: Mapping[str, Part]) -> Sample:
    """For a recommendation the rows are items, and the outcome is whether any entity has the item."""
    periods = _periods(query, parts)
    if items := query.spec.item_table:
        periods = [_items_chosen(query, items, rows) for rows in periods]
    outcomes, questions = _outcomes(query, np.concatenate([rows.target for rows in periods]))
    rows = LabelRows.joined(periods)
    period = np.repeat(np.arange(len(periods)), list(map(len, periods)))
    random, cells, chosen = np.random.default_rng(0), period * (_CLASSES + 1) + outcomes, []
    for cell in np.flatnonzero(np.bincount(cells)):
        members = np.flatnonzero(cells == cell)
        chosen.append(random.choice(members, min(len(members), _ROWS_PER_OUTCOME), replace=False))
    kept = np.concatenate(chosen or [np.arange(0)])
    recurring = np.count_nonzero(np.bincount(rows.entity)) < 0.8 * len(rows)
    table = items or query.spec.entity_table
    return Sample(table, rows.time[kept], rows.entity[kept], period[kept], outcomes[kept], questions, bool(recurring))


def _periods(query: LabelQuery, parts: Mapping[str, Part]) -> list[LabelRows]:
    """Parts of the training labels, then some later anchors alone: a column computed at export predicts those best."""
    train, *later = parts.values()
    bounds = np.linspace(0, len(train.rows), TRAINING_PERIODS + 1).astype(int)
    periods = [train.rows[start:end] for start, end in itertools.pairwise(bounds)]
    if query.spec.per_event:
        return periods + [part.rows for part in later]
    anchors = [anchor for part in later for anchor in part.each_anchor()]
    spread = {*np.linspace(0, len(anchors) - 1, _LATE_ANCHORS - 1).astype(int), len(anchors) - len(later[-1].times)}
    periods += [anchors[index].rows for index in sorted(spread)]
    if (final := query.window.after(query.end, -1)) > anchors[-1].time + query.window.longest / 4:
        periods.append(query.probe([final], query.end, query.end).existing(query.entities(final)))
    return periods


def _items_chosen(query: LabelQuery, items: str, rows: LabelRows) -> LabelRows:
    """Each item that exists at the period's last anchor, and whether it is in some label from then."""
    if not len(rows):
        return LabelRows(rows.time, rows.entity, rows.target)
    last = rows.time_of(-1)
    existing = query.tables.count(items, last)
    rows = rows if query.spec.per_event else rows.at(last)
    chosen = np.bincount(pc.list_flatten(rows.values).to_numpy(), minlength=existing)[:existing] > 0
    return LabelRows(np.full(existing, rows.time[-1]), np.arange(existing), chosen.astype(np.int64))


def _outcomes(query: LabelQuery, target: np.ndarray) -> tuple[np.ndarray, list[Question]]:
    some = target[:: len(target) // _ROWS_TO_COUNT + 1]
    if query.spec.task_type == TaskType.REGRESSION:
        middle = np.median(some[some != 0]) if some.any() else 0
        high = target > middle if middle < target.max() else target >= middle
        return (1 + high) * (target != 0), [Question(0), Question(2, exact=False)]
    if query.spec.task_type != TaskType.MULTICLASS_CLASSIFICATION:
        return target, [Question(1)]
    classes, counts = np.unique(some, return_counts=True)
    common = classes[np.argsort(-counts, kind="stable")[:_CLASSES]]
    codes = np.select([target == each for each in common], list(range(len(common))), len(common))
    return codes, [Question(code) for code in range(len(common))]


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
        cells = (rows * (sample.period.max() + 1) + sample.period) * (_CLASSES + 1) + sample.outcome
        firsts = np.unique(cells, return_index=True)[1]
        return cls(table, rows, own, firsts[rows[firsts] >= 0])


def routes(tables: Tables, sample: Sample, wanted: Collection[str], delayed: Collection[str]) -> Iterator[Route]:
    """The ways to the `wanted` tables over a few links, each link taken once. Of many children, the latest counts."""
    links = [
        (table, column, link.parent)
        for table, built in tables.built.items()
        for column, link in built.links.items()
        if not built.part_of
    ]
    # A step is its table, the step before it, and its link.
    steps: list[tuple[str, int, tuple[str, str, str], bool]] = []
    depths, ends = {-1: 0}, {-1: sample.table}
    for before in itertools.count(-1):
        if before not in depths or depths[before] == _MOST_LINKS:
            break
        for link in [link for link in links if ends[before] in link[::2]]:
            links.remove(link)
            for upwards in [up for up, end in ((True, link[0]), (False, link[2])) if end == ends[before]]:
                depths[len(steps)], ends[len(steps)] = depths[before] + 1, link[2] if upwards else link[0]
                steps.append((ends[len(steps)], before, link, upwards))
    found = {-1: Route.of(sample, sample.table, sample.row, own=True)}

    def route(index: int) -> Route:
        if index not in found:
            table, before, (child, column, _), upwards = steps[index]
            start = route(before)
            rows = _follow(tables, sample.time, start.rows, child, column, upwards, strict=child in delayed)
            found[index] = Route.of(sample, table, rows, own=start.own and tables.built[child].links[column].one_to_one)
        return found[index]

    return (route(index) for index, table in ends.items() if table in wanted)


def _follow(
    tables: Tables, times: np.ndarray, rows: np.ndarray, child: str, column: str, upwards: bool, *, strict: bool
) -> np.ndarray:
    start, link, row, time = name(_FROM), f"c.{name(column)}", f"c.{tables.ROW}", tables.built[child].time_col
    known = np.flatnonzero(rows >= 0)
    tables.engine.connection.register(_FROM, pa.table({"place": known, "time": times[known], "row": rows[known]}))
    source = f"{tables.numbered(child)} c"
    if upwards:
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
