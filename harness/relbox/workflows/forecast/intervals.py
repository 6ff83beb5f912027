"""An interval around any method's regression forecast, from its errors on held-out periods.

Errors differ between small and large forecasts in both size and shape: most small customers spend exactly nothing.
So the held-out rows are grouped by their forecast, and each group gives its own quantiles of the error.
A whole period may also turn out high or low, so the intervals are widened until they hold on a period left out.
"""

from typing import Self

import msgspec
import numpy as np

COVERAGE = 0.8
_TAIL = (1 - COVERAGE) / 2
_MOST_GROUPS = 10
_FEWEST_ROWS_IN_GROUP = 150
# The least or greatest label counts as a limit of all labels if this share of the rows is exactly there.
_SHARE_AT_LIMIT = 0.02


class Group(msgspec.Struct):
    start: float
    """The least forecast in the group."""
    centre: float
    spread: float
    """The mean absolute error."""
    below: float | None
    """The interval's start, in spreads from the forecast. None: at the labels' lower limit."""
    above: float | None


class Intervals(msgspec.Struct):
    groups: list[Group]
    least: float | None
    greatest: float | None
    margin: float = 0.0
    """Added at both ends, in spreads."""

    @classmethod
    def fit(cls, labels: np.ndarray, forecasts: np.ndarray, periods: np.ndarray) -> Self:
        """`periods` has the same value for the rows of one period."""
        fitted = cls._of_rows(labels, forecasts)
        if len(distinct := np.unique(periods)) > 1:
            misses = [
                cls._of_rows(labels[~left_out], forecasts[~left_out])._misses(labels[left_out], forecasts[left_out])
                for left_out in (periods == period for period in distinct)
            ]
            fitted.margin = max(float(np.quantile(np.concatenate(misses), COVERAGE)), 0.0)
        return fitted

    @classmethod
    def _of_rows(cls, labels: np.ndarray, forecasts: np.ndarray) -> Self:
        count = np.clip(len(labels) // _FEWEST_ROWS_IN_GROUP, 1, _MOST_GROUPS)
        starts = np.unique(np.quantile(forecasts, np.arange(count) / count, method="lower"))
        members = [np.flatnonzero(_group_of(starts, forecasts) == group) for group in range(len(starts))]
        errors = labels - forecasts
        groups = [
            Group(float(start), float(np.median(forecasts[rows])), float(np.abs(errors[rows]).mean()), 0, 0)
            for start, rows in zip(starts, members, strict=True)
        ]
        least, greatest = (_limit(labels, float(end)) for end in (labels.min(), labels.max()))
        fitted = cls(groups, 0.0 if least is None and labels.min() >= 0 else least, greatest)
        scaled = fitted._in_spreads(errors, forecasts)
        for group, rows in zip(groups, members, strict=True):
            # No label can fall beyond a limit, so an interval that reaches one leaves all misses to its other end.
            from_least, to_greatest = (np.mean(labels[rows] == limit) >= _TAIL for limit in (least, greatest))
            shares = [_TAIL * (1 + to_greatest), 1 - _TAIL * (1 + from_least)]
            # Of NumPy's estimates, this one leaves the stated share of new rows outside, on average.
            below, above = np.quantile(scaled[rows], shares, method="weibull").tolist()
            group.below, group.above = None if from_least else below, None if to_greatest else above
        return fitted

    def apply(self, forecasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends. They always enclose the forecast."""
        index = _group_of(np.array([group.start for group in self.groups]), forecasts)
        ends = np.array([(group.below, group.above) for group in self.groups], dtype=float)[index]
        low, high = forecasts + (ends + [-self.margin, self.margin]).T * self._spreads(forecasts)
        # An end of None has become NaN, for which fmax and fmin give the limit.
        low = low if self.least is None else np.fmax(low, self.least)
        high = high if self.greatest is None else np.fmin(high, self.greatest)
        return np.minimum(low, forecasts), np.maximum(high, forecasts)

    def _misses(self, labels: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """How far each label is outside its interval, in spreads. It is negative inside."""
        low, high = self.apply(forecasts)
        return self._in_spreads(np.maximum(low - labels, labels - high), forecasts)

    def _in_spreads(self, distances: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        spreads = self._spreads(forecasts)
        return np.divide(distances, spreads, out=np.zeros(len(distances)), where=spreads > 0)

    def _spreads(self, forecasts: np.ndarray) -> np.ndarray:
        """Between the groups' centres they are interpolated. Beyond the last, they go on growing as they did."""
        centres, spreads = np.array([(group.centre, group.spread) for group in self.groups]).T
        growth = max(spreads[-1] - spreads[0], 0) / (centres[-1] - centres[0]) if len(centres) > 1 else 0
        return np.interp(forecasts, centres, spreads) + growth * (forecasts - centres[-1]).clip(min=0)


def _group_of(starts: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
    return np.searchsorted(starts[1:], forecasts, "right")


def _limit(labels: np.ndarray, end: float) -> float | None:
    return end if np.count_nonzero(labels == end) > max(1, _SHARE_AT_LIMIT * len(labels)) else None
