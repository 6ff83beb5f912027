"""Heterogeneous GraphSAGE, the baseline of RelBench (Robinson et al., 2024; Hamilton et al., 2017)."""

from torch import Tensor, nn
from torch.nn import functional

from relbox_graph.graph import GraphSchema
from relbox_graph.model import GraphModel, paper_profile, quick_profile
from relbox_graph.passing import Layer, MessagePassing, States, first, message
from relbox_graph.prepared import Layout
from relbox_graph.sampler import Counts, Subgraphs
from relbox_sdk import Choice, Float, Grid, Sampled

_DEFAULT = {"channels": 128, "num_layers": 2, "aggr": "sum", "num_neighbors": 128, "lr": 0.005}
_QUICK = _DEFAULT | {"channels": 64, "num_neighbors": 32}
_QUICK_SPACE = Grid([_QUICK | {"aggr": aggr} for aggr in ("sum", "mean", "max")])


class SageLayer(Layer):
    """One SAGE convolution for each relation, summed over the relations into a table."""

    def __init__(self, schema: GraphSchema, channels: int, aggregation: str) -> None:
        super().__init__(schema, channels)
        self.relations, self.aggregation = schema.relations, aggregation
        self.neighbour = nn.ModuleList(nn.Linear(channels, channels) for _ in self.relations)
        self.own = nn.ModuleList(nn.Linear(channels, channels, bias=False) for _ in self.relations)

    def inputs(self, subgraphs: Subgraphs, counts: Counts) -> Counts:
        return subgraphs.with_sources(counts, self.relations)

    def combine(self, table: str, states: States, subgraphs: Subgraphs, counts: Counts) -> Tensor:
        numbers = [number for number, relation in enumerate(self.relations) if relation.target == table]
        # The relations' maps of the node itself add up to one map.
        weight = sum(self.own[number].weight for number in numbers)
        bias = sum(self.neighbour[number].bias for number in numbers)
        out = functional.linear(first(states[table], counts[table]), weight, bias)
        for number in numbers:
            relation = self.relations[number]
            if edges := subgraphs.edges_into(counts, relation):
                out += message(edges, states[relation.source], self.neighbour[number].weight, self.aggregation)
        return out


class GraphSAGE(GraphModel):
    search_space = Sampled(
        {
            "channels": Choice([64, 128, 256]),
            "num_layers": Choice([2, 3]),
            "aggr": Choice(["mean", "sum", "max"]),
            "num_neighbors": Choice([64, 128, 256]),
            "lr": Float(1e-3, 1e-2, log=True),
        },
        default=_DEFAULT,
    )
    profiles = {"quick": quick_profile(_QUICK_SPACE), "paper": paper_profile(4)}

    def build(self, layout: Layout, entity_table: str) -> MessagePassing:
        channels, depth = self.config["channels"], self.config["num_layers"]
        return MessagePassing(
            layout,
            entity_table,
            [SageLayer(layout.schema, channels, self.config["aggr"]) for _ in range(depth)],
            channels=channels,
            num_neighbors=self.config["num_neighbors"],
            hops=depth,
            settings=self.context.settings,
        )
