"""ID-GNN's subgraphs: the latest rows on the routes from an entity to items."""

import numpy as np

from relbox_graph.draws import Anchors
from relbox_graph.graph import Graph, GraphSchema, Relation
from relbox_graph.sampler import Subgraphs, grow

_MOST_HOPS = 6
_SURPLUS = 4
"""An anchor's nodes offer this many times its limit of children between them, and the latest are kept."""


def routes(schema: GraphSchema, entity_table: str, item_table: str, hops: int) -> list[set[Relation]]:
    """For each hop, the relations that lie on a route to an item. The first hop takes every relation.

    A route has at most `hops` steps, or as many as the shortest one needs.
    """
    for most in range(hops, _MOST_HOPS + 1):
        useful: list[set[Relation]] = [set()]
        for _ in range(most):
            useful.insert(
                0,
                {
                    relation
                    for relation in schema.relations
                    if relation.source == item_table or any(_continues(relation, later) for later in useful[0])
                },
            )
        reached = [{relation for relation in useful[0] if relation.target == entity_table}]
        for allowed in useful[1:]:
            reached.append({later for later in allowed if any(_continues(each, later) for each in reached[-1])})
        if reached[0]:
            break
    return [{relation for relation in schema.relations if relation.target == entity_table}, *filter(None, reached[1:])]


def _continues(earlier: Relation, later: Relation) -> bool:
    """Going down to children and back up the same key finds nothing new. Going up and back down finds siblings."""
    return later.target == earlier.source and (earlier.from_parent or later != earlier.reverse)


def latest_subgraphs(
    graph: Graph, entity_table: str, anchors: Anchors, followed: list[set[Relation]], limit: int
) -> Subgraphs:
    """At each hop and along each followed relation, an anchor takes all parents, or its `limit` latest children."""

    def draw(hop: int, relation: Relation, owners: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if relation not in followed[hop]:
            return rows[:0], rows[:0]
        cutoffs = anchors.times[owners]
        shares = (_SURPLUS * limit // np.bincount(owners)[owners]).clip(1, limit)
        nodes, neighbours = graph.latest(relation, rows, cutoffs, shares)
        if relation.from_parent:
            return nodes, neighbours
        order = np.lexsort((graph.age_days(relation.child, neighbours, cutoffs[nodes]), owners[nodes]))
        kept = np.sort(order[places_in_groups(owners[nodes[order]]) < limit])
        return nodes[kept], neighbours[kept]

    return grow(graph, entity_table, anchors, len(followed), draw).bidirectional()


def places_in_groups(groups: np.ndarray) -> np.ndarray:
    """For sorted group numbers, how many earlier entries have the same number."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
