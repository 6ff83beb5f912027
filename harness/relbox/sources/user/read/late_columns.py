"""Which columns methods get later than their row (`known_at`) or never (`label_only`)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from relbox.sources.user.spec.database import TableSpec


@dataclass(frozen=True)
class LateColumns:
    known_at: dict[str, tuple[str, ...]]
    """From a column to the expressions whose times must all have come before methods see it."""
    label_only: list[str]


def late_columns(spec: TableSpec, kept: Sequence[str], inputs: Mapping[str, set[str]]) -> LateColumns:
    """The declared columns, and those that would give them away. `inputs` has the columns that each expression reads.

    A column that says when another became known, such as `closed_at`, is known no sooner. So is a derived column.
    """
    waits: dict[str, set[str]] = defaultdict(set)
    never = set(spec.label_only)
    fixed = {*spec.key, spec.time_column, *spec.known_in_advance}
    for column, expression in spec.known_at.items():
        for late in {column} | (inputs[expression] - fixed - {*spec.key_columns, *spec.known_at}):
            waits[late].add(expression)
    for column, expression in spec.derived.items():
        if column not in fixed and column not in spec.known_at:
            waits[column] = waits[column].union(*(waits[read] for read in inputs[expression]))
            never |= {column} if never & inputs[expression] else set()
    return LateColumns(
        {column: tuple(sorted(waits[column])) for column in kept if waits[column] and column not in never},
        [column for column in kept if column in never],
    )
