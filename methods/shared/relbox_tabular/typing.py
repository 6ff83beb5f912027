"""Turning an Arrow table into a float matrix: numbers and times first, then categories as codes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from relbox_sdk import types

_SEARCH_COST = 30
"""Searching for one text costs about as much as hashing this many."""


def is_quantity(kind: pa.DataType) -> bool:
    return types.is_number(kind) or pa.types.is_timestamp(kind) or pa.types.is_duration(kind)


def is_category(kind: pa.DataType) -> bool:
    return types.is_text(kind) or pa.types.is_boolean(kind) or pa.types.is_dictionary(kind)


def as_floats(column: pa.ChunkedArray) -> np.ndarray:
    """Nulls become NaN, and times the count of their unit since 1970."""
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int64())
    return column.cast(pa.float64(), safe=False).to_numpy()


@dataclass(frozen=True)
class Columns:
    """The columns and vocabularies of the training rows. Other kinds of column, such as lists, are left out."""

    numbers: list[str]
    vocabularies: Mapping[str, pa.Array]

    @classmethod
    def learn(cls, table: pa.Table) -> "Columns":
        categories = [field.name for field in table.schema if is_category(field.type)]
        return cls(
            [field.name for field in table.schema if is_quantity(field.type)],
            {name: _as_text(_distinct(table[name])).drop_null().sort() for name in categories},
        )

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.vocabularies]

    @property
    def categorical_positions(self) -> list[int]:
        return list(range(len(self.numbers), len(self.names)))

    def matrix(self, table: pa.Table, dtype: DTypeLike = np.float64) -> np.ndarray:
        """One row for each of the table's. An unseen category, and a column that the table lacks, are NaN."""
        matrix = np.full((table.num_rows, len(self.names)), np.nan, dtype=dtype, order="F")
        present = set(table.column_names)
        for position, name in enumerate(self.names):
            if name in present:
                column = table[name]
                if name in self.vocabularies:
                    column = _codes(_as_text(column), self.vocabularies[name])
                matrix[:, position] = as_floats(column)
        return matrix


def _distinct(column: pa.ChunkedArray) -> pa.Array:
    # The distinct values of a long column can pass 2 GB, which only large strings hold.
    return (_as_text(column) if types.is_text(column.type) else column).unique()


def _codes(texts: pa.ChunkedArray, vocabulary: pa.Array) -> pa.ChunkedArray:
    """Each text's position in the sorted vocabulary, or null."""
    if len(texts) * _SEARCH_COST >= len(vocabulary):
        return pc.index_in(texts, vocabulary)
    # A binary search, so that a step with a few rows does not pay for hashing a large vocabulary.
    low = np.zeros(len(texts), np.int64)
    for bit in reversed(range(len(vocabulary).bit_length())):
        probe = np.minimum(low + 2**bit, len(vocabulary) - 1)
        low = np.where(pc.less_equal(vocabulary.take(probe), texts).fill_null(False).to_numpy(), probe, low)
    return pc.if_else(pc.equal(vocabulary.take(low), texts), low, None)


def _as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return column.cast(pa.large_string())
