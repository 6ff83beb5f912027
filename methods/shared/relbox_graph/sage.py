"""GraphSAGE's layer (Hamilton et al., 2017)."""

from torch import Tensor, nn
from torch.nn import functional

from relbox_graph.graph import GraphSchema
from relbox_graph.passing import Layer, States, first, message
from relbox_graph.sampler import Counts, Subgraphs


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
