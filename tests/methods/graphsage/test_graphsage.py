import pytest
from graph_samples import (
    SMALL,
    GraphMethodChecks,
    assert_same_function,
    opened,
    plain_inputs,
    redrawn,
    some_anchors,
    tangled,
    task,
)
from graphsage_model import GraphSAGE
from torch.func import functional_call
from torch_geometric.nn import SAGEConv

from relbox_sdk import Context


class TestGraphSAGE(GraphMethodChecks):
    method = GraphSAGE


@pytest.mark.parametrize("aggr", ["sum", "mean", "max"])
@pytest.mark.parametrize(("depth", "seed"), [(2, 0), (2, 1), (3, 2)])
def test_the_shortcuts_give_pygs_convolutions_on_all_sampled_nodes(tmp_path, aggr, depth, seed):
    prepared, anchors = opened(tangled(seed), tmp_path), some_anchors(seed)
    config = {"channels": 6, "num_layers": depth, "aggr": aggr, "num_neighbors": 4}
    network = redrawn(GraphSAGE(config, Context(settings=SMALL)).build(prepared.layout, task()))
    assert network.fanouts == [4, 2, 1][:depth]
    states, edges = plain_inputs(network, prepared, anchors)
    convolution = SAGEConv((6, 6), 6, aggr=aggr)
    for layer in network.layers:
        sums = dict.fromkeys(states, 0)
        for relation, neighbour, own in zip(layer.relations, layer.neighbour, layer.own, strict=True):
            weights = {"lin_l.weight": neighbour.weight, "lin_l.bias": neighbour.bias, "lin_r.weight": own.weight}
            inputs = (states[relation.source], states[relation.target]), edges[relation]
            sums[relation.target] = sums[relation.target] + functional_call(convolution, weights, inputs)
        states = {name: norm(sums[name]).relu() for name, norm in zip(layer.tables, layer.norms, strict=True)}
    plain = network.head(states["user"][: len(anchors)])
    assert_same_function(network(prepared, anchors), plain, network.parameters())
