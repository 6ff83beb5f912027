"""Temporal neighbour sampling: a separate subgraph for each anchor, with no neighbour later than the anchor."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from relbox_graph.draws import Anchors, derive
from relbox_graph.graph import Graph, Relation
from relbox_graph.sparse import Edges

Counts = Mapping[str, int]
"""A number for each table, which stands for that many of its first nodes."""


@dataclass(frozen=True)
class Subgraphs:
    """Each table's nodes come in order of discovery: the anchors, then hop 1, and so on."""

    owners: Mapping[str, np.ndarray]
    """The anchor that each node belongs to."""
    rows: Mapping[str, np.ndarray]
    edges: Mapping[Relation, Edges]

    def with_sources(self, counts: Counts, relations: Iterable[Relation]) -> Counts:
        """These nodes and all that send to them along `relations`."""
        needed = dict(counts)
        for relation in relations:
            if edges := self.edges_into(counts, relation):
                needed[relation.source] = max(needed.get(relation.source, 0), int(edges.sources.max()) + 1)
        return needed

    def edges_into(self, counts: Counts, relation: Relation) -> Edges | None:
        """The relation's edges that end in these nodes, or None if there is none."""
        if relation not in self.edges or relation.target not in counts:
            return None
        return self.edges[relation].into_first(counts[relation.target]) or None

    def bidirectional(self) -> "Subgraphs":
        """With the reverse of every edge, once."""
        pairs = defaultdict(list)
        for relation, edges in self.edges.items():
            pairs[relation].append(edges.targets << 32 | edges.sources)
            pairs[relation.reverse].append(edges.sources << 32 | edges.targets)
        merged = {
            relation: Edges.distinct(np.concatenate(parts), len(self.rows[relation.target]))
            for relation, parts in pairs.items()
        }
        return replace(self, edges=merged)


Draw = Callable[[int, Relation, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Takes a hop, a relation, and the anchors and rows of some nodes. Gives ascending nodes, and a neighbour for each."""


def sample(graph: Graph, table: str, anchors: Anchors, fanouts: Sequence[int]) -> Subgraphs:
    """At each hop, every new node draws up to that hop's fan-out of neighbours along each relation, uniformly."""

    def draw(hop: int, relation: Relation, owners: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keys = derive(derive(anchors.keys[owners], rows), graph.relations.index(relation))
        return next(graph.neighbours([relation], rows, anchors.times[owners], keys, fanouts[hop]))[1:]

    return grow(graph, table, anchors, len(fanouts), draw)


def grow(graph: Graph, table: str, anchors: Anchors, hops: int, draw: Draw) -> Subgraphs:
    """The subgraphs that result when, at each hop, every new node calls `draw` for each relation into it."""
    count = len(anchors)
    owners, rows = {table: np.arange(count)}, {table: anchors.rows}
    frontier = {table: 0}
    sources, targets = defaultdict(list), defaultdict(list)
    for hop in range(hops):
        found = defaultdict(list)
        for name, first in frontier.items():
            owner, row = owners[name][first:], rows[name][first:]
            for relation in graph.into(name):
                nodes, neighbours = draw(hop, relation, owner, row)
                if len(nodes):
                    targets[relation].append(first + nodes)
                    found[relation.source].append((relation, neighbours.astype(np.int64) * count + owner[nodes]))
        frontier = {}
        for name, parts in found.items():
            known = rows[name] * count + owners[name] if name in rows else np.empty(0, np.int64)
            pieces = [known, *(piece for _, piece in parts)]
            numbers, distinct = pd.factorize(np.concatenate(pieces))
            rows[name], owners[name] = np.divmod(distinct, count)
            frontier[name] = len(known)
            numbered = np.split(numbers, np.cumsum([len(piece) for piece in pieces[:-1]]))[1:]
            for (relation, _), nodes in zip(parts, numbered, strict=True):
                sources[relation].append(nodes)
    edges = {
        relation: Edges(np.concatenate(parts), np.concatenate(targets[relation]), len(rows[relation.target]))
        for relation, parts in sources.items()
    }
    return Subgraphs(owners, rows, edges)
