"""Search spaces as plain declarations. The harness turns them into configurations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Config = Mapping[str, Any]


@dataclass(frozen=True)
class Float:
    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Int:
    low: int
    high: int
    log: bool = False


@dataclass(frozen=True)
class Choice:
    values: Sequence[Any]


@dataclass(frozen=True)
class Constant:
    value: Any


@dataclass(frozen=True)
class Sampled:
    """The default, then one random draw for each trial of the budget."""

    parameters: Mapping[str, Float | Int | Choice | Constant]
    default: Config = field(default_factory=dict)


@dataclass(frozen=True)
class Grid:
    """Configurations in order, as many as the budget allows. The first is the default."""

    configs: Sequence[Config]


@dataclass(frozen=True)
class Tiered:
    """Pairs of (most training rows, space). The first pair that fits applies; the last one's bound is None."""

    tiers: Sequence[tuple[int | None, Sampled | Grid]]


Space = Sampled | Grid | Tiered
