import numpy as np
import relgt_tokens
from graph_samples import DAY, database, days, opened, row_time, some_anchors, table, tangled, visible_neighbours
from hypothesis import given
from hypothesis import strategies as st
from relgt_tokens import FALLBACK_HOP, Tokeniser

from relbox_graph.draws import Anchors

seeds, lengths = st.integers(0, 10_000), st.sampled_from([2, 6, 20])


def named(tokeniser, tokens):
    """(table, row) of each token."""
    nodes = [(name, row) for name, size in tokeniser.graph.sizes.items() for row in range(size)]
    return [nodes[node] for node in tokens.nodes]


def around(db, graph, nodes, cutoff=1e30):
    return {
        (relation.source, other)
        for name, row in nodes
        for relation in graph.into(name)
        for other in visible_neighbours(db, relation, row, cutoff)
    }


@given(seeds, lengths)
def test_tokens_are_visible_rows_within_two_hops_and_repeat_only_when_those_are_few(tmp_path_factory, seed, length):
    db, anchors = tangled(seed), some_anchors(seed)
    graph = opened(db, tmp_path_factory.mktemp("db")).graph
    tokeniser = Tokeniser(graph, "user", length, (100, 100))
    tokens = tokeniser(anchors)
    listed = list(zip(named(tokeniser, tokens), tokens.hops, tokens.ages, strict=True))
    for anchor, cutoff in enumerate(anchors.times):
        entity, *others = listed[anchor * length : (anchor + 1) * length]
        assert entity == (("user", anchors.rows[anchor]), 0, 0)
        near = around(db, graph, [entity[0]], cutoff) - {entity[0]}
        hops = dict.fromkeys(around(db, graph, near, cutoff) - {entity[0]}, 2) | dict.fromkeys(near, 1)
        for node, hop, age in others:
            assert hop == (hops[node] if hops else FALLBACK_HOP)
            time = row_time(db, *node)
            assert time <= cutoff or node == entity[0]
            assert node == entity[0] or age == (0 if time == -np.inf else (cutoff - time) / DAY)
        if len(hops) >= length - 1:
            assert len({node for node, _, _ in others}) == length - 1


@given(seeds, lengths)
def test_every_copy_of_a_row_sends_edges_and_only_the_last_receives(tmp_path_factory, seed, length):
    db, anchors = tangled(seed), some_anchors(seed, 4)
    graph = opened(db, tmp_path_factory.mktemp("db")).graph
    tokeniser = Tokeniser(graph, "user", length, (100, 100))
    tokens = tokeniser(anchors)
    nodes = [(position // length, node) for position, node in enumerate(named(tokeniser, tokens))]
    last = {node: position for position, node in enumerate(nodes)}
    expected = [
        (source, last[anchor, other])
        for source, (anchor, node) in enumerate(nodes)
        for other in around(db, graph, [node], np.inf)
        if (anchor, other) in last
    ]
    found = [
        (copy, target)
        for source, target in zip(tokens.edges.sources, tokens.edges.targets, strict=True)
        for copy in tokens.copies.sources[tokens.copies.targets == source]
    ]
    assert sorted(found) == sorted(expected)


def test_tokens_depend_neither_on_the_seed_nor_on_how_a_batch_is_divided(tmp_path, monkeypatch):
    tokeniser, anchors = Tokeniser(opened(tangled(1), tmp_path).graph, "user", 6, (3, 2)), some_anchors(1)
    together = tokeniser(anchors).nodes
    monkeypatch.setattr(relgt_tokens, "_MOST_EXPANDED", 0)
    assert np.array_equal(tokeniser(Anchors.keyed(anchors.rows, anchors.times, 77)).nodes, together)


def test_the_limit_on_neighbours_spans_all_keys_and_counts_visible_rows_only(tmp_path):
    sales = table({"buyer": [0] * 100, "at": days(range(100))}, "at", buyer="user")
    notes = table({"author": [0] * 10}, author="user")
    graph = opened(database(user=table({"id": [0]}), sale=sales, note=notes), tmp_path).graph
    tokens = Tokeniser(graph, "user", 200, (12, 5))(Anchors.keyed(np.zeros(1, int), np.array([9 * DAY]), 0))
    assert len(set(tokens.nodes[1:])) == 12
