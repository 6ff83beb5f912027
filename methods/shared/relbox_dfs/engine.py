"""Computing features at cut-offs: following hops, gathering the rows below, and nesting aggregates exactly."""

from __future__ import annotations

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from relbox_dfs.cutoffs import Cutoffs, distinct, spans
from relbox_dfs.features import Aggregate, Column, Feature, Latest, Link
from relbox_dfs.store import ALWAYS, NEVER, Store
from relbox_dfs.tally import Arrivals, Passing, Tally

CHUNK_ROWS = 2**18
"""About how many rows, or pairs of a row and a cut-off, one thread works on at a time."""
BATCH_VALUES = 2**28
"""About how many computed values are held at a time."""

Hops = tuple[Link | Latest, ...]
Values = dict[Feature, np.ndarray]
_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


class Engine:
    """A feature at a cut-off sees only rows dated strictly before it, at every step of its path."""

    def __init__(self, store: Store, threads: int = 1) -> None:
        self.store, self.threads = store, threads

    def compute(
        self, features: Sequence[Feature], rows: np.ndarray, times: np.ndarray
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        """Each feature of one table, in no set order, at pairs of a row and a time: float32, or float64 for times."""
        ordered = [feature for group in _grouped(features, _shape).values() for feature in group]
        size = max(4, BATCH_VALUES // (1 + len(rows) + max(self.store.sizes.values()) // 4))
        for start in range(0, len(ordered), size):
            yield from self._evaluate(ordered[start : start + size], rows, times, outermost=True)
            self.store.release()

    def _evaluate(
        self, features: Sequence[Feature], rows: np.ndarray, times: np.ndarray, outermost: bool = False
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        reached = {(): self._visible(_origin(features[0]), rows, times)} if len(rows) else {(): rows}
        for hops, group in _grouped(features, lambda feature: feature.hops).items():
            holders = self._follow(hops, reached, times)  # type: ignore[arg-type]
            found = np.flatnonzero(holders >= 0)
            aggregates = [feature.value for feature in group if isinstance(feature.value, Aggregate)]
            positions = np.full(len(rows), -1)
            if aggregates:
                cutoffs, positions[found] = Cutoffs.of(holders[found], times[found])
            for feature in group:
                if isinstance(feature.value, Column):
                    yield feature, _take(self.store.values(feature.value), holders, np.nan)
            for alike in _grouped(aggregates, lambda aggregate: _shape(Feature(aggregate))).values():
                for aggregate, values in self._aggregate(alike, cutoffs, outermost).items():
                    empty = 0 if outermost and aggregate.of is None else np.nan
                    yield Feature(aggregate, hops), _take(values, positions, empty)

    def _visible(self, table: str, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.where(_take(self.store.times(table), rows, NEVER) < times, rows, -1)

    def _follow(self, hops: Hops, reached: dict[Hops, np.ndarray], times: np.ndarray) -> np.ndarray:
        """The row that the hops lead to at each time, or -1."""
        if hops not in reached:
            rows, hop = self._follow(hops[:-1], reached, times), hops[-1]
            if isinstance(hop, Link):
                reached[hops] = self._visible(hop.parent, _take(self.store.keys(hop), rows, -1), times)
            else:
                order, starts = self.store.children(hop.link)
                place = self._count_before(hop.link, rows, times) - 1 - hop.skip
                reached[hops] = _take(order, np.where(place >= 0, starts[rows] + place, -1), -1)
        return reached[hops]

    def _count_before(self, link: Link, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """A binary search among each row's children, all at once."""
        order, starts = self.store.children(link)
        dates = self.store.times(link.child)
        low, high = starts[rows], np.where(rows >= 0, starts[rows + 1], starts[rows])
        while len(open_ := np.flatnonzero(low < high)):
            middle = (low[open_] + high[open_]) // 2
            before = dates[order[middle]] < times[open_]
            low[open_[before]], high[open_[~before]] = middle[before] + 1, middle[~before]
        return low - starts[rows]

    def _aggregate(self, aggregates: list[Aggregate], cutoffs: Cutoffs, outermost: bool) -> dict[Aggregate, np.ndarray]:
        """Aggregates of one shape, chunk by chunk."""
        results = {
            each: np.empty(len(cutoffs), np.float32 if outermost and Feature(each).kind != "time" else np.float64)
            for each in aggregates
        }
        route, inner = aggregates[0].route, aggregates[0].of
        by_input = _grouped(aggregates, lambda aggregate: aggregate.of)
        nested = inner is not None and isinstance(inner.value, Aggregate)
        cost = self._rows_below(route)[cutoffs.rows]
        if not nested:
            cost[1:] *= cutoffs.rows[1:] != cutoffs.rows[:-1]
        bounds = np.append(np.flatnonzero(np.diff(np.cumsum(cost + 1) // CHUNK_ROWS, prepend=-1)), len(cutoffs))
        parts = list(itertools.starmap(slice, itertools.pairwise(bounds)))
        if nested:
            inputs = [dataclasses.replace(each, hops=()) for each in by_input if each]
            settled, look_up = self._settled(inputs[0]), self._looker(inputs, cutoffs.clock, len(parts) > 1)

        def work(part: slice) -> None:
            chunk = cutoffs[part]
            runs, holders, times = self._members(route, inner.hops if inner else (), chunk)
            at = chunk.first_after(runs, times)
            if not (seen := at < chunk.ends[runs]).all():
                runs, holders, times, at = runs[seen], holders[seen], times[seen], at[seen]
            tallies: Iterable[Tally]
            if nested:
                tallies = _nested_tallies(chunk, runs, holders, at, settled[holders], inputs, look_up)
            elif inner:
                rows = Arrivals(chunk, at, times)
                tallies = (Tally(rows, self.store.values(each.value)[holders]) for each in by_input)  # type: ignore
            else:
                rows = Arrivals(chunk, at, times)
                for each in aggregates:
                    count = rows.total(None, each.window, each.half_life)
                    results[each][part] = count if outermost else np.where(count > 0, count, np.nan)
                return
            for tally, wanted in zip(tallies, by_input.values(), strict=True):
                for each in wanted:
                    results[each][part] = tally(each)

        if outermost and self.threads > 1 and len(parts) > 1:
            with ThreadPoolExecutor(self.threads) as pool:
                list(pool.map(work, parts))
        else:
            for part in parts:
                work(part)
        return results

    def _rows_below(self, route: tuple[Link, ...]) -> np.ndarray:
        order, starts = self.store.children(route[0])
        if len(route) == 1:
            return np.diff(starts)
        return np.diff(np.cumsum(np.append(0, 1 + self._rows_below(route[1:])[order]))[starts])

    def _members(self, route: tuple[Link, ...], hops: Hops, cutoffs: Cutoffs) -> tuple[np.ndarray, ...]:
        """Go down `route` and up `hops`. For each way: its run, its last row, and the latest time along it."""
        rows, runs = cutoffs.rows[cutoffs.starts], np.arange(len(cutoffs.starts))
        times = np.full(len(rows), ALWAYS)
        for link in route:
            order, starts = self.store.children(link)
            counts = starts[rows + 1] - starts[rows]
            rows, runs = order[spans(starts[rows], counts)].astype(np.intp), np.repeat(runs, counts)
            times = np.maximum(np.repeat(times, counts), self.store.times(link.child)[rows])
        for hop in hops:
            assert isinstance(hop, Link)
            rows = self.store.keys(hop)[rows].astype(np.intp)
            times = np.maximum(times, _take(self.store.times(hop.parent), rows, NEVER))
        return runs, rows, times

    def _settled(self, feature: Feature) -> np.ndarray:
        """For each row of the feature's table, the latest time of any row that its value depends on."""
        value = feature.value
        if isinstance(value, Column):
            latest = self.store.times(value.table)
        else:
            (link,) = value.route
            latest = self.store.times(link.parent).copy()
            below = self._settled(value.of) if value.of else self.store.times(link.child)
            keys = self.store.keys(link)
            np.maximum.at(latest, keys[keys >= 0], below[keys >= 0])
        for hop in reversed(feature.hops):
            assert isinstance(hop, Link)
            latest = np.maximum(self.store.times(hop.child), _take(latest, self.store.keys(hop), ALWAYS))
        return latest

    def _looker(
        self, features: list[Feature], clock: np.ndarray, repeatedly: bool
    ) -> Callable[[np.ndarray, np.ndarray], Values]:
        """A function from rows and ticks of the clock to the features' values."""
        size = self.store.sizes[_origin(features[0])]
        if not repeatedly or size * len(clock) * len(features) > BATCH_VALUES // 2:
            return lambda rows, ticks: dict(self._evaluate(features, rows, clock[ticks]))
        # Chunks often share the inner rows, as all buyers share the products. Then each value is computed only once.
        grid = dict(self._evaluate(features, np.repeat(np.arange(size), len(clock)), np.tile(clock, size)))

        def look_up(rows: np.ndarray, ticks: np.ndarray) -> Values:
            cells = rows * len(clock) + ticks
            return {feature: values[cells] for feature, values in grid.items()}

        return look_up


def _nested_tallies(
    cutoffs: Cutoffs,
    runs: np.ndarray,
    holders: np.ndarray,
    at: np.ndarray,
    settled: np.ndarray,
    inputs: list[Feature],
    look_up: Callable[[np.ndarray, np.ndarray], Values],
) -> Iterator[Tally]:
    """Tallies of values that are aggregates themselves, and so change with the cut-off.

    Until a value has settled it is looked up at every cut-off; the rows of one run that share a holder share that
    look-up. From then on it is accumulated like a column.
    """
    until = np.maximum(at, cutoffs.first_after(runs, settled))
    early, lasting = at < until, until < cutoffs.ends[runs]
    width = holders.max(initial=0) + 1
    pairs, pair = distinct(runs[early] * width + holders[early])
    starts, ends = np.full(len(pairs), len(cutoffs)), np.zeros(len(pairs), np.int64)
    np.minimum.at(starts, pair, at[early])
    ends[pair] = until[early]
    lengths = ends - starts
    passing = spans(starts, lengths)
    shift = (np.cumsum(lengths) - ends)[pair]
    joining, leaving = (np.bincount(shift + place[early], minlength=len(passing) + 1) for place in (at, until))
    weights = np.cumsum(joining - leaving)[:-1].astype(np.float64)

    rows = np.append(np.repeat(pairs % width, lengths), holders[lasting])
    values = look_up(rows, np.append(cutoffs.ticks[passing], np.full(lasting.sum(), len(cutoffs.clock) - 1)))
    arrivals = Arrivals(cutoffs, until[lasting], settled[lasting])
    for feature in inputs:
        changing, final = np.split(values.pop(feature), [len(passing)])
        yield Tally(arrivals, final, Passing(passing, weights, changing) if len(passing) else None)


def _take(values: np.ndarray, rows: np.ndarray, fill: float) -> np.ndarray:
    """`values[rows]`, with `fill` where a row is -1."""
    taken = values[rows] if len(values) else np.empty(len(rows), values.dtype)
    taken[rows < 0] = fill
    return taken


def _origin(feature: Feature) -> str:
    if feature.hops:
        return feature.hops[0].child if isinstance(feature.hops[0], Link) else feature.hops[0].link.parent
    return feature.value.table if isinstance(feature.value, Column) else feature.value.route[0].parent


def _shape(feature: Feature | None) -> Hashable:
    """Features of one shape read the same rows."""
    if feature is None or isinstance(feature.value, Column):
        return feature and feature.hops
    return feature.hops, feature.value.route, _shape(feature.value.of)


def _grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
