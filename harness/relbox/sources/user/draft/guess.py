"""What has been guessed about one table."""

import msgspec

from relbox.sources.user.spec.database import TableSpec


class Guess(msgspec.Struct):
    """`reasons` and `doubts` are keyed like the YAML: `pkey`, `time_col`, `fkeys.COLUMN`, ..."""

    spec: TableSpec
    columns: list[str] = []
    rows: int = 0
    reasons: dict[str, str] = {}
    """What was assumed, and why. A key that the database declares has none."""
    doubts: dict[str, str] = {}
    """What only the user can settle. Under `path` is why the table cannot be read."""
    set_aside: list[str] = []
    """Why some columns are read as text, or are kept from methods."""

    @property
    def parents(self) -> set[str]:
        return {link.table for link in self.spec.links.values()}
