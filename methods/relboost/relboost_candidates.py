"""The features that relboost tries. Their spans are multiples of the task's horizon, and near tables get more."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
from relboost_columns import common_values, read_table
from relboost_groups import Traits, choose_groups

from relbox_dfs.features import LABELS, Aggregate, Attribute, Feature, ForeignKey, GroupKey, Hops, Latest
from relbox_dfs.store import ColumnStore
from relbox_sdk import Task

Route = tuple[ForeignKey, ...]
_MAX_SPAN = 2**61
"""Nanoseconds. A time plus a longer span could overflow."""
_EVENT_PERIODS = 32
_EVENT_HALF_LIVES = (1, 16, 1 / 16, 1 / 256)
"""In horizons. Events may follow each other within minutes, and the last few then say the most."""
_DAY = 86_400 * 10**9
_SEASONS = {7 * _DAY: 4, int(365.25 * _DAY): 2}
"""The length of a cycle, and how many cycles to look back."""

# A wide schema offers more features than can be tried, so each group has a rank, and the lowest are taken first. The
# further a group is from the entity, the more its rows are shared with other entities and the less it says of this one.
_OWN = 0.0
"""The entity's row, and its children."""
_PARENT = 0.3
_LATEST_CHILD = 0.5
"""The latest child shows the entity's present state, but the children's averages already hold much of that."""
_PARENT_OF_CHILDREN = 0.6
"""Such as the products that a customer bought."""
_TWO_LINKS_AWAY = 1.0
_PARENT_OF_LATEST_CHILD = 1.2
_GRANDCHILDREN_OF_PARENT = 1.3
_GRANDPARENT = 1.5
_CHILDREN_AFTER_ROW = 0.2
"""A related row's own columns come this much before the summary of its children."""
_FEATURES_PER_RANK = 100
"""A group lists its best features first. Its hundredth competes with the first of a group one rank further away."""


