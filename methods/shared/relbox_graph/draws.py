"""Random draws that are functions of 64-bit keys, so that an anchor gets the same ones in any batch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Anchors:
    """Rows of the entity table, their cut-offs in nanoseconds, and the key of each one's random draws."""

    rows: np.ndarray
    times: np.ndarray
    keys: np.ndarray

    @classmethod
    def keyed(cls, rows: np.ndarray, times: np.ndarray, salt: int) -> "Anchors":
        return cls(rows, times, derive(derive(derive(np.zeros(len(rows), np.uint64), salt % 2**64), rows), times))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> "Anchors":
        return Anchors(self.rows[index], self.times[index], self.keys[index])


def derive(keys: np.ndarray, values: ArrayLike) -> np.ndarray:
    """The key that belongs to each pair of key and integer: output number `value` of SplitMix64 seeded with `key`."""
    steps = np.atleast_1d(values).astype(np.uint64) + np.uint64(1)
    mixed = keys + steps * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def uniform(keys: np.ndarray, count: int) -> np.ndarray:
    """`count` numbers in [0, 1) for each key."""
    return (derive(keys[:, None], np.arange(count)) >> np.uint64(11)).view(np.int64) * 2.0**-53


def subsets(keys: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """For each key, `count` different integers below its size, every subset equally likely.

    This is Floyd's algorithm with all its steps taken at once. The cost does not depend on the sizes.
    """
    steps = np.arange(count)
    spare = (sizes - count)[:, None]
    drawn = (uniform(keys, count) * (spare + steps + 1)).astype(np.int64)
    # A step whose draw is already taken gets `spare + step`, which no earlier step can have drawn.
    ranked = np.sort(drawn << 32 | steps, axis=1)
    row, rank = np.nonzero(ranked[:, 1:] >> 32 == ranked[:, :-1] >> 32)
    taken = np.zeros(drawn.shape, bool)
    taken[row, ranked[row, rank + 1] & 0xFFFFFFFF] = True
    # A later step may have drawn just that substitute, and so on down a chain.
    row, step = np.nonzero(drawn >= spare)
    earlier = drawn[row, step] - spare[row, 0]
    while (chained := taken[row, earlier] & ~taken[row, step]).any():
        taken[row[chained], step[chained]] = True
    return np.where(taken, spare + steps, drawn)


def at_most(keys: np.ndarray, sizes: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """All members of each group, or `limit` random ones: their groups, ascending, and their positions in them."""
    counts = np.minimum(sizes, limit)
    starts = np.cumsum(counts) - counts
    groups = np.repeat(np.arange(len(sizes)), counts)
    positions = np.arange(len(groups)) - starts[groups]
    if len(large := np.flatnonzero(sizes > limit)):
        positions[starts[large, None] + np.arange(limit)] = subsets(keys[large], sizes[large], limit)
    return groups, positions
