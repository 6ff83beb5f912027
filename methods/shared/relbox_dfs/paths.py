"""Walking the database: along hops to one row, and down a route to many. A row of -1 is no row."""

import numpy as np

from relbox_dfs.cutoffs import spans
from relbox_dfs.features import Column, Feature, Hops, Latest, Link
from relbox_dfs.store import ALWAYS, NEVER, Store, kept


def take(values: np.ndarray, rows: np.ndarray, fill: float) -> np.ndarray:
    taken = values[rows] if len(values) else np.empty(len(rows), values.dtype)
    taken[rows < 0] = fill
    return taken


class Walk:
    """Where hops lead from pairs of a row and a cut-off. A row dated at or after its cut-off leads nowhere."""

    def __init__(self, store: Store, table: str, rows: np.ndarray, times: np.ndarray) -> None:
        self.store, self.times = store, times
        self._reached: dict[Hops, np.ndarray] = {(): self._visible(table, rows)}
        self._counts: dict[tuple[Hops, Link], np.ndarray] = {}

    def follow(self, hops: Hops) -> np.ndarray:
        if hops not in self._reached:
            rows, hop = self.follow(hops[:-1]), hops[-1]
            if isinstance(hop, Latest):
                order, starts = self.store.children(hop.link)
                place = self._children_before(hops[:-1], hop.link) - 1 - hop.skip
                self._reached[hops] = take(order, np.where(place >= 0, starts[rows] + place, -1), -1)
            else:
                self._reached[hops] = self._visible(hop.parent, take(self.store.keys(hop), rows, -1))
        return self._reached[hops]

    def _visible(self, table: str, rows: np.ndarray) -> np.ndarray:
        return np.where(take(self.store.times(table), rows, NEVER) < self.times, rows, -1)

    def _children_before(self, hops: Hops, link: Link) -> np.ndarray:
        """A binary search among each row's children, for all rows at once."""
        if (hops, link) not in self._counts:
            rows, (order, starts), dates = self.follow(hops), self.store.children(link), self.store.times(link.child)
            low, high = starts[rows], np.where(rows >= 0, starts[rows + 1], starts[rows])
            while len(searching := np.flatnonzero(low < high)):
                middle = (low[searching] + high[searching]) // 2
                before = dates[order[middle]] < self.times[searching]
                low[searching[before]], high[searching[~before]] = middle[before] + 1, middle[~before]
            self._counts[hops, link] = low - starts[rows]
        return self._counts[hops, link]


@kept
def rows_below(store: Store, route: tuple[Link, ...]) -> np.ndarray:
    """For each row at the top of the route, how many rows `descend` passes."""
    order, starts = store.children(route[0])
    if len(route) == 1:
        return np.diff(starts)
    return np.diff(np.cumsum(np.append(0, 1 + rows_below(store, route[1:])[order]))[starts])


def descend(store: Store, route: tuple[Link, ...], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every way down from `rows`: the position of the row it left, the row it ends at, and the latest time on it."""
    origins, times = np.arange(len(rows)), np.full(len(rows), ALWAYS)
    for link in route:
        order, starts = store.children(link)
        counts = starts[rows + 1] - starts[rows]
        rows, origins = order[spans(starts[rows], counts)].astype(np.intp), np.repeat(origins, counts)
        times = np.maximum(np.repeat(times, counts), store.times(link.child)[rows])
    return origins, rows, times


def ascend(store: Store, hops: Hops, rows: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ancestors of `rows`, and the later of `times` and those on the way."""
    for hop in hops:
        assert isinstance(hop, Link), "inside an aggregate, hops lead to parents only"
        rows = take(store.keys(hop), rows, -1).astype(np.intp)
        times = np.maximum(times, take(store.times(hop.parent), rows, NEVER))
    return rows, times


@kept
def settled(store: Store, feature: Feature) -> np.ndarray:
    """For each row of the feature's table, the latest time of any row that its value depends on."""
    value = feature.value
    if isinstance(value, Column):
        latest = store.times(value.table)
    else:
        (link,) = value.route
        latest, keys = store.times(link.parent).copy(), store.keys(link)
        below = settled(store, value.of) if value.of else store.times(link.child)
        np.maximum.at(latest, keys[keys >= 0], below[keys >= 0])
    for hop in reversed(feature.hops):
        assert isinstance(hop, Link)
        latest = np.maximum(store.times(hop.child), take(latest, store.keys(hop), ALWAYS))
    return latest
