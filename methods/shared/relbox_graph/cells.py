"""Reading a stored column's cells for a batch of rows, as the numbers that the row encoder's first layer weighs."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_frame.nn import CyclicEncoding, PositionalEncoding

from relbox_graph.array_files import ArrayFiles
from relbox_graph.columns import ColumnKind, InputColumn
from relbox_graph.sparse import Edges

_WAVES = 8
# Months in a year, days in a month, days in a week, hours, minutes and seconds.
_PERIODS = (12, 31, 7, 24, 60, 60)


def dense_width(column: InputColumn) -> int:
    """How many numbers describe one cell. The last is 1 where the cell has a value, and so carries a bias."""
    return (
        1
        + {ColumnKind.NUMBER: 1, ColumnKind.TIME: _WAVES * (1 + len(_PERIODS)), ColumnKind.TEXT: column.text_width}[
            column.kind
        ]
    )


class Cells:
    def __init__(self, column: InputColumn, files: ArrayFiles) -> None:
        self.column = column
        self._cells = files.read("cells")
        if column.kind == ColumnKind.TEXT:
            self._vectors = files.read("vectors")
            if self._vectors.shape[1] != column.text_width:
                raise ValueError(
                    f"The model was fitted on text embeddings of width {column.text_width}, but this text encoder "
                    f"gives {self._vectors.shape[1]}; use the weights that it was fitted with."
                )
        if column.kind == ColumnKind.CATEGORY:
            items = pd.read_parquet(files.path("items"))
            numbers = pd.Index(column.categories).get_indexer(items["item"])
            self._categories, self._owners = numbers[numbers >= 0], items["owner"].to_numpy()[numbers >= 0]

    def categories(self, rows: np.ndarray) -> Edges:
        """Edges from each row's categories to it. A category that the model was not fitted on is left out."""
        codes = self._cells[rows].astype(np.int64)
        start = np.searchsorted(self._owners, codes)
        counts = np.searchsorted(self._owners, codes + 1) - start
        targets = np.arange(len(rows)).repeat(counts)
        positions = np.arange(len(targets)) + (start + counts - np.cumsum(counts))[targets]
        return Edges(self._categories[positions], targets, len(rows))

    def dense(self, rows: np.ndarray, missing_number: float) -> Tensor:
        """`dense_width` numbers for each row: all zero where the cell is missing."""
        cells = self._cells[rows]
        if self.column.kind == ColumnKind.TEXT:
            return torch.cat([torch.from_numpy(self._vectors[cells]).float(), torch.ones(len(rows), 1)], dim=1)
        if self.column.kind == ColumnKind.TIME:
            positions, distinct = pd.factorize(cells.view(np.int64))
            return self._calendar(pd.DatetimeIndex(distinct.view(cells.dtype)))[positions]
        values = (np.where(np.isnan(cells), missing_number, cells) - self.column.origin) / self.column.scale
        known = ~np.isnan(values)
        return torch.from_numpy(np.stack([np.where(known, values, 0), known], axis=1, dtype=np.float32))

    def _calendar(self, times: pd.DatetimeIndex) -> Tensor:
        parts = times.year, times.month, times.day, times.day_of_week, times.hour, times.minute, times.second
        fields = torch.from_numpy(np.stack(parts, axis=1, dtype=np.float32))
        fields = (fields - torch.tensor([self.column.origin, 1, 1, 0, 0, 0, 0])).nan_to_num()
        year = PositionalEncoding(_WAVES)(fields[:, :1].clamp(min=0))
        cycles = CyclicEncoding(_WAVES)(fields[:, 1:] / torch.tensor(_PERIODS))
        waves = torch.cat([year.flatten(1), cycles.flatten(1), torch.ones(len(times), 1)], dim=1)
        return waves * torch.from_numpy(times.notna())[:, None]
