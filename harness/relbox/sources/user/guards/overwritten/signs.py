"""The signs that a column knows the future, from counts of its bins.

`yes` and `no` count the rows with and without an outcome, as (period, bin). A *gap* is the largest difference between
two groups in the share of their rows on one side of a threshold: 0 if they look alike, 1 if they are apart.
"""

from dataclasses import dataclass

import numpy as np

from relbox.sources.user.guards.overwritten.sample import TRAINING_PERIODS
from relbox.sources.user.guards.overwritten.values import Bins

# In standard errors. A database may have thousands of columns, and each is tested in several ways.
_BEYOND_CHANCE = 5
_FEWEST_ROWS = 8
_MOST_STATES = 3
_SLICES = 30
_EARLIER = slice(TRAINING_PERIODS // 2), slice(TRAINING_PERIODS // 2, TRAINING_PERIODS), slice(TRAINING_PERIODS)
"""The first half of training, its second half, and all of it."""


@dataclass(frozen=True)
class Gap:
    size: float
    rows: np.ndarray
    """How many each group has."""
    misses: np.ndarray
    """How many of those are on the other group's side."""

    @classmethod
    def between(cls, first: np.ndarray, second: np.ndarray, *, ordered: bool) -> "Gap | None":
        """Of two rows of counts, unless one has too few. Categories are put in their best order."""
        rows = np.array([first.sum(), second.sum()])
        if rows.min() < _FEWEST_ROWS:
            return None
        differences = first / rows[0] - second / rows[1]
        side = np.arange(len(first)) <= np.abs(differences.cumsum()).argmax() if ordered else differences > 0
        side ^= differences[side].sum() < 0
        size = differences[side].sum()
        # Choosing the order of many categories finds a gap in noise too.
        luck = 0 if ordered else 0.4 * np.sqrt(max(np.count_nonzero(first + second) - 2, 0) * (1 / rows).sum())
        return cls(max(size - luck * (1 - size), 0), rows, np.array([first[~side].sum(), second[side].sum()]))

    @property
    def error(self) -> float:
        shares = (self.misses + 1) / (self.rows + 2)
        return float(np.sqrt((shares * (1 - shares) / self.rows).sum()))

    def exceeds(self, other: "Gap", errors: float) -> bool:
        """By this many standard errors."""
        return bool(self.size - other.size > errors * np.sqrt(self._variances(other).sum()))

    def clears_a_group(self, other: "Gap") -> bool:
        """Whether one group's misses are all but gone. That shows even if the other group, the leavers, is tiny."""
        now, before = self.misses / self.rows, other.misses / other.rows
        cleared = (now <= before / 10) & (before - now > _BEYOND_CHANCE * np.sqrt(self._variances(other)))
        return bool(self.size >= 0.85 and cleared.any())

    def _variances(self, other: "Gap") -> np.ndarray:
        shares = (self.misses + other.misses) / (self.rows + other.rows)
        return shares * (1 - shares) * (1 / self.rows + 1 / other.rows)


def sharpens(yes: np.ndarray, no: np.ndarray, bins: Bins) -> bool:
    """Whether the column tells the outcome well at a late anchor, and much worse at the first ones.

    What is known in advance tells the near future best. What is written at export tells the end of the data best.
    """
    for view in _values, _presence:
        ours, theirs = view(yes), view(no)
        first, second, training, *later = (
            Gap.between(ours[periods].sum(0), theirs[periods].sum(0), ordered=bins.ordered)
            for periods in (*_EARLIER, *(slice(period, period + 1) for period in range(TRAINING_PERIODS, len(yes))))
        )
        if not (early := first or training):
            continue
        for late in filter(None, later):
            sharper = late.size >= 0.7 and 1 - late.size <= (1 - early.size) / 2
            # Over decades an honest column may slowly get better, but then it was good in later training too.
            if sharper and late.exceeds(early, _BEYOND_CHANCE) and late.exceeds(second or early, 3):
                return True
            # With more than two values, a moved threshold could clear one group at the other's cost.
            if np.count_nonzero((ours + theirs).sum(0)) == 2 and late.clears_a_group(early):
                return True
    return False


def ruling_bins(yes: np.ndarray, no: np.ndarray, bins: Bins) -> np.ndarray:
    """Which states rule the outcome in, or out, in every period. None do unless they cover a good part of the rows."""
    for absent, usual in (yes, no), (no, yes):
        sizes, others = absent.sum(1, keepdims=True), usual.sum(1, keepdims=True)
        # What each bin would hold if it were as common with the outcome as without, and if it told nothing.
        alike = (sizes * usual / np.maximum(others, 1)).sum(0)
        by_chance = (sizes * (absent + usual) / np.maximum(sizes + others, 1)).sum(0)
        ruling = bins.exact & (absent.sum(0) <= 0.02 * alike) & (by_chance >= 6)
        # Of many categories, such as postal codes, some will lack a rare outcome. A status has few.
        ruling[np.argsort(-alike * ruling, kind="stable")[_MOST_STATES:]] = False
        if by_chance[ruling].sum() >= 18 and alike[ruling].sum() >= 0.3 * absent.sum():
            return ruling
    return np.zeros(len(bins.exact), bool)


def separates(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether one threshold on a number tells nearly every outcome."""
    sides = [values[np.isfinite(values) & (outcome == side)] for side in (True, False)]
    if min(map(len, sides)) < 5 * _FEWEST_ROWS:
        return False
    (low, high), (other_low, other_high) = (np.quantile(side, [0.005, 0.995]) for side in sides)
    return bool(high < other_low or other_high < low)


def auc(yes: np.ndarray, no: np.ndarray, bins: Bins) -> float:
    """How well one row of counts ranks the outcome, or 0.5 if chance could explain it."""
    highs, lows = yes.sum(), no.sum()
    if not highs or not lows:
        return 0.5
    everything = np.arange(len(yes))
    orders = [everything, np.roll(everything, -1)] if bins.ordered else [np.argsort(yes / np.maximum(yes + no, 1))]
    edge = max(abs(yes[order] @ (no[order].cumsum() - no[order] / 2) / (highs * lows) - 0.5) for order in orders)
    return 0.5 + edge if edge > 4 * np.sqrt((highs + lows + 1) / (12 * highs * lows)) else 0.5


def drift(bins: Bins) -> tuple[bool, bool]:
    """For values in order of time: whether the newest differ from the old ones, and whether only the newest do."""
    size = max(min(_SLICES, len(bins.codes) // (4 * _FEWEST_ROWS)), 5)
    slices = bins.count(np.arange(len(bins.codes)) * size // max(len(bins.codes), 1), size)
    old = slices[: size * 4 // 5]
    newest, recent = (Gap.between(slices[start:].sum(0), old.sum(0), ordered=bins.ordered) for start in (-1, len(old)))
    if not newest or not recent:
        return False, False
    others = (Gap.between(each, old.sum(0) - each, ordered=bins.ordered) for each in old)
    usual = max((gap.size for gap in others if gap), default=0)
    drifts = any(gap.size >= max(0.1, _BEYOND_CHANCE * gap.error) for gap in (newest, recent))
    return drifts, newest.size >= max(0.2, _BEYOND_CHANCE * newest.error, 2 * usual)


def _values(counts: np.ndarray) -> np.ndarray:
    return counts[:, 1:]


def _presence(counts: np.ndarray) -> np.ndarray:
    return np.stack([counts[:, 0], counts[:, 1:].sum(1)], axis=1)
