"""Which differences are larger than chance would make them: the sign test for one pair, Nemenyi's for all pairs."""

import bisect
import math
from functools import cache
from statistics import NormalDist

from relbox.boards.wording import count

LEVEL = 0.05
FEWEST_TASKS = 6
"""With fewer, the sign test cannot reach `LEVEL` even for a method that wins them all."""


@cache
def sign_test(won: int, lost: int) -> float:
    """The chance that two equal methods would split their untied tasks at least this unevenly, either way."""
    return min(1.0, 2 * sum(math.comb(won + lost, few) for few in range(min(won, lost) + 1)) / 2 ** (won + lost))


def sign_test_in_words(won: int, lost: int) -> str:
    if won + lost < FEWEST_TASKS:
        return f"With {count(won + lost, 'untied task')}, any result could be chance: a sign test needs {FEWEST_TASKS}."
    chance = sign_test(won, lost)
    return f"That {'is unlikely to' if chance < LEVEL else 'could'} be chance (sign test, p = {chance:.2g})."


def critical_difference(methods: int, tasks: int) -> float:
    """The least gap in mean rank that the Nemenyi test calls real."""
    return _range_quantile(methods) * math.sqrt(methods * (methods + 1) / (12 * tasks))


@cache
def _range_quantile(draws: int) -> float:
    """The range that so many standard normal draws exceed with the chance `LEVEL`."""
    normal, step = NormalDist(), 0.25
    largest = [at * step for at in range(-32, 33)]

    def within(width: float) -> float:
        return (
            draws * step * sum(normal.pdf(z) * (normal.cdf(z) - normal.cdf(z - width)) ** (draws - 1) for z in largest)
        )

    return bisect.bisect(range(100_000), 1 - LEVEL, key=lambda at: within(at / 10_000)) / 10_000


def rank_groups(ranks: list[float], difference: float) -> list[tuple[int, int]]:
    """The first and last index of each longest stretch of ascending `ranks` that spans less than `difference`."""
    groups: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = bisect.bisect_left(ranks, rank + difference) - 1
        if last > first and (not groups or last > groups[-1][1]):
            groups.append((first, last))
    return groups
