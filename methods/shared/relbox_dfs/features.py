"""What a feature is: a small, self-contained expression that can be pickled and computed on newer data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

LABELS = "<labels>"
"""The name of the table of past labels, a child of the entity table."""
KNOWN = "<known>"
"""That table's time column: when the label's window closed."""
NULL = "<null>"
"""The category of a row whose cell is empty."""
TEXT_PATTERNS = {"words": r"\S+", "capital letters": r"\p{Lu}", "digits": r"\d", "question marks": r"\?"}
"""Arguments of the measure `matches`, by what they count."""

Kind = Literal["number", "time", "category"]


@dataclass(frozen=True)
class ForeignKey:
    """A foreign key. As a hop, it leads from a row to its parent."""

    child: str
    column: str
    parent: str


@dataclass(frozen=True)
class GroupKey(ForeignKey):
    """A key to a table that no database holds: one row for each group of entities that agree in all `traits`.

    Its child is the entity table or the labels. A trait is a column of the entity, or of one of its parents.
    """

    traits: tuple[Feature, ...]

    @classmethod
    def of(cls, child: str, traits: tuple[Feature, ...]) -> GroupKey:
        name = f"<group {traits}>"
        return cls(child, name, name, traits)


@dataclass(frozen=True)
class Latest:
    """A hop from a row to its newest child before the cut-off, or to the one `skip` places before that."""

    link: ForeignKey
    skip: int = 0


Hops = tuple[ForeignKey | Latest, ...]


@dataclass(frozen=True)
class Attribute:
    """A column as floats: numbers, nanoseconds since 1970, or positions in `categories` (NaN for any other value)."""

    table: str
    name: str
    kind: Kind = "number"
    categories: tuple[str, ...] = ()
    measure: str | None = None
    """A number taken from each cell in place of its value: a key of `store.MEASURES`."""
    argument: str | float | None = None
    origin: float = 0.0
    """Subtracted from numbers that lie too far from zero for float32."""


@dataclass(frozen=True)
class Aggregate:
    """A statistic of the rows before the cut-off that `route` leads down to."""

    statistic: Literal["count", "max", "mean", "min", "mode", "std", "sum", "distinct"]
    route: tuple[ForeignKey, ...]
    of: Feature | None = None
    """None to count rows."""
    window: int | None = None
    """Nanoseconds. A count, sum or mean then takes only rows at most this old."""
    half_life: int | None = None
    """Nanoseconds. A count, sum or mean then weighs each row by its age."""
    delay: int = 0
    """Nanoseconds. The statistic is then the one of this long before the cut-off."""


@dataclass(frozen=True)
class Feature:
    """A value of the row that `hops` lead to."""

    value: Attribute | Aggregate
    hops: Hops = ()

    @property
    def table(self) -> str:
        """The table whose rows have this feature."""
        if self.hops:
            return self.hops[0].child if isinstance(self.hops[0], ForeignKey) else self.hops[0].link.parent
        return self.value.table if isinstance(self.value, Attribute) else self.value.route[0].parent

    @property
    def is_count(self) -> bool:
        return isinstance(self.value, Aggregate) and self.value.of is None

    @property
    def steps(self) -> int:
        if isinstance(self.value, Attribute):
            return len(self.hops)
        return len(self.hops) + len(self.value.route) + (self.value.of.steps if self.value.of else 0)

    @property
    def column(self) -> Attribute | None:
        """The column at the end of the path, or None where rows are counted."""
        if isinstance(self.value, Attribute):
            return self.value
        return self.value.of.column if self.value.of else None

    @property
    def kind(self) -> Kind:
        return self.column.kind if self.column else "number"

    @property
    def name(self) -> str:
        """Such as `MEAN(orders(user).products(product).price)`. It leaves out windows, `Latest` and most measures."""
        path = "".join(f"{hop.parent}({hop.column})." for hop in self.hops if isinstance(hop, ForeignKey))
        if isinstance(self.value, Attribute):
            return path + self.value.name + (f"={self.value.argument}" if self.value.measure == "equals" else "")
        inner = [f"{link.child}({link.column})" for link in self.value.route]
        inner += [self.value.of.name] if self.value.of else []
        return f"{path}{self.value.statistic.upper()}({'.'.join(inner)})"
