"""The Nemenyi test: which differences in mean rank are larger than chance would make them."""

import bisect
import math

from scipy.stats import studentized_range


def critical_difference(methods: int, tasks: int) -> float:
    """At the 5% level."""
    return studentized_range.ppf(0.95, methods, math.inf) * math.sqrt(methods * (methods + 1) / (12 * tasks))


def rank_groups(ranks: list[float], difference: float) -> list[tuple[int, int]]:
    """The first and last index of each longest stretch of ascending `ranks` that spans less than `difference`."""
    groups: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = bisect.bisect_left(ranks, rank + difference) - 1
        if last > first and (not groups or last > groups[-1][1]):
            groups.append((first, last))
    return groups
