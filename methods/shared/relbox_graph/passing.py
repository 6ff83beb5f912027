"""What message-passing networks share: sampling, node inputs, the head, and computing only what reaches an anchor."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor, nn
from torch.nn import functional

from relbox_graph.draws import Anchors
from relbox_graph.graph import GraphSchema
from relbox_graph.kernels import AgeEncoder
from relbox_graph.prepared import Layout, PreparedDatabase
from relbox_graph.rows import RowEncoder
from relbox_graph.sampler import Counts, Subgraphs, sample
from relbox_graph.sparse import Edges, gather
from relbox_graph.targets import output_width
from relbox_sdk import Task

States = Mapping[str, Tensor]
"""A vector for each of a table's first nodes."""


class Layer(nn.Module, abc.ABC):
    """One round of messages, followed by each table's LayerNorm and ReLU."""

    def __init__(self, schema: GraphSchema, channels: int) -> None:
        super().__init__()
        self.tables = list(schema.sizes)
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in self.tables)

    @abc.abstractmethod
    def inputs(self, subgraphs: Subgraphs, counts: Counts) -> Counts:
        """The nodes whose states are needed to update these."""

    @abc.abstractmethod
    def combine(self, table: str, states: States, subgraphs: Subgraphs, counts: Counts) -> Tensor:
        """What the first `counts[table]` nodes of a table that has relations receive."""

    def forward(self, states: States, subgraphs: Subgraphs, counts: Counts) -> States:
        return {
            table: self.norms[self.tables.index(table)](self.combine(table, states, subgraphs, counts)).relu_()
            for table in counts
        }


class MessagePassing(nn.Module):
    def __init__(
        self,
        layout: Layout,
        task: Task,
        layers: Sequence[Layer],
        *,
        channels: int,
        fanouts: Sequence[int] = (),
        settings: Mapping[str, Any],
        bidirectional: bool = False,
    ) -> None:
        super().__init__()
        self.entity_table = task.entity_table
        self.fanouts = fanouts
        self.bidirectional = bidirectional
        self.tables, self.timed = list(layout.columns), list(layout.schema.timed)
        self.row_encoders = nn.ModuleList(
            RowEncoder(columns, channels, width=settings["row_width"], depth=settings["row_depth"])
            for columns in layout.columns.values()
        )
        self.age_encoders = nn.ModuleList(AgeEncoder(channels) for _ in self.timed)
        connected = any(relation.target == self.entity_table for relation in layout.schema.relations)
        self.layers = nn.ModuleList(layers if connected else [])
        self.head = nn.Linear(channels, output_width(task))

    def sample(self, prepared: PreparedDatabase, anchors: Anchors) -> Subgraphs:
        subgraphs = sample(prepared.graph, self.entity_table, anchors, self.fanouts)
        return subgraphs.bidirectional() if self.bidirectional else subgraphs

    def forward(self, prepared: PreparedDatabase, anchors: Anchors) -> Tensor:
        states = self.states(prepared, anchors, self.sample(prepared, anchors), {self.entity_table: len(anchors)})
        return self.head(states[self.entity_table])

    def states(self, prepared: PreparedDatabase, anchors: Anchors, subgraphs: Subgraphs, wanted: Counts) -> States:
        """The last layer's states of the wanted nodes. Each layer updates only the nodes that those depend on."""
        needed = [wanted]
        for layer in reversed(self.layers):
            needed.insert(0, layer.inputs(subgraphs, needed[0]))
        states = self.inputs(prepared, anchors, subgraphs, needed[0])
        for layer, counts in zip(self.layers, needed[1:], strict=True):
            states = layer(states, subgraphs, counts)
        return states

    def inputs(self, prepared: PreparedDatabase, anchors: Anchors, subgraphs: Subgraphs, counts: Counts) -> States:
        return {
            table: self.encode(
                prepared, table, subgraphs.rows[table][:count], anchors.times[subgraphs.owners[table][:count]]
            )
            for table, count in counts.items()
        }

    def encode(self, prepared: PreparedDatabase, table: str, rows: np.ndarray, cutoffs: np.ndarray) -> Tensor:
        """Each distinct row and each distinct age is encoded once, however many subgraphs hold it."""
        positions, distinct = pd.factorize(rows)
        lookups = [(self.row_encoders[self.tables.index(table)](prepared.cells[table], distinct), positions)]
        if table in self.timed:
            positions, days = pd.factorize(prepared.graph.age_days(table, rows, cutoffs))
            lookups.append((self.age_encoders[self.timed.index(table)](days), positions))
        return gather(*lookups)


def halving(num_neighbors: int, hops: int) -> list[int]:
    return [num_neighbors // 2**hop for hop in range(hops)]


def message(edges: Edges, x: Tensor, weight: Tensor, mode: str = "sum") -> Tensor:
    """A linear map of each target's aggregated sources. Where it can, it maps the side that has fewer nodes."""
    if mode != "max" and len(x) < edges.target_count:
        return edges.aggregate(functional.linear(x, weight), mode)
    return functional.linear(edges.aggregate(x, mode), weight)


def first(x: Tensor, count: int) -> Tensor:
    """`x[:count]`. If that is all of `x`, no slice is taken, because its gradient would be a needless copy."""
    return x if count == len(x) else x[:count]
