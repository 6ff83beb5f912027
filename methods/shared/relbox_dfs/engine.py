"""Computing features at cut-offs, in chunks, with nested aggregates exact at each cut-off."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from relbox_dfs import paths
from relbox_dfs.cutoffs import Cutoffs, distinct
from relbox_dfs.features import Aggregate, Attribute, Feature
from relbox_dfs.statistics import ChangingValues, CountedRows, RunningStatistics
from relbox_dfs.store import ColumnStore
from relbox_sdk.children import NEVER, ranges

CHUNK_ROWS = 2**18
"""About how many rows, or pairs of a row and a cut-off, one thread works on at a time."""
BATCH_VALUES = 2**28
"""About how many values, read or computed, are held at a time."""

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


class FeatureEngine:
    """A feature at a cut-off sees only rows dated strictly before it, at every step of its path."""

    def __init__(self, store: ColumnStore, threads: int = 1) -> None:
        self.store, self.threads = store, threads

    def compute(
        self, features: Sequence[Feature], rows: np.ndarray, times: np.ndarray
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        """Features of one table, in no set order, at pairs of a row and a time: float32, or float64 for times."""
        batch: list[Feature] = []
        held = 0
        for alike in _grouped(features, _shape).values():
            for column, group in _grouped(alike, lambda feature: feature.column).items():
                size = len(group) * len(rows) + (self.store.sizes[column.table] if column else 0)
                if batch and held + size > BATCH_VALUES:
                    yield from self._evaluate_batch(batch, held, rows, times)
                    batch, held = [], 0
                batch, held = batch + group, held + size
        if batch:
            yield from self._evaluate_batch(batch, held, rows, times)

    def _evaluate_batch(
        self, batch: list[Feature], held: int, rows: np.ndarray, times: np.ndarray
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        # Columns stay in memory while they fit, so that a later step reads only their new rows.
        self.store.release(BATCH_VALUES - held, keep={feature.column for feature in batch})
        return self.evaluate(batch, rows, times, outermost=True)

    def evaluate(
        self, features: Sequence[Feature], rows: np.ndarray, times: np.ndarray, outermost: bool = False
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        walk = paths.Walk(self.store, features[0].table, rows, times)
        for hops, group in _grouped(features, lambda feature: feature.hops).items():
            holders = walk.follow(hops)
            for feature in group:
                if isinstance(feature.value, Attribute):
                    yield feature, paths.take(self.store.values(feature.value), holders, np.nan)
            wanted = [feature.value for feature in group if isinstance(feature.value, Aggregate)]
            for delay, aggregates in _grouped(wanted, lambda aggregate: aggregate.delay).items():
                found, positions = np.flatnonzero(holders >= 0), np.full(len(rows), -1)
                cutoffs, positions[found] = Cutoffs.of(holders[found], times[found] - delay)
                for alike in _grouped(aggregates, lambda aggregate: _shape(Feature(aggregate))).values():
                    for aggregate, values in self._aggregate(alike, cutoffs, outermost).items():
                        yield Feature(aggregate, hops), values[positions]

    def _aggregate(self, aggregates: list[Aggregate], cutoffs: Cutoffs, outermost: bool) -> dict[Aggregate, np.ndarray]:
        """Compute aggregates of one shape at each cut-off. An extra last element holds the value for a missing row."""
        results = {}
        for each in aggregates:
            narrow = outermost and Feature(each).kind != "time"
            results[each] = np.empty(len(cutoffs) + 1, np.float32 if narrow else np.float64)
            results[each][-1] = np.nan if each.of else 0
        route, inner = aggregates[0].route, aggregates[0].of
        by_input = _grouped(aggregates, lambda aggregate: aggregate.of)
        inputs = [feature for feature in by_input if feature]
        is_nested = inner is not None and isinstance(inner.value, Aggregate)

        cost = paths.rows_below(self.store, route, cutoffs.rows[cutoffs.starts])[cutoffs.run]
        if not is_nested:
            cost[1:] *= cutoffs.rows[1:] != cutoffs.rows[:-1]
        bounds = np.flatnonzero(np.diff(np.cumsum(cost + 1) // CHUNK_ROWS, prepend=-1))
        parts = [slice(*ends) for ends in itertools.pairwise([*bounds, len(cutoffs)])]
        # Chunks share parents, as all buyers share the products. Their values at every tick are computed once, for as
        # many inputs at a time as fit.
        fitting = 0
        if is_nested and inputs[0].hops and len(parts) > 1:
            cells = self.store.sizes[Feature(inputs[0].value).table] * len(cutoffs.clock)
            fitting = BATCH_VALUES // 2 // max(1, cells)
        if 0 < fitting < len(inputs):
            for start in range(0, len(inputs), fitting):
                some = [each for feature in inputs[start : start + fitting] for each in by_input[feature]]
                results |= self._aggregate(some, cutoffs, outermost)
            return results
        nested = _Nested(self, inputs, cutoffs.clock, as_grid=fitting > 0) if is_nested else None

        def work(part: slice) -> None:
            chunk = cutoffs[part]
            runs, rows, times = paths.descend(self.store, route, chunk.rows[chunk.starts])
            if inner:
                rows, times = paths.ascend(self.store, inner.hops, rows, times)
            at = chunk.first_after(runs, times)
            if not (seen := at < chunk.ends[runs]).all():
                rows, times, at = rows[seen], times[seen], at[seen]
            counted = CountedRows(chunk, at, times)
            for each in by_input.get(None, []):
                results[each][part] = counted.total(None, each.window, each.half_life)
            plain = (
                RunningStatistics(counted, self.store.values(feature.column)[rows])
                for feature in inputs
                if feature.column
            )
            for feature, statistic in zip(inputs, nested.statistics(counted, rows) if nested else plain, strict=True):
                for each in by_input[feature]:
                    results[each][part] = statistic(each)

        if outermost and self.threads > 1 and len(parts) > 1:
            with ThreadPoolExecutor(self.threads) as pool:
                list(pool.map(work, parts))
        else:
            for part in parts:
                work(part)
        return results


class _Nested:
    """Inputs that are aggregates themselves, of a row or of its parent, and so change with the cut-off.

    A value has settled once the cut-off is past every row that it depends on. Until then it is looked up at every
    cut-off, once for all the rows of a run that share it. From then on it is accumulated like a column.
    """

    def __init__(self, engine: FeatureEngine, inputs: list[Feature], clock: np.ndarray, as_grid: bool) -> None:
        self.engine, self.clock = engine, clock
        self.features = [dataclasses.replace(feature, hops=()) for feature in inputs]
        self.copied = bool(inputs[0].hops)
        # At a single cut-off each value is looked up once anyway, which saves a pass over the whole database.
        never = np.broadcast_to(np.int64(NEVER), engine.store.sizes[self.features[0].table])
        self.settled = paths.settled(engine.store, self.features[0]) if len(clock) > 1 else never
        self.grid: dict[Feature, np.ndarray] = {}
        if as_grid:
            size = len(self.settled)
            rows = np.repeat(np.arange(size), len(clock))
            self.grid = dict(engine.evaluate(self.features, rows, np.tile(clock, size)))

    def statistics(self, counted: CountedRows, holders: np.ndarray) -> Iterator[RunningStatistics]:
        cutoffs, at = counted.cutoffs, counted.at
        runs, settled = cutoffs.run[at], self.settled[holders]
        until = np.maximum(at, cutoffs.first_after(runs, settled))
        early, lasting = at < until, until < cutoffs.ends[runs]

        pairs, pair = distinct(runs[early] * len(self.settled) + holders[early])
        starts, ends = np.full(len(pairs), len(cutoffs)), np.zeros(len(pairs), np.int64)
        np.minimum.at(starts, pair, at[early])
        ends[pair] = until[early]
        unsettled = ranges(starts, ends - starts)
        shift = (np.cumsum(ends - starts) - ends)[pair]
        joining, leaving = (np.bincount(shift + place[early], minlength=len(unsettled) + 1) for place in (at, until))
        weights = np.cumsum(joining - leaving)[:-1].astype(np.float64)

        rows = np.append(np.repeat(pairs % max(1, len(self.settled)), ends - starts), holders[lasting])
        ticks = np.append(cutoffs.ticks[unsettled], np.full(lasting.sum(), len(self.clock) - 1))
        computed = {} if self.grid else dict(self.engine.evaluate(self.features, rows, self.clock[ticks]))
        cells, settling = rows * len(self.clock) + ticks, CountedRows(cutoffs, until[lasting], settled[lasting])
        for feature in self.features:
            values = self.grid[feature][cells] if self.grid else computed.pop(feature)
            # As in RelArena, a childless row has no count of its own to aggregate, but its parent's may be 0.
            if feature.is_count and not self.copied:
                values[values == 0] = np.nan
            changing, final = np.split(values, [len(unsettled)])
            yield RunningStatistics(
                settling, final, ChangingValues(unsettled, weights, changing) if len(unsettled) else None
            )


def _shape(feature: Feature | None) -> Hashable:
    """Features of one shape read the same rows."""
    if feature is None:
        return ()
    if isinstance(feature.value, Attribute):
        return feature.hops
    return feature.hops, feature.value.route, _shape(feature.value.of)


def _grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
