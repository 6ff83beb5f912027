"""RelGT's five encodings of a token (table, hop, age, cells, structure), and the layers that mix them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from relgt_products import Linear, normed_linear
from relgt_recomputing import recomputed
from relgt_tokens import FALLBACK_HOP, Tokeniser, Tokens
from torch import Tensor, nn

from relbox_graph.kernels import AgeEncoder
from relbox_graph.prepared import Layout, PreparedDatabase
from relbox_graph.rows import RowEncoder
from relbox_graph.sparse import gather

_STRUCTURE_BLOCKS = 4
_RECOMPUTED_FROM = 2**22
"""In tokens times channels. The structure encoder takes a fortieth of a step's products and a tenth of its memory."""


def xavier_linear(inputs: int, outputs: int) -> Linear:
    layer = Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class StructureEncoder(nn.Module):
    """Residual GIN blocks that spread one random number for each token along the edges among tokens."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        width = channels // 4
        self.widen, self.out = xavier_linear(1, width), xavier_linear(width, channels)
        self.epsilons = nn.Parameter(torch.zeros(_STRUCTURE_BLOCKS))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                *(Linear(width, 2 * width), nn.BatchNorm1d(2 * width), nn.ReLU(inplace=True)),
                *(Linear(2 * width, width), nn.BatchNorm1d(width), nn.ReLU(inplace=True)),
            )
            for _ in range(_STRUCTURE_BLOCKS)
        )

    def forward(self, noise: Tensor, tokens: Tokens) -> Tensor:
        x = self.widen(noise[:, None])
        for epsilon, block in zip(self.epsilons, self.blocks, strict=True):
            # Copies of a row are summed first, so that each edge is followed once and not once for each copy.
            x = x + block((1 + epsilon) * x + tokens.edges.aggregate(tokens.copies.aggregate(x)))
        return self.out(x)


class TokenEncoder(nn.Module):
    def __init__(self, layout: Layout, settings: Mapping[str, Any]) -> None:
        super().__init__()
        channels = settings["channels"]
        self.tables = list(layout.columns)
        self.table_vectors = nn.Parameter(torch.randn(len(self.tables), channels))
        self.hop_vectors = nn.Parameter(torch.randn(FALLBACK_HOP + 1, channels))
        self.age_encoder = AgeEncoder(channels)
        self.row_encoders = nn.ModuleList(
            RowEncoder(columns, channels, width=settings["row_width"], depth=settings["row_depth"], missing_number=0)
            for columns in layout.columns.values()
        )
        self.structure_encoder = StructureEncoder(channels)
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(5))
        self.mix, self.out = Linear(5 * channels, 2 * channels), Linear(2 * channels, channels)

    def forward(self, prepared: PreparedDatabase, tokeniser: Tokeniser, tokens: Tokens, noise: Tensor) -> Tensor:
        row_numbers, nodes = pd.factorize(tokens.nodes, sort=True)
        age_numbers, ages = pd.factorize(tokens.ages)
        tables, rows = np.empty(len(nodes), np.int64), []
        for table, positions, table_rows in tokeniser.by_table(nodes):
            tables[positions] = number = self.tables.index(table)
            rows.append(self.row_encoders[number](prepared.cells[table], table_rows))
        # The mixing layer is a sum over the five encodings, so four of them pass it once for each distinct value.
        encodings = self.table_vectors, self.hop_vectors, self.age_encoder(ages), torch.cat(rows)
        numbers = tables[row_numbers], tokens.hops, age_numbers, row_numbers
        weights = self.mix.weight.chunk(5, dim=1)
        if len(noise) * weights[4].shape[1] >= _RECOMPUTED_FROM and not noise.is_cuda:
            structure = recomputed(self.structure_encoder, noise, tokens)
        else:
            structure = self.structure_encoder(noise, tokens)
        mixed = normed_linear(structure, self.norms[4], weights[4], self.mix.bias)
        parts = [normed_linear(x, self.norms[part], weights[part]) for part, x in enumerate(encodings)]
        mixed += gather(*zip(parts, numbers, strict=True))
        return self.out(mixed.relu_())
