"""The index of a foreign key: each parent's child rows, oldest first. New rows are added without rebuilding it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

ALWAYS = -(2**63)
"""The time of a row in a table without a time column. Every anchor sees it."""
NEVER = 2**63 - 1
"""The time of a row whose time is missing. No anchor sees it."""


def nanoseconds(times: pa.ChunkedArray) -> np.ndarray:
    return times.cast(pa.int64()).fill_null(NEVER).to_numpy()


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, joined into one array."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def appended(array: np.ndarray, more: np.ndarray) -> np.ndarray:
    """`array` followed by `more`, at a cost that follows `more` on average. Pass the result to the next call."""
    buffer, size = array.base, len(array) + len(more)
    if not (isinstance(buffer, _Buffer) and size <= len(buffer)):
        buffer = _Buffer(size + size // 2, array.dtype)
        buffer[: len(array)] = array
    buffer[len(array) : size] = more
    return np.ndarray(size, array.dtype, buffer)


class _Buffer(np.ndarray):
    """Memory with spare room, of which `appended` has handed out the beginning."""


@dataclass
class Children:
    """The children of parent `p` are `rows[starts[p]:ends[p]]`, sorted by time, then by position in their table."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    limits: np.ndarray | None = None
    """How far each parent's children may grow in place. None until the first `extend`."""

    @classmethod
    def of(cls, keys: np.ndarray, times: np.ndarray, parent_count: int) -> Children:
        """`keys` holds each child's parent, or -1 for none, and `times` its time in nanoseconds."""
        rows, packed = _sort(keys, times)
        bounds = np.searchsorted(packed, np.arange(parent_count + 1) << 32)
        return cls(rows, bounds[:-1], bounds[1:])

    def below(self, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All children of these parents, one parent after another, and how many each parent has."""
        counts = self.ends[parents] - self.starts[parents]
        return self.rows[ranges(self.starts[parents], counts)], counts

    def count_before(self, parents: np.ndarray, cutoffs: np.ndarray, times: np.ndarray) -> np.ndarray:
        """How many children of each parent are dated strictly before its cut-off. `times` is the child table's."""
        low, high = self.starts[parents], self.ends[parents]
        # This is a binary search for all parents at once. Most cut-offs follow the last child, so it looks there first.
        searching = np.flatnonzero(low < high)
        probe = high[searching] - 1
        while len(searching):
            before = times[self.rows[probe]] < cutoffs[searching]
            low[searching[before]], high[searching[~before]] = probe[before] + 1, probe[~before]
            searching = searching[low[searching] < high[searching]]
            probe = (low[searching] + high[searching]) // 2
        return low - self.starts[parents]

    def extend(self, keys: np.ndarray, times: np.ndarray, parent_count: int, first_new: int) -> None:
        """Add the children from position `first_new` on. `keys` and `times` cover the whole table, old rows too."""
        if self.limits is None:
            # The arrays may be read-only, or views of one another.
            self.starts, self.ends, self.limits = self.starts.copy(), self.ends.copy(), self.ends.copy()
        unseen = np.zeros(parent_count - len(self.starts), np.int64)
        self.starts, self.ends, self.limits = (appended(each, unseen) for each in (self.starts, self.ends, self.limits))
        new = first_new + _sort(keys[first_new:], times[first_new:])[0]
        new = new[keys[new] >= 0]
        parents, firsts, added = np.unique(keys[new], return_index=True, return_counts=True)

        # A parent without room moves to the end of `rows`, with as much room again as it needs.
        full = self.ends[parents] + added > self.limits[parents]
        moved = parents[full]
        old, counts = self.below(moved)
        room = 2 * (counts + added[full])
        self.limits[moved] = len(self.rows) + np.cumsum(room)
        self.starts[moved] = self.limits[moved] - room
        self.ends[moved] = self.starts[moved] + counts
        self.rows = appended(self.rows, np.zeros(room.sum(), np.int32))
        self.rows[ranges(self.starts[moved], counts)] = old

        had_children = self.ends[parents] > self.starts[parents]
        arrived_late = had_children & (times[new[firsts]] < times[self.rows[self.ends[parents] - 1]])
        self.rows[ranges(self.ends[parents], added)] = new
        self.ends[parents] += added
        unsorted, counts = self.below(parents[arrived_late])
        order = np.lexsort((unsorted, times[unsorted], keys[unsorted]))
        self.rows[ranges(self.starts[parents[arrived_late]], counts)] = unsorted[order]


def _sort(keys: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows by key, time and position, and for each of them an integer whose upper 32 bits are its key."""
    in_order = bool(np.all(times[:-1] <= times[1:]))
    by_time = np.arange(len(keys)) if in_order else np.argsort(times, kind="stable")
    # Sorting one integer that holds both the key and the rank in time is several times faster than a stable argsort.
    packed = keys[by_time].astype(np.int64) << 32
    packed |= np.arange(len(keys))
    packed.sort()
    ranks = packed.astype(np.int32)
    return (ranks if in_order else by_time[ranks].astype(np.int32)), packed
