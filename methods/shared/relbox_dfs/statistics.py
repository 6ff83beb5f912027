"""Statistics at every cut-off: values are reduced at the first cut-off that sees them, then accumulated."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from relbox_dfs.cutoffs import Cutoffs
from relbox_dfs.features import Aggregate

_FADED = 1e-200
"""Rows that weigh less than this together have no mean. Nearer to zero, floats lose their digits."""


@dataclass(frozen=True)
class ChangingValues:
    """Values that differ from one cut-off to the next. Each holds at the cut-off `at`, for `weights` rows."""

    at: np.ndarray
    weights: np.ndarray
    values: np.ndarray


class CountedRows:
    """The rows of an aggregate. Each counts from the cut-off `at` to the end of its run, and is dated at `times`."""

    def __init__(self, cutoffs: Cutoffs, at: np.ndarray, times: np.ndarray) -> None:
        self.cutoffs, self.at, self.times = cutoffs, at, times
        self._counts: dict[tuple[int | None, int | None], np.ndarray] = {}
        self._weights: dict[int, np.ndarray] = {}

    def reduce(self, values: np.ndarray | None, at: np.ndarray | None = None) -> np.ndarray:
        size = len(self.cutoffs)
        return np.bincount(self.at if at is None else at, values, size + 1)[:size].astype(np.float64, copy=False)

    def leaving(self, times: np.ndarray) -> np.ndarray:
        """Each row's first cut-off after `times`, or `len(cutoffs)` if its run has none."""
        runs = self.cutoffs.run[self.at]
        at = self.cutoffs.first_after(runs, times)
        return np.where(at < self.cutoffs.ends[runs], at, len(self.cutoffs))

    def total(self, values: np.ndarray | None, window: int | None = None, half_life: int | None = None) -> np.ndarray:
        """The sum at each cut-off, or for None the count."""
        if values is None and (window, half_life) in self._counts:
            return self._counts[window, half_life]
        if half_life:
            if half_life not in self._weights:
                self._weights[half_life] = np.exp2((self.times - self.cutoffs.times[self.at]) / half_life)
            weights = self._weights[half_life]
            changes = self.reduce(weights if values is None else weights * values)
        else:
            changes = self.reduce(values)
        if window:
            changes -= self.reduce(values, self.leaving(self.times + window))
        total = self.cutoffs.running_sum(changes, half_life)
        if values is None:
            self._counts[window, half_life] = total
        return total


class RunningStatistics:
    """One column's statistics. Missing values are skipped, and a statistic of no values is NaN."""

    def __init__(self, rows: CountedRows, values: np.ndarray, changing: ChangingValues | None = None) -> None:
        known = ~np.isnan(values)
        if not known.all():
            rows, values = CountedRows(rows.cutoffs, rows.at[known], rows.times[known]), values[known]
        if changing and not (known := ~np.isnan(changing.values)).all():
            changing = ChangingValues(changing.at[known], changing.weights[known], changing.values[known])
        self.rows, self.values, self.changing = rows, values.astype(np.float64, copy=False), changing

    def __call__(self, aggregate: Aggregate) -> np.ndarray:
        if aggregate.statistic == "mode":
            assert aggregate.of and aggregate.of.column
            return self._mode(len(aggregate.of.column.categories))
        if aggregate.statistic == "distinct":
            return self._distinct(aggregate.window)
        if aggregate.statistic == "std":
            return self._std()
        if aggregate.statistic in ("max", "min"):
            return self._extreme(1 if aggregate.statistic == "max" else -1)
        if aggregate.window or aggregate.half_life:
            count, total = (self.rows.total(v, aggregate.window, aggregate.half_life) for v in (None, self.values))
        else:
            count, total = self._fixed[0] + self._changing[0], self._fixed[1] + self._changing[1]
        if aggregate.statistic == "sum":
            return np.where(count > 0, total, 0)
        return np.divide(total, count, out=np.full(len(count), np.nan), where=count > _FADED)

    @cached_property
    def _fixed(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows.total(None), self.rows.total(self.values)

    @cached_property
    def _changing(self) -> tuple[np.ndarray | float, np.ndarray | float]:
        if not (changing := self.changing):
            return 0.0, 0.0
        weights = changing.weights
        return self.rows.reduce(weights, changing.at), self.rows.reduce(weights * changing.values, changing.at)

    def _extreme(self, sign: int) -> np.ndarray:
        extreme = np.full(len(self.rows.cutoffs), -np.inf)
        np.maximum.at(extreme, self.rows.at, self.values if sign > 0 else -self.values)
        extreme = self.rows.cutoffs.running_max(extreme).copy()
        if self.changing:
            np.maximum.at(extreme, self.changing.at, sign * self.changing.values)
        return np.where(extreme > -np.inf, sign * extreme, np.nan)

    def _std(self) -> np.ndarray:
        count, total = self._fixed
        squares = self.rows.cutoffs.running_sum(self._added_squares(self.rows.at, None, self.values, count, total))
        if changing := self.changing:
            count, total = count + self._changing[0], total + self._changing[1]
            squares += self._added_squares(changing.at, changing.weights, changing.values, count, total)
        return np.sqrt(np.divide(squares, count - 1, out=np.full(len(count), np.nan), where=count > 1))

    def _added_squares(
        self, at: np.ndarray, weights: np.ndarray | None, values: np.ndarray, count: np.ndarray, total: np.ndarray
    ) -> np.ndarray:
        """How much these values add to the sum of squared deviations. `count` and `total` already include them.

        This is the update of Chan, Golub and LeVeque. Every term is a square, so nothing cancels.
        """
        added = self.rows.reduce(weights, at)
        mean = self.rows.reduce(values if weights is None else weights * values, at) / np.maximum(added, 1)
        squares = np.square(values - mean[at])
        within = self.rows.reduce(squares if weights is None else weights * squares, at)
        shift = np.square(mean - total / np.maximum(count, 1))
        return within + shift * added * count / np.maximum(count - added, 1)

    def _mode(self, categories: int) -> np.ndarray:
        """A tie goes to the first category."""
        size = len(self.rows.cutoffs)
        changes = np.bincount(self.values.astype(np.int64) * size + self.rows.at, minlength=categories * size)
        mode, most = np.full(size, np.nan), np.zeros(size)
        for code, change in enumerate(changes.reshape(categories, size)):
            count = self.rows.cutoffs.running_sum(change)
            if changing := self.changing:
                count += self.rows.reduce(changing.weights * (changing.values == code), changing.at)
            mode = np.where(count > most, code, mode)
            np.maximum(most, count, out=most)
        return mode

    def _distinct(self, window: int | None) -> np.ndarray:
        """A row counts until it is too old or its value comes again."""
        rows = self.rows
        until = np.full(len(rows.at), len(rows.cutoffs)) if window is None else rows.leaving(rows.times + window)
        order, again = self._repeats
        until[order[:-1][again]] = np.minimum(until[order[:-1][again]], rows.at[order[1:][again]])
        return rows.cutoffs.running_sum(rows.reduce(None) - rows.reduce(None, until))

    @cached_property
    def _repeats(self) -> tuple[np.ndarray, np.ndarray]:
        pairs = self.rows.cutoffs.run[self.rows.at] << 32 | self.values.astype(np.float32).view(np.uint32)
        frame = pl.DataFrame({"pair": pairs, "time": self.rows.times})
        order = frame.select(pl.arg_sort_by("pair", "time")).to_series().to_numpy()
        return order, np.diff(pairs[order]) == 0