def time_scale(store: ColumnStore, task: Task) -> int:
    """In nanoseconds. An event's label may be known at once, so its window says little of the data's pace."""
    window = max(1, round(task.timedelta.total_seconds())) * 10**9
    return max(window, int(np.ptp(store.times(LABELS))) // _EVENT_PERIODS) if task.per_event else window


class Candidates:
    def __init__(self, store: ColumnStore, task: Task) -> None:
        self.store, self.entity = store, task.entity_table
        self.per_event, self.horizon = task.per_event, time_scale(store, task)
        self.readings = functools.cache(functools.partial(read_table, store))

    def choose(self, most: int) -> list[Feature]:
        """Return at most `most` features, the nearest first. Groups of one rank take turns."""
        ranked = [
            (rank + position / _FEATURES_PER_RANK, feature)
            for rank, group in self._groups()
            for position, feature in enumerate(group)
        ]
        return list(dict.fromkeys(feature for _, feature in sorted(ranked, key=lambda pair: pair[0])))[:most]

    def _groups(self) -> Iterator[tuple[float, Iterator[Feature]]]:
        yield _OWN, self.row((), self.entity)
        if self.per_event:
            yield _OWN, self._calendar()
        for traits in [*choose_groups(self.store, self.readings), ()]:
            yield _OWN, self._peers(traits)
        for link in self._below(self.entity):
            yield _OWN, self._lines(link) if self.per_event else self._history(link)
            if self._timed(link) and not self.per_event:
                yield _OWN, self._seasons((), link)
            for up in self._above(link):
                yield _PARENT_OF_CHILDREN, self._parents_of_children(link, up)
            for down in self._below(link.child):
                yield _TWO_LINKS_AWAY, self._summary((), (link, down))
            if self._timed(link) and link.child != LABELS:
                yield _LATEST_CHILD, self.row((Latest(link),), link.child)
                for up in self._above(link):
                    yield from self._surroundings(_PARENT_OF_LATEST_CHILD, (Latest(link), up), up.parent)
        for up in self._above(None):
            yield from self._surroundings(_PARENT, (up,), up.parent)
            for down in self._below(up.parent):
                # An event has no history of its own. Its parents' history takes that place.
                if self.per_event and down.child in (self.entity, LABELS):
                    yield _PARENT, self._history(down, (up,))
                    yield _PARENT, self._outcomes(up, down)
                elif self._timed(down) and down.child != self.entity:
                    yield _PARENT + _CHILDREN_AFTER_ROW, self.row((up, Latest(down)), down.child)
                for further in self._below(down.child):
                    yield _GRANDCHILDREN_OF_PARENT, self._summary((up,), (down, further))
            for higher in self.store.links:
                if higher.child == up.parent:
                    yield from self._surroundings(_GRANDPARENT, (up, higher), higher.parent)

    def _surroundings(self, rank: float, hops: Hops, table: str) -> Iterator[tuple[float, Iterator[Feature]]]:
        yield rank, self.row(hops, table)
        for link in self._below(table):
            yield rank + _CHILDREN_AFTER_ROW, self._summary(hops, (link,))

    def _below(self, table: str) -> list[ForeignKey]:
        return [link for link in self.store.links if link.parent == table]

    def _above(self, came_by: ForeignKey | None) -> list[ForeignKey]:
        table = came_by.child if came_by else self.entity
        return [link for link in self.store.links if link.child == table and link != came_by]

    def _timed(self, *route: ForeignKey) -> bool:
        return any(self.store.tables[link.child].time_col for link in route)

    def _span(self, horizons: float) -> int:
        return min(int(horizons * self.horizon), _MAX_SPAN)

    def _time(self, table: str) -> Attribute | None:
        name = self.store.tables[table].time_col
        return Attribute(table, name, "time") if name else None

    def row(self, hops: Hops, table: str) -> Iterator[Feature]:
        readings = self.readings(table)
        # Searching a long table's text for each pattern costs too much for what it adds, except for the entity itself.
        details = [each for each in readings.details if not hops or not each.measure]
        missing = [each for each in readings.shares if each.measure == "missing"]
        return (Feature(column, hops) for column in [*readings.numbers, *details, *missing])

    def _calendar(self) -> Iterator[Feature]:
        time = self._time(self.entity)
        assert time
        for part in ("hour", "weekday", "day", "month"):
            yield Feature(Attribute(time.table, time.name, measure="calendar", argument=part))

    def _peers(self, traits: Traits) -> Iterator[Feature]:
        """The past labels of the entities that agree with this one in the traits. Without traits, of all."""
        up, down = GroupKey.of(self.entity, traits), GroupKey.of(LABELS, traits)
        over = functools.partial(self._over, (up,), (down,))
        yield from (over("mean", column, half_life=16 if traits else 1) for column in self._labels())
        if traits:
            yield over("count", half_life=16)
            yield from (over("mean", column, half_life=1) for column in self._labels())
        if self.per_event:
            yield from (over("mean", column, half_life=1 / 16) for column in self._labels())
        else:
            yield from self._seasons((up,), down)

    def _labels(self) -> list[Attribute]:
        readings = self.readings(LABELS)
        return [each for each in [*readings.numbers, *readings.shares] if each.name == self.store.task.target_col]

    def _seasons(self, hops: Hops, link: ForeignKey) -> Iterator[Feature]:
        """What happened in the coming window a whole number of weeks or years ago."""
        history = int(np.ptp(self.store.times(LABELS)))
        for cycle, most in _SEASONS.items():
            for ago in range(cycle, min(most * cycle, history // 2) + 1, cycle) if cycle >= 2 * self.horizon else ():
                if link.child == LABELS:
                    # A label is dated at its window's end, which is put in the middle of the span.
                    span = {"window": 1, "delay": ago / self.horizon - 1.5}
                    yield from (self._over(hops, (link,), "mean", column, **span) for column in self._labels()[:4])
                else:
                    yield self._over(hops, (link,), "count", window=1, delay=ago / self.horizon - 1)

    def _outcomes(self, up: ForeignKey, down: ForeignKey) -> Iterator[Feature]:
        """How a parent's earlier events turned out: their labels, or the rows below them, such as late columns."""
        if down.child == LABELS:
            for life in _EVENT_HALF_LIVES[2:]:
                yield from (self._over((up,), (down,), "mean", column, half_life=life) for column in self._labels())
            return
        further = [link for link in self._below(self.entity) if self._timed(link)]
        for life, link in itertools.product(_EVENT_HALF_LIVES, further):
            for column in self.readings(link.child).numbers:
                yield self._over((up,), (down, link), "mean", column, half_life=life)
        for link in further:
            yield from self.row((up, Latest(down, 1), Latest(link)), link.child)

    def _lines(self, link: ForeignKey) -> Iterator[Feature]:
        """An event's own rows in one table. They are dated with it, so windows would add nothing."""
        readings, over = self.readings(link.child), functools.partial(self._over, (), (link,))
        yield over("count")
        yield from (over("distinct", column) for column in readings.identities if column.name != link.column)
        yield from (over("mean", column) for column in [*readings.numbers, *readings.shares])
        yield from (over("sum", column) for column in readings.summable)
        yield from (over(name, column) for name in ("max", "min") for column in readings.numbers)

    def _history(self, link: ForeignKey, hops: Hops = ()) -> Iterator[Feature]:
        """The rows in one table of the entity, or of the row that `hops` lead to."""
        route, readings, time = (link,), self.readings(link.child), self._time(link.child)
        over = functools.partial(self._over, hops, route)
        identities = [each for each in readings.identities if each.name != link.column]
        yield over("count")
        if time:
            yield from (over(statistic, time) for statistic in ("max", "min", "mean"))
            yield from (over("count", half_life=span) for span in (1 / 32, 1 / 8, 1 / 2, 2, 8))
            yield from (over("count", window=span) for span in (1 / 4, 1, 2, 4, 12))
            yield from (Feature(time, (*hops, Latest(link, skip))) for skip in (1, 3))
            for unit, span in ((1 / 28, 1), (1 / 4, 4), (1, 12)):
                period = Attribute(time.table, time.name, measure="period", argument=max(1, self._span(unit)))
                yield over("distinct", period, window=span)
            yield from (over("distinct", column, window=2) for column in identities)
        yield from (over("distinct", column) for column in identities)
        tests = [*readings.shares, *readings.tails]
        if time:
            yield from (over("mean", column, half_life=4) for column in [*readings.numbers, *tests])
        yield from (over("mean", column) for column in [*readings.numbers, *tests])
        if time:
            yield from (over("mean", column, half_life=span) for span in (1, 16) for column in readings.numbers)
            yield from (over("sum", column, half_life=2) for column in [*readings.summable, *tests])
            yield from (over("sum", column, half_life=1 / 4) for column in [*readings.summable, *readings.shares])
        if link.child == LABELS:
            labels = [*readings.numbers, *(each for each in readings.details if each.kind == "category")]
            yield from (Feature(column, (*hops, Latest(link, skip))) for column in labels for skip in (0, 1))
        yield from (over(name, column) for name in ("max", "std", "min") for column in readings.numbers)

    def _summary(self, hops: Hops, route: Route) -> Iterator[Feature]:
        """Rows further away, in less detail."""
        table = route[-1].child
        readings, time = self.readings(table), self._time(table)
        over = functools.partial(self._over, hops, route)
        yield over("count")
        if not self._timed(*route):
            yield from (over("mean", column) for column in [*readings.numbers, *readings.shares])
            return
        yield from (over("count", half_life=span) for span in (1 / 8, 1, 8))
        if time:
            yield over("max", time)
        yield from (over("mean", column, half_life=4) for column in [*readings.numbers, *readings.shares])
        if not hops:
            yield from (over("sum", column, half_life=1) for column in [*readings.summable, *readings.shares])

    def _parents_of_children(self, link: ForeignKey, up: ForeignKey) -> Iterator[Feature]:
        readings = self.readings(up.parent)
        tests = common_values(self.store, readings, up)
        others = [each for each in readings.shares if not isinstance(each.argument, str)]
        half_life = self._span(4) if self._timed(link) and not self.per_event else None
        for column in [*readings.numbers, *tests, *others, *filter(None, [self._time(up.parent)])]:
            yield Feature(Aggregate("mean", (link,), Feature(column, (up,)), half_life=half_life))
        for column in tests:
            yield Feature(Aggregate("sum", (link,), Feature(column, (up,)), half_life=half_life))

    def _over(
        self, hops: Hops, route: Route, statistic: str, of: Attribute | None = None, **horizons: float
    ) -> Feature:
        spans = {name: self._span(value) for name, value in horizons.items()}
        return Feature(Aggregate(statistic, route, of and Feature(of), **spans), hops)  # type: ignore[arg-type]
