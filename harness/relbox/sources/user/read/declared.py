"""What a database says about one of its tables."""

from dataclasses import dataclass, field
from typing import NamedTuple


class DeclaredLink(NamedTuple):
    columns: list[str]
    parent: str
    parent_columns: list[str]
    """Empty for the parent's primary key."""


@dataclass
class Declared:
    is_view: bool = False
    pkey: list[str] = field(default_factory=list)
    links: list[DeclaredLink] = field(default_factory=list)
