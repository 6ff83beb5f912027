"""RelGNN's atomic routes, and the composite message passing along them (Chen et al., 2025)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from relbox_graph.graph import GraphSchema, Relation
from relbox_graph.passing import Layer, States, first, message
from relbox_graph.sampler import Counts, Subgraphs
from relbox_graph.sparse import Edges, gather

_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All but cuDNN's, which makes a plan for each new shape. Here the shapes change at every step."""


class Route(NamedTuple):
    """Attention along `attend`. In a composite route its sources first take in their parents along `join`."""

    attend: Relation
    join: Relation | None = None


def atomic_routes(schema: GraphSchema) -> list[Route]:
    routes = []
    for table in schema.sizes:
        keys = [relation for relation in schema.relations if relation.child == table and not relation.from_parent]
        outward = [key for key in keys if key.parent != table]
        for key in keys:
            if key in outward and len(outward) > 1:
                routes += [Route(key, other.reverse) for other in outward if other != key]
            else:
                routes += [Route(key), Route(key.reverse)]
    return routes


class Attention(nn.Module):
    """Heads of full width over a node's sources, plus a map of the node itself, projected back to one width.

    The weights are multiplied together first, so that no source is ever widened to all heads. Keys have no bias:
    it would shift all scores of a node alike.
    """

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.value, self.skip = (nn.Linear(channels, heads * channels) for _ in range(3))
        self.key = nn.Linear(channels, heads * channels, bias=False)
        self.project = nn.Linear(heads * channels, channels)

    def own_map(self) -> tuple[Tensor, Tensor]:
        """Weight and bias of what a node contributes to itself."""
        return self.project.weight @ self.skip.weight, self.project(self.skip.bias)

    def forward(self, sources: Tensor, targets: Tensor, edges: Edges) -> Tensor:
        """What each target's sources contribute to it."""
        channels = sources.shape[1]
        key, value, query = (each.weight.view(self.heads, channels, -1) for each in (self.key, self.value, self.query))
        project = self.project.weight.view(channels, self.heads, -1).transpose(0, 1)
        value_weight, value_bias = (project @ value).transpose(0, 1), self.project.weight @ self.value.bias
        # Targets with about as many sources go together, padded to one length.
        sizes = np.frexp(edges.degrees)[1]
        groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes[sizes > 0])]
        slots = [np.arange(edges.degrees[group].max()) for group in groups]
        padded = [
            edges.sources.take(edges.starts[group, None] + slot, mode="clip").ravel()
            for group, slot in zip(groups, slots, strict=True)
        ]
        blocks = gather((sources, np.concatenate(padded))).split([len(each) for each in padded])
        answered = np.concatenate(groups)
        outputs = []
        if len(slots[0]) == 1:
            # The softmax over a single source is 1, whatever the query.
            outputs.append(functional.linear(blocks[0], value_weight.sum(dim=1), value_bias))
            groups, slots, blocks = groups[1:], slots[1:], blocks[1:]
        if groups:
            query_weight = (key.mT @ query).flatten(0, 1)
            query_bias = (key.mT @ self.query.bias.view(self.heads, -1, 1)).flatten()
            queries = functional.linear(gather((targets, np.concatenate(groups))), query_weight, query_bias)
            mixed = []
            for group, slot, block, asked in zip(
                groups, slots, blocks, queries.split([len(group) for group in groups]), strict=True
            ):
                real = torch.from_numpy(slot < edges.degrees[group, None]).to(block.device)[:, None, None]
                # All heads read the same sources, so they are the query positions of one fused attention.
                asked, block = asked.view(len(group), 1, -1, channels), block.view(len(group), 1, -1, channels)
                with sdpa_kernel(_ATTENTION_KERNELS):
                    mixed.append(functional.scaled_dot_product_attention(asked, block, block, real).flatten(1))
            outputs.append(functional.linear(torch.cat(mixed), value_weight.flatten(1), value_bias))
        return (
            Edges(answered, np.arange(len(answered)), len(answered))
            .reversed(edges.target_count)
            .aggregate(torch.cat(outputs))
        )


class RouteBlock(nn.Module):
    def __init__(self, route: Route, channels: int, heads: int) -> None:
        super().__init__()
        self.route = route
        self.attention = Attention(channels, heads)
        if route.join:
            # A SAGE convolution. A row has one parent at most, so its kind of aggregation does not matter.
            self.parent = nn.Linear(channels, channels)
            self.own = nn.Linear(channels, channels, bias=False)

    def attend(self, states: States, subgraphs: Subgraphs, edges: Edges) -> Tensor:
        attend, join = self.route
        count = int(edges.sources.max()) + 1
        sources = first(states[attend.source], count)
        if join:
            sources = functional.linear(sources, self.own.weight, self.parent.bias)
            if parents := subgraphs.edges_into({join.target: count}, join):
                sources += message(parents, states[join.source], self.parent.weight)
        return self.attention(sources, states[attend.target], edges)


class RouteLayer(Layer):
    def __init__(self, schema: GraphSchema, channels: int, heads: int, aggregation: str) -> None:
        super().__init__(schema, channels)
        self.routes, self.aggregation = atomic_routes(schema), aggregation
        self.blocks = nn.ModuleList(RouteBlock(route, channels, heads) for route in self.routes)

    def inputs(self, subgraphs: Subgraphs, counts: Counts) -> Counts:
        attended = subgraphs.with_sources(counts, (route.attend for route in self.routes))
        return subgraphs.with_sources(attended, (route.join for route in self.routes if route.join))

    def combine(self, table: str, states: States, subgraphs: Subgraphs, counts: Counts) -> Tensor:
        ending = [block for block in self.blocks if block.route.attend.target == table]
        passing = [block for block in self.blocks if block.route.join and block.route.join.target == table]
        # Apart from attention, every contribution is linear, so maps that read the same nodes add up to one.
        own_maps = [block.attention.own_map() for block in ending]
        own_maps += [(block.own.weight, block.parent.bias) for block in passing]
        weight, bias = (sum(parts) for parts in zip(*own_maps, strict=True))
        out = functional.linear(first(states[table], counts[table]), weight, bias)
        for join in dict.fromkeys(block.route.join for block in passing):
            if edges := subgraphs.edges_into(counts, join):
                weight = sum(block.parent.weight for block in passing if block.route.join == join)
                out += message(edges, states[join.source], weight)
        for block in ending:
            if edges := subgraphs.edges_into(counts, block.route.attend):
                out += block.attend(states, subgraphs, edges)
        return out / len(own_maps) if self.aggregation == "mean" else out
