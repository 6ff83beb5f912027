"""A sample of a task's labels, in periods from the first anchor to the end of the data."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from relbox.sources.user.labels.parts import Part
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.rows import LabelRows
from relbox_sdk import TaskType

TRAINING_PERIODS = 4
_LATE_ANCHORS, _ROWS_PER_OUTCOME, _CLASSES = 4, 400, 4
_ROWS_TO_COUNT = 200_000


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
