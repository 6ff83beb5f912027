"""The row encoder: PyTorch Frame's ResNet, with its column encoders multiplied into its first layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_frame.nn.models.resnet import FCResidualBlock

from relbox_graph.cells import Cells, dense_width
from relbox_graph.columns import ColumnKind, InputColumn
from relbox_graph.kernels import Dropout
from relbox_graph.sparse import Edges

_DROPOUT = 0.2


class _Batch(NamedTuple):
    """A batch of rows. A cell's embedding is a weighted sum of its column's `bases`; dense columns come first."""

    bases: Sequence[Tensor]
    dense: Tensor
    categories: Sequence[Edges]


class _FoldedLinear(nn.Linear):
    """A linear layer on the columns' concatenated embeddings that never forms them.

    Each embedding is a mix of a few basis vectors, so the layer is applied to those instead of to every row.
    """

    def forward(self, batch: _Batch) -> Tensor:
        blocks = self.weight.chunk(len(batch.bases), dim=1)
        folded = [functional.linear(basis, block) for basis, block in zip(batch.bases, blocks, strict=True)]
        dense_count = len(folded) - len(batch.categories)
        weight = torch.cat([self.weight.new_empty(0, self.out_features), *folded[:dense_count]])
        out = torch.addmm(self.bias, batch.dense, weight)
        for edges, table in zip(batch.categories, folded[dense_count:], strict=True):
            if len(edges):
                out = out + edges.aggregate(table, "mean")
        return out


class RowEncoder(nn.Module):
    def __init__(
        self, columns: Sequence[InputColumn], channels: int, *, width: int, depth: int, missing_number: float = np.nan
    ) -> None:
        """`missing_number` stands in for a missing number. With NaN, such a cell adds nothing to its row."""
        super().__init__()
        self.missing_number = missing_number
        ordered = sorted(columns, key=lambda column: column.kind == ColumnKind.CATEGORY)
        # A table without features has one constant column.
        self.bases = nn.ParameterList([_basis(column, width) for column in ordered] or [torch.zeros(1, width)])
        self.blocks = nn.Sequential(*(FCResidualBlock(width, width) for _ in range(depth)))
        self.blocks[0].lin1 = _FoldedLinear(len(self.bases) * width, width)
        self.blocks[0].shortcut = _FoldedLinear(len(self.bases) * width, width)
        for block in self.blocks:
            block.dropout = Dropout(_DROPOUT)
        self.decoder = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, channels))

    def forward(self, cells: Sequence[Cells], rows: np.ndarray) -> Tensor:
        categories = [each.categories(rows) for each in cells if each.column.kind == ColumnKind.CATEGORY]
        dense = [each.dense(rows, self.missing_number) for each in cells if each.column.kind != ColumnKind.CATEGORY]
        constant = torch.ones(len(rows), 0 if cells else 1)
        batch = _Batch(list(self.bases), torch.cat([constant, *dense], dim=1).to(self.bases[0]), categories)
        return self.decoder(self.blocks(batch))


def _basis(column: InputColumn, width: int) -> Tensor:
    """Initialised as PyTorch Frame's embedding, linear and timestamp encoders are."""
    if column.kind == ColumnKind.CATEGORY:
        return torch.randn(len(column.categories), width)
    return torch.cat([torch.randn(dense_width(column) - 1, width) * 0.01, torch.zeros(1, width)])
