"""Choosing which labelled rows TabPFN reads as its context."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Contexts:
    rows: np.ndarray
    """Positions in the label table of the rows to fit on."""
    per_estimator: int | list[list[int]] | None = None
    """TabPFN's `SUBSAMPLE_SAMPLES`: a number of rows for it to draw, or each estimator's positions in `rows`."""

    @property
    def size(self) -> int:
        """The number of rows that one estimator reads."""
        if isinstance(self.per_estimator, list):
            return len(self.per_estimator[0])
        return min(len(self.rows), self.per_estimator or len(self.rows))


def from_recent_pool(times: np.ndarray, *, size: int, pool_size: int, estimators: int, seed: int) -> Contexts:
    """TabPFN-Rel: each estimator gets its own `size` rows out of the newest `pool_size`."""
    if len(times) <= pool_size:
        return Contexts(np.arange(len(times)), size)
    pool = np.argsort(-times.astype(np.int64), kind="stable")[:pool_size]
    rng = np.random.default_rng(seed)
    draws = np.stack([rng.choice(pool, size, replace=False) for _ in range(estimators)])
    rows, positions = np.unique(draws, return_inverse=True)
    return Contexts(rows, positions.reshape(draws.shape).tolist())


def from_uniform_sample(labels: np.ndarray, *, size: int, keep_classes: bool, seed: int) -> Contexts:
    """RDBLearn: all estimators share `size` rows, which with `keep_classes` hold every label at least once."""
    everything = np.arange(len(labels))
    if len(labels) <= size:
        return Contexts(everything)
    rng = np.random.default_rng(seed)
    if not keep_classes:
        return Contexts(rng.choice(everything, size, replace=False))
    examples = [rng.choice(everything[labels == label]) for label in np.unique(labels)[:size]]
    others = rng.choice(np.delete(everything, examples), size - len(examples), replace=False)
    return Contexts(rng.permutation(np.concatenate([examples, others])))
