"""ID-GNN's network, and the loss and ranking of the items that it scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from id_gnn_routes import latest_subgraphs, places_in_groups, routes
from torch import Tensor, nn
from torch.nn import functional

from relbox_graph.draws import Anchors
from relbox_graph.passing import MessagePassing, States
from relbox_graph.prepared import Layout, PreparedDatabase
from relbox_graph.sage import SageLayer
from relbox_graph.sampler import Counts, Subgraphs
from relbox_graph.sparse import gather
from relbox_graph.targets import Target
from relbox_sdk import Task

_NO_SCORE = -1e30
_TIE_DECIMALS = 6


class Candidates(NamedTuple):
    """A row for each anchor, with distinct items or -1, and their scores."""

    items: np.ndarray
    scores: Tensor


@dataclass(frozen=True)
class Ranking(Target):
    k: int

    def loss(self, outputs: Candidates, labels: pa.Array) -> Tensor:
        """The cross-entropy of each anchor's candidates. A label's items that are no candidates play no part."""
        items, scores = outputs
        wanted = pd.Index(pc.list_parent_indices(labels).to_numpy() << 32 | labels.flatten().to_numpy())
        hits = wanted.get_indexer((np.arange(len(items))[:, None] << 32 | items).ravel()).reshape(items.shape) >= 0
        shares = torch.from_numpy(hits / hits.sum(axis=1, keepdims=True).clip(min=1)).to(scores)
        return functional.cross_entropy(scores, shares)

    def predictions(self, outputs: Candidates) -> np.ndarray:
        # Scores are rounded so that items which tie are ranked by their place, and not by rounding errors.
        best = np.argsort(-outputs.scores.cpu().numpy().round(_TIE_DECIMALS), axis=1, kind="stable")[:, : self.k]
        ranked = np.take_along_axis(outputs.items, best, axis=1)
        return np.pad(ranked, ((0, 0), (0, self.k - ranked.shape[1])), constant_values=-1)


class ItemScorer(MessagePassing):
    """An item in the anchor's subgraph is scored from its state there (ID-GNN).

    A popular item is also scored, wherever it is, by the product of a learned vector with the entity's state
    (ContextGNN's second tower). An item that is both gets the sum.
    """

    def __init__(
        self, layout: Layout, task: Task, counts: pd.Series, config: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> None:
        """`counts` says how many training labels hold each popular item, and has the items as its index."""
        assert task.item_table
        channels, self.limit = config["channels"], config["num_neighbors"]
        self.followed = routes(layout.schema, task.entity_table, task.item_table, config["hops"])
        layers = [SageLayer(layout.schema, channels, "sum") for _ in self.followed]
        super().__init__(layout, task, layers, channels=channels, settings=settings)
        self.item_table, self.popular = task.item_table, counts.index
        self.mark = nn.Parameter(torch.randn(channels))
        self.item_vectors = nn.Parameter(torch.zeros(len(counts), channels))
        # An item that is not popular has no bias, and so starts level with the rarest popular one.
        self.item_biases = nn.Parameter(torch.tensor(np.log(counts / counts.min()).to_numpy(), dtype=torch.float32))
        self.subgraph_weight = nn.Linear(channels, 1)

    def sample(self, prepared: PreparedDatabase, anchors: Anchors) -> Subgraphs:
        return latest_subgraphs(prepared.graph, self.entity_table, anchors, self.followed, self.limit)

    def inputs(self, prepared: PreparedDatabase, anchors: Anchors, subgraphs: Subgraphs, counts: Counts) -> States:
        states = super().inputs(prepared, anchors, subgraphs, counts)
        own, others = states[self.entity_table].tensor_split([len(anchors)])
        return {**states, self.entity_table: torch.cat([own + self.mark.to(own), others])}

    def forward(self, prepared: PreparedDatabase, anchors: Anchors) -> Candidates:
        subgraphs, count = self.sample(prepared, anchors), len(anchors)
        rows, owners = (each.get(self.item_table, anchors.rows[:0]) for each in (subgraphs.rows, subgraphs.owners))
        wanted = {self.entity_table: count} | ({self.item_table: len(rows)} if len(rows) else {})
        states = self.states(prepared, anchors, subgraphs, wanted)
        entities = states[self.entity_table][:count]

        # The popular items have the first columns, and an anchor's other items follow.
        columns = self.popular.get_indexer(rows)
        others = np.flatnonzero(columns < 0)
        others = others[np.argsort(owners[others], kind="stable")]
        columns[others] = len(self.popular) + places_in_groups(owners[others])
        items = np.full((count, max(len(self.popular), columns.max(initial=0) + 1)), -1)
        unborn = prepared.graph.age_days(self.item_table, self.popular.to_numpy(), anchors.times[:, None]) < 0
        items[:, : len(self.popular)] = np.where(unborn, -1, self.popular)
        items[owners, columns] = rows

        scores = functional.linear(entities * entities.shape[1] ** -0.5, self.item_vectors) + self.item_biases
        scores = functional.pad(scores, (0, items.shape[1] - len(self.popular)))
        if len(rows):
            place = tuple(torch.from_numpy(each).to(scores.device) for each in (owners, columns))
            near = self.head(states[self.item_table]) + gather((self.subgraph_weight(entities), owners))
            scores = scores.index_put(place, near[:, 0].to(scores), accumulate=True)
        return Candidates(items, scores.masked_fill(torch.from_numpy(items < 0).to(scores.device), _NO_SCORE))
