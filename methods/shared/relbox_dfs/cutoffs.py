"""The distinct pairs of a row and a cut-off time, in order, with running sums and maxima over each row's pairs."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import blas


def distinct(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct values of non-negative integers, and each integer's position among them."""
    if len(codes) and codes.max() < 8 * len(codes):
        present = np.zeros(codes.max() + 1, bool)
        present[codes] = True
        return np.flatnonzero(present), (np.cumsum(present) - 1)[codes]
    return np.unique(codes, return_inverse=True)


class Cutoffs:
    """Pairs of a row and a time, sorted by both. The pairs of one row are a *run*.

    `clock` holds the distinct times, and `ticks` each pair's position in it.
    """

    def __init__(self, rows: np.ndarray, ticks: np.ndarray, clock: np.ndarray) -> None:
        self.rows, self.ticks, self.clock = rows, ticks, clock
        self.times = clock[ticks]
        opens = np.diff(rows, prepend=-1) != 0
        self.run = np.cumsum(opens) - 1
        self.starts = np.flatnonzero(opens)
        self.ends = np.append(self.starts[1:], len(rows))
        self._bands: dict[int | None, np.ndarray] = {}

    @classmethod
    def of(cls, rows: np.ndarray, times: np.ndarray) -> tuple[Cutoffs, np.ndarray]:
        """The distinct pairs, and the position of each given pair among them."""
        clock = np.unique(times)
        codes, positions = distinct(rows.astype(np.int64) * len(clock) + np.searchsorted(clock, times))
        return cls(codes // len(clock), codes % len(clock), clock), positions

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Cutoffs:
        return Cutoffs(self.rows[part], self.ticks[part], self.clock)

    def first_after(self, runs: np.ndarray, times: np.ndarray) -> np.ndarray:
        """In each run, the first cut-off that is strictly later than the time; the run's end if there is none."""
        codes = runs * (len(self.clock) + 1) + np.searchsorted(self.clock, times, side="right")
        return np.searchsorted(self._codes, codes) if self._lookup is None else self._lookup[codes]

    @cached_property
    def _codes(self) -> np.ndarray:
        return self.run * (len(self.clock) + 1) + self.ticks

    @cached_property
    def _lookup(self) -> np.ndarray | None:
        size = len(self.starts) * (len(self.clock) + 1)
        return np.cumsum(np.bincount(self._codes + 1, minlength=size)) if size < 16 * len(self) else None

    def running_sum(self, values: np.ndarray, half_life: int | None = None) -> np.ndarray:
        """Sums along each run, of finite values. No rounding error passes from one run to the next."""
        if half_life not in self._bands:
            # sum[i] - carried[i] * sum[i - 1] = value[i] is a bidiagonal system, which BLAS solves in one pass.
            band = np.zeros((2, len(self)), order="F")
            gaps = np.abs(np.diff(self.times))
            band[0, 1:] = -np.exp2(-gaps / half_life) if half_life else -1.0
            band[0, self.starts] = 0
            self._bands[half_life] = band
        return blas.dtbsv(1, self._bands[half_life], values, trans=1, diag=1)

    def running_max(self, values: np.ndarray) -> np.ndarray:
        # Complex numbers compare by their real part first, so the maximum starts afresh with each run.
        pairs = np.empty(len(self), np.complex128)
        pairs.real, pairs.imag = self.run, values
        return np.maximum.accumulate(pairs, out=pairs).imag
