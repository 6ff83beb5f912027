from collections import Counter, defaultdict

import numpy as np
from graph_samples import DAY, database, days, opened, row_time, some_anchors, table, tangled, visible_neighbours
from hypothesis import given
from hypothesis import strategies as st

from relbox_graph.draws import Anchors
from relbox_graph.sampler import sample

seeds = st.integers(0, 10_000)
fanouts = st.lists(st.integers(1, 4), min_size=1, max_size=3)


def edges_of(subgraphs, anchor):
    """One anchor's edges as (relation, source row, target row)."""
    found = []
    for relation, edges in subgraphs.edges.items():
        owners = subgraphs.owners[relation.target][edges.targets]
        assert np.array_equal(owners, subgraphs.owners[relation.source][edges.sources])
        sources, targets = (
            subgraphs.rows[relation.source][edges.sources],
            subgraphs.rows[relation.target][edges.targets],
        )
        found += [(relation, *pair) for pair in zip(sources[owners == anchor], targets[owners == anchor], strict=True)]
    return sorted(found)


def brute_force(db, relations, row, cutoff, hops):
    seen, frontier, edges = {("user", row)}, {("user", row)}, []
    for _ in range(hops):
        new = [
            (relation, other, node)
            for name, node in frontier
            for relation in relations
            if relation.target == name
            for other in visible_neighbours(db, relation, node, cutoff)
        ]
        frontier = {(relation.source, other) for relation, other, _ in new} - seen
        seen |= frontier
        edges += new
    return seen, sorted(edges)


@given(seeds, st.integers(1, 3))
def test_with_a_wide_fanout_the_subgraphs_are_those_of_a_brute_force_search(tmp_path_factory, seed, hops):
    db, anchors = tangled(seed), some_anchors(seed)
    graph = opened(db, tmp_path_factory.mktemp("db")).graph
    assert len(graph.relations) == 18
    subgraphs = sample(graph, "user", anchors, [100] * hops)
    for anchor, (row, cutoff) in enumerate(zip(anchors.rows, anchors.times, strict=True)):
        nodes, edges = brute_force(db, graph.relations, row, cutoff, hops)
        mine = [(name, row) for name, rows in subgraphs.rows.items() for row in rows[subgraphs.owners[name] == anchor]]
        assert sorted(mine) == sorted(nodes)
        assert edges_of(subgraphs, anchor) == edges


@given(seeds, fanouts)
def test_no_sampled_row_is_later_than_its_anchor(tmp_path_factory, seed, fanouts):
    db, anchors = tangled(seed), some_anchors(seed)
    subgraphs = sample(opened(db, tmp_path_factory.mktemp("db")).graph, "user", anchors, fanouts)
    for name, rows in subgraphs.rows.items():
        for row, owner in list(zip(rows, subgraphs.owners[name], strict=True))[len(anchors) * (name == "user") :]:
            assert row_time(db, name, row) <= anchors.times[owner]


@given(seeds, st.integers(1, 4))
def test_a_node_draws_as_many_different_visible_neighbours_as_the_fanout_allows(tmp_path_factory, seed, fanout):
    db, anchors = tangled(seed), some_anchors(seed)
    graph = opened(db, tmp_path_factory.mktemp("db")).graph
    subgraphs = sample(graph, "user", anchors, [fanout, fanout])
    for anchor, cutoff in enumerate(anchors.times):
        drawn = defaultdict(list, {(relation, anchors.rows[anchor]): [] for relation in graph.into("user")})
        for relation, source, target in edges_of(subgraphs, anchor):
            drawn[relation, target].append(source)
        for (relation, target), sources in drawn.items():
            visible = visible_neighbours(db, relation, target, cutoff)
            assert len(sources) == len(visible.intersection(sources)) == min(fanout, len(visible))


@given(seeds, fanouts)
def test_an_anchor_gets_the_same_subgraph_in_any_batch(tmp_path_factory, seed, fanouts):
    graph, anchors = opened(tangled(seed), tmp_path_factory.mktemp("db")).graph, some_anchors(seed)
    chosen = np.random.default_rng(seed).permutation(len(anchors))[:4]
    whole, part = sample(graph, "user", anchors, fanouts), sample(graph, "user", anchors[chosen], fanouts)
    assert [edges_of(part, position) for position in range(4)] == [edges_of(whole, anchor) for anchor in chosen]


def test_bidirectional_subgraphs_hold_each_edge_once_in_each_direction(tmp_path):
    subgraphs = sample(opened(tangled(1), tmp_path).graph, "user", some_anchors(1), [3, 2])
    for anchor in range(12):
        edges = edges_of(subgraphs, anchor)
        expected = set(edges) | {(relation.reverse, target, source) for relation, source, target in edges}
        assert edges_of(subgraphs.bidirectional(), anchor) == sorted(expected)


def test_draws_are_uniform_over_the_rows_up_to_and_at_the_cutoff(tmp_path):
    sales = table({"buyer": [0] * 20, "at": days(range(20, 0, -1))}, "at", buyer="user")
    graph = opened(database(user=table({"id": [0]}), sale=sales), tmp_path).graph
    anchors = Anchors.keyed(np.zeros(4000, int), 10 * DAY + np.arange(4000), 0)
    counts = Counter(sample(graph, "user", anchors, [3]).rows["sale"].tolist())
    assert sorted(counts) == list(range(10, 20))
    assert all(1100 < count < 1300 for count in counts.values())


def test_a_row_one_nanosecond_after_the_anchor_is_hidden(tmp_path):
    sales = table({"buyer": [0], "at": days([20_000])}, "at", buyer="user")
    graph = opened(database(user=table({"id": [0]}), sale=sales), tmp_path).graph
    anchors = Anchors.keyed(np.zeros(2, int), 20_000 * DAY - np.array([1, 0]), 0)
    assert sample(graph, "user", anchors, [3]).owners["sale"].tolist() == [1]
