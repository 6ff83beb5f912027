"""RelGT's network: local attention over an anchor's tokens, and global attention over centroids."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from relgt_encodings import TokenEncoder, xavier_linear
from relgt_products import Linear, attention, linear, normed_linear
from relgt_tokens import Tokeniser
from torch import Tensor, nn
from torch.nn import functional

from relbox_graph.draws import Anchors, uniform
from relbox_graph.kernels import Dropout
from relbox_graph.prepared import Layout, PreparedDatabase
from relbox_graph.targets import output_width
from relbox_sdk import Task

_HEADS = 4
_DECAY = 0.99
_EPSILON = 1e-5


class FeedForward(nn.Module):
    def __init__(self, inputs: int, channels: int, dropout: float) -> None:
        super().__init__()
        self.norm_in, self.widen = nn.BatchNorm1d(inputs), Linear(inputs, 2 * channels)
        self.narrow, self.norm_out = Linear(2 * channels, channels), nn.BatchNorm1d(channels)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        wide = self.widen(self.norm_in(x))
        narrow = linear(wide, self.narrow.weight, self.narrow.bias, before=functional.gelu, dropout=self.dropout)
        return self.norm_out(self.dropout(narrow))


def split_heads(x: Tensor) -> Tensor:
    return x.unflatten(-1, (_HEADS, -1)).transpose(-2, -3)


class Block(nn.Module):
    """A pre-LayerNorm transformer block, on the tokens of all anchors laid end to end."""

    def __init__(self, channels: int, length: int, dropout: float) -> None:
        super().__init__()
        self.length = length
        self.attention_norm, self.feed_norm = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.query, self.key, self.value, self.out = (xavier_linear(channels, channels) for _ in range(4))
        self.dropout = Dropout(dropout)
        self.feed = FeedForward(channels, channels, dropout)

    def forward(self, x: Tensor) -> Tensor:
        layers = self.query, self.key, self.value
        weight, bias = torch.cat([each.weight for each in layers]), torch.cat([each.bias for each in layers])
        packed = normed_linear(x, self.attention_norm, weight, bias)
        attended = attention(packed.view(len(x) // self.length, self.length, 3, _HEADS, -1), self.dropout)
        x = self.dropout(self.out(attended.reshape(x.shape))).add_(x)
        return self.feed(self.feed_norm(x)).add_(x)


class LocalBranch(nn.Module):
    def __init__(self, channels: int, length: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.length = length
        blocks = (Block(channels, length, dropout) for _ in range(depth))
        self.layers = nn.Sequential(Linear(channels, channels), *blocks, nn.LayerNorm(channels))
        # The paper scores a neighbour together with the entity, whose share is the same for all and cancels.
        self.score = nn.Parameter(torch.empty(channels, 1).uniform_(-1, 1) / (2 * channels) ** 0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.layers(tokens).unflatten(0, (-1, self.length))
        weights = (x @ self.score)[:, 1:].softmax(dim=1)
        return (functional.pad(weights, (0, 0, 1, 0), value=1).mT @ x).squeeze(1)


class GlobalBranch(nn.Module):
    """Attention over centroids that follow the entities by moving averages, weighted by their numbers of nodes."""

    def __init__(self, channels: int, centroids: int, dropout: float, *, entities: int, nodes: int) -> None:
        super().__init__()
        width = channels // 2
        self.project = nn.Linear(channels, width)
        self.query, self.key, self.value = (nn.Linear(width, channels) for _ in range(3))
        self.dropout = Dropout(dropout)
        self.norm = nn.BatchNorm1d(width, affine=False)
        for name in ("centroids", "normed_centroids", "sums"):
            self.register_buffer(name, torch.randn(centroids, width))
        self.register_buffer("counts", torch.zeros(centroids))
        # Only entities are ever reassigned, so of the other nodes it is enough to know how many each centroid has.
        self.register_buffer("assignments", torch.randint(centroids, (entities,), dtype=torch.int32))
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        others = torch.from_numpy(random.multinomial(nodes - entities, np.full(centroids, 1 / centroids)))
        self.register_buffer("members", others + self.assignments.bincount(minlength=centroids))

    def forward(self, x: Tensor, rows: np.ndarray) -> Tensor:
        projected = self.project(x)
        centroids = self.centroids.clone()
        query, key, value = map(split_heads, (self.query(projected), self.key(centroids), self.value(centroids)))
        weights = (query @ key.mT / x.shape[1] ** 0.5 + self.members.log()).softmax(dim=-1)
        out = (self.dropout(weights) @ value).transpose(0, 1).flatten(1)
        if self.training:
            with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
                self._update(self.norm(projected.float()), rows)
        return out

    def _update(self, normed: Tensor, rows: np.ndarray) -> None:
        nearest = torch.cdist(normed, self.normed_centroids).argmin(dim=1)
        chosen = functional.one_hot(nearest, len(self.counts)).float()
        self.counts.lerp_(chosen.sum(dim=0), 1 - _DECAY)
        total = self.counts.sum()
        self.counts.add_(_EPSILON).mul_(total / (total + len(self.counts) * _EPSILON))
        self.sums.lerp_(chosen.T @ normed, 1 - _DECAY)
        self.normed_centroids.copy_(self.sums / self.counts[:, None])
        self.centroids.copy_(self.normed_centroids * (self.norm.running_var + _EPSILON).sqrt() + self.norm.running_mean)
        # An entity may be in a batch at several times; one of them counts.
        entities, positions = (torch.from_numpy(each).to(nearest) for each in np.unique(rows, return_index=True))
        self.members.sub_(self.assignments[entities].bincount(minlength=len(self.counts)))
        self.members.add_(nearest[positions].bincount(minlength=len(self.counts)))
        self.assignments[entities] = nearest[positions].int()


class GraphTransformer(nn.Module):
    def __init__(self, layout: Layout, task: Task, settings: Mapping[str, Any], *, depth: int, dropout: float) -> None:
        super().__init__()
        channels, sizes = settings["channels"], layout.schema.sizes
        self.entity_table, self.length, self.limits = (
            task.entity_table,
            settings["tokens"],
            settings["neighbour_limits"],
        )
        self.rolling = task.history == "rolling"
        self.encoder = TokenEncoder(layout, settings)
        self.local_branch = LocalBranch(channels, self.length, depth, dropout)
        self.global_branch = GlobalBranch(
            channels, settings["centroids"], dropout, entities=sizes[task.entity_table], nodes=sum(sizes.values())
        )
        self.local_norm, self.global_norm = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.head = nn.Sequential(
            FeedForward(2 * channels, channels, dropout),
            *(
                nn.Linear(channels, channels),
                nn.BatchNorm1d(channels),
                nn.ReLU(),
                nn.Linear(channels, output_width(task)),
            ),
        )

    def forward(self, prepared: PreparedDatabase, anchors: Anchors) -> Tensor:
        tokeniser = Tokeniser(prepared.graph, self.entity_table, self.length, self.limits, by_age=self.rolling)
        # The anchors' keys are new at every training step and fixed in prediction.
        quantiles = torch.from_numpy(uniform(anchors.keys, self.length)).flatten().clamp(min=2**-54)
        noise = torch.special.ndtri(quantiles).to(self.local_norm.weight)
        tokens = self.encoder(prepared, tokeniser, tokeniser(anchors), noise)
        near = self.local_norm(self.local_branch(tokens))
        far = self.global_norm(self.global_branch(tokens[:: self.length], anchors.rows))
        return self.head(torch.cat([near, far], dim=1))
