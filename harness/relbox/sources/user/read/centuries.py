"""Which century the two-digit years of a column lie in."""

import itertools
from collections.abc import Sequence

from relbox.core.errors import RelboxError

_USUAL_FIRST = 69
"""Most programs read 69 as 1969, and 68 as 2068."""
_FIRST_IN_DOUBT = 35
_RECENT = 20
"""Dates in this century lie near the 2020s or before, so a column that starts much later is from the last one."""


def first_year(years: Sequence[int], where: str) -> int | None:
    """The first of the hundred years that hold a column's dates, or None if no year is in doubt.

    `years` are the distinct two-digit years, in order. A column's dates lie together, so the century changes in the
    widest gap between its years: births from 51 to 80 are all in the 1900s, and due dates from 24 to 54 in the 2000s.
    """
    low = [year for year in years if year < _USUAL_FIRST]
    if not low or low[-1] < _FIRST_IN_DOUBT:
        return None
    edges = [*([_RECENT] if low[0] > _RECENT else []), *low, years[len(low)] if len(low) < len(years) else _USUAL_FIRST]
    *_, (second, _), (widest, first) = [(0, 0), *sorted((b - a, b) for a, b in itertools.pairwise(edges))]
    if first < _USUAL_FIRST and widest < 2 * second + 1:
        raise RelboxError(
            f"{where}: the century of two-digit years such as {low[-1]} cannot be told. Set the table's "
            "`two_digit_years_from` to the earliest year that they can mean, such as 1930 or 2000."
        )
    return 1900 + first
