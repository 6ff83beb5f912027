"""Some rows of a table as floats, and a column's values in a few bins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from relbox.sources.user.built import PRIVATE
from relbox.sources.user.labels.tables import COLUMNS_AT_ONCE, Tables
from relbox.sources.user.sql.engine import is_time, name

_WANTED = PRIVATE + "wanted"
_BINS, _MOST_CODES, _SMALLEST_CATEGORY = 24, 5, 10


def read_values(
    tables: Tables, table: str, columns: Sequence[str], rows: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each column's values in these rows of the file, with NaN for null and for the row -1. A text is its hash."""
    wanted, order = np.unique(rows, return_inverse=True)
    types = tables.types(table)
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        batch = columns[start : start + COLUMNS_AT_ONCE]
        tables.engine.connection.register(_WANTED, pa.table({"row": wanted}))
        found = tables.engine.arrow(
            f"""SELECT t.{tables.ROW}, {", ".join(as_float(f"t.{name(column)}", types[column]) for column in batch)}
            FROM {tables.numbered(table)} t SEMI JOIN {name(_WANTED)} w ON t.{tables.ROW} = w.row"""
        )
        places = wanted.searchsorted(found.column(0).to_numpy())
        for column, stored in zip(batch, found.columns[1:], strict=True):
            values = np.full(len(wanted), np.nan)
            values[places] = stored.to_numpy()
            yield column, values[order]


def as_float(value: str, kind: str) -> str:
    if kind == "VARCHAR":
        return f"CASE WHEN {value} IS NOT NULL THEN CAST(hash({value}) >> 11 AS DOUBLE) END"
    return f"epoch({value})" if is_time(kind) else f"CAST({value} AS DOUBLE)"


@dataclass(frozen=True)
class Bins:
    codes: np.ndarray
    """Each value's bin. Bin 0 holds the missing values."""
    exact: np.ndarray
    """For each bin, whether it stands for a state: missing, zero, a category, or one of a few numbers."""
    ordered: bool

    @classmethod
    def of(cls, values: np.ndarray, *, text: bool) -> "Bins":
        present = np.isfinite(values)
        distinct, counts = np.unique(values[present], return_counts=True)
        if states := text or len(distinct) <= _MOST_CODES:
            common = np.argsort(-counts, kind="stable")[:_BINS]
            edges = np.sort(distinct[common[counts[common] >= _SMALLEST_CATEGORY * text]])
        else:
            edges = np.union1d(distinct[counts.cumsum().searchsorted(np.linspace(0, counts.sum(), _BINS))], [0])
        # Even bins hold the edges themselves, and odd bins what lies between them.
        codes = (1 + edges.searchsorted(values) + edges.searchsorted(values, "right")) * present
        if text:
            codes[codes % 2 == 1] = 1
        exact = np.zeros(2 * len(edges) + 2, bool)
        exact[::2] = np.r_[True, states | (edges == 0)]
        return cls(codes, exact, not text)

    def count(self, groups: np.ndarray, size: int) -> np.ndarray:
        """How many values each bin has in each of `size` groups, as (group, bin)."""
        return np.bincount(groups * len(self.exact) + self.codes, minlength=size * len(self.exact)).reshape(size, -1)
