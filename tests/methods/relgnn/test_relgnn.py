from collections import defaultdict

import pytest
import torch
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
from relgnn_layers import atomic_routes
from relgnn_model import RelGNN
from torch.func import functional_call
from torch_geometric.nn import SAGEConv, TransformerConv

from relbox_graph.graph import GraphSchema
from relbox_sdk import Context


class TestRelGNN(GraphMethodChecks):
    method = RelGNN


def test_several_keys_make_composite_routes_and_a_lone_or_self_key_direct_ones():
    routes = atomic_routes(GraphSchema.of(tangled(0)))
    direct = [(route.attend.child, route.attend.column) for route in routes if not route.join]
    assert sorted(direct) == sorted(2 * [("empty", "user"), ("note", "reply_to"), ("user", "boss"), ("user", "home")])
    composite = [(route.join.column, route.attend.column) for route in routes if route.join]
    tables = ("about", "author"), ("buyer", "seller", "shop")
    assert sorted(composite) == [(one, other) for keys in tables for one in keys for other in keys if one != other]
    assert all(route.join.from_parent and not route.attend.from_parent for route in routes if route.join)


def plain_layer(layer, states, edges):
    sage, transformer = SAGEConv((6, 6), 6).double(), TransformerConv((6, 6), 6, heads=3).double()
    received = defaultdict(list)
    for block in layer.blocks:
        (attend, join), attention = block.route, block.attention
        sources = states[attend.source]
        if join:
            weights = {"lin_l.weight": block.parent.weight, "lin_l.bias": block.parent.bias}
            weights["lin_r.weight"] = block.own.weight
            sources = functional_call(sage, weights, ((states[join.source], sources), edges[join]))
            received[join.target].append(sources)
        weights = {f"lin_{name}": value for name, value in attention.named_parameters() if "project" not in name}
        heads = functional_call(transformer, weights, ((sources, states[attend.target]), edges[attend]))
        received[attend.target].append(attention.project(heads))
    combine = getattr(torch, layer.aggregation)
    norms = zip(layer.tables, layer.norms, strict=True)
    return {name: norm(combine(torch.stack(received[name]), dim=0)).relu() for name, norm in norms}


@pytest.mark.parametrize("subgraph_type", ["directional", "bidirectional"])
@pytest.mark.parametrize(("depth", "aggr", "seed"), [(1, "sum", 0), (2, "mean", 1), (2, "sum", 3), (4, "sum", 2)])
def test_the_shortcuts_give_pygs_convolutions_on_all_routes_and_nodes(tmp_path, subgraph_type, depth, aggr, seed):
    prepared, anchors = opened(tangled(seed), tmp_path), some_anchors(seed)
    config = {"channels": 6, "num_model_layers": depth, "num_heads": 3, "aggr": aggr, "num_neighbors": 6}
    method = RelGNN(config | {"subgraph_type": subgraph_type}, Context(settings=SMALL))
    network = redrawn(method.build(prepared.layout, task()))
    assert network.fanouts == [6, 3]
    states, edges = plain_inputs(network, prepared, anchors)
    for layer in network.layers:
        states = plain_layer(layer, states, edges)
    plain = network.head(states["user"][: len(anchors)])
    assert_same_function(network(prepared, anchors), plain, network.parameters())
