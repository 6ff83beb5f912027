"""Walking the database: along hops to one row, and down a route to many. A row of -1 is no row."""

import numpy as np

from relbox_dfs.features import Attribute, Feature, ForeignKey, Hops, Latest
from relbox_dfs.store import ColumnStore, cached
from relbox_sdk.children import ALWAYS, NEVER


def take(values: np.ndarray, rows: np.ndarray, fill: float) -> np.ndarray:
    taken = values[rows] if len(values) else np.empty(len(rows), values.dtype)
    taken[rows < 0] = fill
    return taken


class Walk:
    """Follows hops from pairs of a row and a cut-off. A row dated at or after its cut-off counts as no row."""

    def __init__(self, store: ColumnStore, table: str, rows: np.ndarray, times: np.ndarray) -> None:
        self.store, self.times = store, times
        self._reached: dict[Hops, np.ndarray] = {(): self._visible(table, rows)}
        self._counts: dict[tuple[Hops, ForeignKey], np.ndarray] = {}

    def follow(self, hops: Hops) -> np.ndarray:
        if hops not in self._reached:
            rows, hop = self.follow(hops[:-1]), hops[-1]
            if isinstance(hop, Latest):
                index = self.store.children(hop.link)
                place = self._children_before(hops[:-1], hop.link) - 1 - hop.skip
                self._reached[hops] = take(
                    index.rows, np.where(place >= 0, take(index.starts, rows, 0) + place, -1), -1
                )
            else:
                self._reached[hops] = self._visible(hop.parent, take(self.store.keys(hop), rows, -1))
        return self._reached[hops]

    def _visible(self, table: str, rows: np.ndarray) -> np.ndarray:
        return np.where(take(self.store.times(table), rows, NEVER) < self.times, rows, -1)

    def _children_before(self, hops: Hops, link: ForeignKey) -> np.ndarray:
        if (hops, link) not in self._counts:
            rows, index, dates = self.follow(hops), self.store.children(link), self.store.times(link.child)
            counts = self._counts[hops, link] = np.zeros(len(rows), np.int64)
            counts[rows >= 0] = index.count_before(rows[rows >= 0], self.times[rows >= 0], dates)
        return self._counts[hops, link]


def rows_below(store: ColumnStore, route: tuple[ForeignKey, ...], rows: np.ndarray) -> np.ndarray:
    """How many rows `descend` passes from each of `rows`."""
    index = store.children(route[0])
    if len(route) == 1:
        return index.ends[rows] - index.starts[rows]
    children, counts = index.below(rows)
    passed = np.cumsum(np.append(0, 1 + rows_below(store, route[1:], children)))
    return np.diff(passed[np.cumsum(counts)], prepend=0)


def descend(
    store: ColumnStore, route: tuple[ForeignKey, ...], rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Follow the route down from `rows`. Each path gives its position in `rows`, its last row and its latest time."""
    origins, times = np.arange(len(rows)), np.full(len(rows), ALWAYS)
    for link in route:
        rows, counts = store.children(link).below(rows)
        rows, origins = rows.astype(np.intp), np.repeat(origins, counts)
        times = np.maximum(np.repeat(times, counts), store.times(link.child)[rows])
    return origins, rows, times


def ascend(store: ColumnStore, hops: Hops, rows: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ancestors of `rows`, and the later of `times` and those on the way."""
    for hop in hops:
        assert isinstance(hop, ForeignKey), "inside an aggregate, hops lead to parents only"
        rows = take(store.keys(hop), rows, -1).astype(np.intp)
        times = np.maximum(times, take(store.times(hop.parent), rows, NEVER))
    return rows, times


@cached
def settled(store: ColumnStore, feature: Feature) -> np.ndarray:
    """For each row of the feature's table, the latest time of any row that its value depends on."""
    value = feature.value
    if isinstance(value, Attribute):
        latest = store.times(value.table)
    else:
        (link,) = value.route
        latest, keys = store.times(link.parent).copy(), store.keys(link)
        below = settled(store, value.of) if value.of else store.times(link.child)
        np.maximum.at(latest, keys[keys >= 0], below[keys >= 0])
    for hop in reversed(feature.hops):
        assert isinstance(hop, ForeignKey)
        latest = np.maximum(store.times(hop.child), take(latest, store.keys(hop), ALWAYS))
    return latest
