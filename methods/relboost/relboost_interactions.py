"""Which items an entity has met: the paths of keys from the entity table to the item table, and what they held."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relbox_dfs import paths
from relbox_dfs.features import LABELS, ForeignKey
from relbox_dfs.store import ColumnStore, cached
from relbox_sdk.children import ALWAYS, NEVER, ranges

_MOST_PATHS = 8
Keys = tuple[ForeignKey, ...]


@dataclass(frozen=True)
class ItemPath:
    """From the entity up to an *owner*, which may be itself, down a route, and up to an item or into a label's list."""

    to_owner: Keys
    route: Keys
    to_item: Keys

    @property
    def ends_in_labels(self) -> bool:
        return self.route[-1].child == LABELS


def item_paths(store: ColumnStore) -> list[ItemPath]:
    """The shortest paths, and among them first those into past labels, which are closest to the question."""
    task = store.task

    def down(table: str, most: int) -> Iterator[Keys]:
        for link in store.links if most else ():
            if link.parent == table:
                yield from ((link, *further) for further in [(), *down(link.child, most - 1)])

    def up(table: str, came_by: ForeignKey | None, most: int) -> Iterator[Keys]:
        for link in store.links if most else ():
            if link.child == table and link != came_by:
                yield from ((link, *further) for further in [(), *up(link.parent, None, most - 1)])

    found = []
    # The rows of an event itself are as new as it is, and no snapshot of the past holds them.
    for to_owner in [*([] if task.per_event else [()]), *up(task.entity_table, None, 1)]:
        for route in down(to_owner[0].parent if to_owner else task.entity_table, 2):
            end = route[-1].child
            ways = [way for way in up(end, route[-1], 2) if way[-1].parent == task.item_table]
            ways = [()] if end == LABELS else [()] * (end == task.item_table) + ways
            found += [ItemPath(to_owner, route, way) for way in ways]
    found.sort(key=lambda path: (len(path.to_owner), not path.ends_in_labels, len(path.route) + len(path.to_item)))
    # Without an owner's labels to start from, there are still those of all events.
    everyone = ItemPath((), (ForeignKey(LABELS, task.entity_col, task.entity_table),), ())
    return found[:_MOST_PATHS] if any(path.ends_in_labels for path in found) else [everyone, *found[: _MOST_PATHS - 1]]


@dataclass(frozen=True)
class Interactions:
    """Each meeting of an owner and an item. `pairs` holds the distinct `owner << 32 | item`, sorted."""

    pairs: np.ndarray
    pair: np.ndarray
    times: np.ndarray


@cached
def interactions(store: ColumnStore, path: ItemPath) -> Interactions:
    owners, rows, times = paths.descend(store, path.route, np.arange(store.sizes[path.route[0].parent]))
    if path.ends_in_labels:
        starts, items = label_lists(store, LABELS)
        counts = starts[rows + 1] - starts[rows]
        owners, rows, times = np.repeat(owners, counts), items[ranges(starts[rows], counts)], np.repeat(times, counts)
    rows, times = paths.ascend(store, path.to_item, rows, times)
    met = times < NEVER
    return Interactions(*np.unique(owners[met] << 32 | rows[met], return_inverse=True), times[met])


@cached
def label_lists(store: ColumnStore, table: str) -> tuple[np.ndarray, np.ndarray]:
    """Where each label's items start, with the last one's end, and all the items."""
    lists = store.tables[table].arrow[store.task.target_col].combine_chunks()
    return np.append(0, np.cumsum(lists.value_lengths().to_numpy())), lists.flatten().to_numpy()


class Snapshot:
    """One path's interactions up to a moment: for each pair and each item, counts that fade at each half-life."""

    def __init__(self, met: Interactions, moment: int, half_lives: list[float], shape: tuple[int, int]) -> None:
        seen = met.times <= moment
        pair, times = met.pair[seen], met.times[seen]
        # A row without a time has no age, and never fades.
        ages = moment - np.where(times == ALWAYS, moment, times)
        counts = np.array([np.bincount(pair, np.exp2(-ages / life), len(met.pairs)) for life in half_lives])
        youngest = np.full(len(met.pairs), np.inf)
        np.minimum.at(youngest, pair, ages.astype(np.float64))
        known = np.isfinite(youngest)
        self.pairs, self.counts, self.ages = met.pairs[known], counts[:, known], youngest[known]
        owners, items = self.pairs >> 32, self.pairs & 0xFFFFFFFF
        self.popularity = np.array([np.bincount(items, each, shape[1]) for each in self.counts])
        self.activity = np.bincount(owners, self.counts[1], shape[0])
        self.matrix = sparse.csr_array((self.counts[1], (owners, items)), shape)
        """Owners by items, with the counts at the second half-life."""

    def find(self, owners: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Each pair's position, or -1."""
        wanted = owners << 32 | items
        places = np.searchsorted(self.pairs, wanted)
        places[places == len(self.pairs)] = -1
        return np.where((owners >= 0) & (paths.take(self.pairs, places, -1) == wanted), places, -1)


def largest_in_rows(matrix: sparse.csr_array, most: int) -> sparse.csr_array:
    """Keep each row's `most` largest entries. A tie goes to the first column."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    order = np.lexsort((matrix.indices, -matrix.data, rows))
    kept = order[np.arange(len(rows)) - matrix.indptr[rows] < most]
    return sparse.csr_array((matrix.data[kept], (rows[kept], matrix.indices[kept])), matrix.shape)
