"""Reading a stored column's cells for a batch of rows, as the numbers that the row encoder's first layer weighs."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor
from torch_frame.nn import CyclicEncoding, PositionalEncoding

from relbox_graph.array_files import ArrayFiles
from relbox_graph.columns import ColumnKind, InputColumn
from relbox_graph.encoding import category_items, embed, encode
from relbox_graph.sparse import Edges
from relbox_graph.text import TextEncoder
from relbox_sdk.children import appended, ranges

_WAVES = 8
# Months in a year, days in a month, days in a week, hours, minutes and seconds.
_PERIODS = (12, 31, 7, 24, 60, 60)


def dense_width(column: InputColumn) -> int:
    """How many numbers describe one cell. The last is 1 where the cell has a value, and so carries a bias."""
    widths = {ColumnKind.NUMBER: 1, ColumnKind.TIME: _WAVES * (1 + len(_PERIODS)), ColumnKind.TEXT: column.text_width}
    return widths[column.kind] + 1


class Cells:
    """One column of a prepared database, to which the rows of later steps can be added in memory."""

    def __init__(self, column: InputColumn, files: ArrayFiles) -> None:
        self.column = column
        self._cells = files.read("cells")
        if column.kind == ColumnKind.TEXT:
            self._vectors, self._added_vectors = files.read("vectors"), np.empty(0, np.float16)
            if self._vectors.shape[1] != column.text_width:
                raise ValueError(
                    f"The model was fitted on text embeddings of width {column.text_width}, but this text encoder "
                    f"gives {self._vectors.shape[1]}; use the weights that it was fitted with."
                )
        if column.kind == ColumnKind.CATEGORY:
            self._fitted = pd.Index(column.categories)
            self._categories, self._owners = self._numbered(pd.read_parquet(files.path("items")))

    def _numbered(self, items: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The number and the owner of each item. A category that the model was not fitted on is left out."""
        numbers = self._fitted.get_indexer(items["item"])
        return numbers[numbers >= 0], items["owner"].to_numpy()[numbers >= 0]

    def extend(self, values: pa.ChunkedArray, encoder: Callable[[], TextEncoder]) -> None:
        cells, strings = encode(values, self.column)
        if self.column.kind == ColumnKind.TEXT:
            cells = cells + len(self._vectors) + len(self._added_vectors) // self.column.text_width
            vectors = np.empty((len(strings), self.column.text_width), np.float16)
            embed(strings, encoder(), vectors)
            self._added_vectors = appended(self._added_vectors, vectors.ravel())
        if self.column.kind == ColumnKind.CATEGORY:
            # A code is less than the number of rows so far, so this offset keeps the new codes apart from the old.
            numbers, owners = self._numbered(category_items(strings, self.column.separator))
            self._categories = appended(self._categories, numbers)
            self._owners = appended(self._owners, owners + len(self._cells))
            cells = cells + len(self._cells)
        self._cells = appended(self._cells, cells)

    def categories(self, rows: np.ndarray) -> Edges:
        """Edges from each row's categories to it."""
        codes = self._cells[rows].astype(np.int64)
        starts = np.searchsorted(self._owners, codes)
        counts = np.searchsorted(self._owners, codes + 1) - starts
        return Edges(self._categories[ranges(starts, counts)], np.arange(len(rows)).repeat(counts), len(rows))

    def dense(self, rows: np.ndarray, missing_number: float) -> Tensor:
        """`dense_width` numbers for each row: all zero where the cell is missing."""
        cells = self._cells[rows]
        if self.column.kind == ColumnKind.TEXT:
            return torch.cat([torch.from_numpy(self._embeddings(cells)).float(), torch.ones(len(rows), 1)], dim=1)
        if self.column.kind == ColumnKind.TIME:
            positions, distinct = pd.factorize(cells)
            return self._calendar(pd.DatetimeIndex(distinct.view("datetime64[s]")))[positions]
        if self.column.far_from_zero:
            missing_number += self.column.origin
        values = (np.where(np.isnan(cells), missing_number, cells) - self.column.origin) / self.column.scale
        known = ~np.isnan(values)
        return torch.from_numpy(np.stack([np.where(known, values, 0), known], axis=1, dtype=np.float32))

    def _embeddings(self, codes: np.ndarray) -> np.ndarray:
        # The prepared vectors may be larger than memory, so those of later rows are kept beside them.
        added = codes >= len(self._vectors)
        vectors = np.empty((len(codes), self.column.text_width), np.float16)
        vectors[~added] = self._vectors[codes[~added]]
        vectors[added] = self._added_vectors.reshape(-1, self.column.text_width)[codes[added] - len(self._vectors)]
        return vectors

    def _calendar(self, times: pd.DatetimeIndex) -> Tensor:
        parts = times.year, times.month, times.day, times.day_of_week, times.hour, times.minute, times.second
        fields = torch.from_numpy(np.stack(parts, axis=1, dtype=np.float32))
        fields = (fields - torch.tensor([self.column.origin, 1, 1, 0, 0, 0, 0])).nan_to_num()
        year = PositionalEncoding(_WAVES)(fields[:, :1].clamp(min=0))
        cycles = CyclicEncoding(_WAVES)(fields[:, 1:] / torch.tensor(_PERIODS))
        waves = torch.cat([year.flatten(1), cycles.flatten(1), torch.ones(len(times), 1)], dim=1)
        return waves * torch.from_numpy(times.notna())[:, None]
