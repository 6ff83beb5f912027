"""RelGT's tokens: a fixed number of rows from within two hops of each anchor, and the edges among them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from relbox_graph.draws import Anchors, derive, subsets, uniform
from relbox_graph.graph import Graph
from relbox_graph.sparse import Edges, offsets

FALLBACK_HOP = 3
_MOST_EXPANDED = 50_000
"""Hop-1 nodes whose neighbours are held in memory together."""


@dataclass(frozen=True)
class Tokens:
    """Each anchor's tokens in turn, the entity first."""

    nodes: np.ndarray
    """Row numbers that run on through all tables."""
    hops: np.ndarray
    ages: np.ndarray
    """In days."""
    copies: Edges
    """From every token to the last token of its anchor that is the same row."""
    edges: Edges
    """Between such last tokens, in both directions."""


class Tokeniser:
    """Within it, a row of an anchor's subgraph is the number `anchor * rows in the database + node`."""

    def __init__(
        self, graph: Graph, entity_table: str, length: int, limits: tuple[int, int], *, by_age: bool = False
    ) -> None:
        """With `by_age`, tokens are drawn from rows in order of time, so that their order in the table plays no part.

        Rolling history needs that: a table without a primary key then has its rows in order of arrival.
        """
        self.by_age = by_age
        self.graph, self.entity_table, self.length, self.limits = graph, entity_table, length, limits
        *firsts, self.total = offsets(list(graph.sizes.values()))
        self.firsts = dict(zip(graph.sizes, firsts, strict=True))

    def __call__(self, anchors: Anchors) -> Tokens:
        # The run's seed plays no part: an anchor has the same tokens in every epoch and trial.
        anchors = Anchors.keyed(anchors.rows, anchors.times, self.length)
        nodes, hops = (each.ravel() for each in self._draw(anchors))
        owners = np.arange(len(anchors)).repeat(self.length)
        ages = np.zeros(len(nodes))
        for table, positions, rows in self.by_table(nodes):
            ages[positions] = self.graph.age_days(table, rows, anchors.times[owners[positions]])
        ages[:: self.length] = 0
        return Tokens(nodes, hops, ages, *self._edges(owners * self.total + nodes))

    def by_table(self, nodes: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each table that occurs, with the positions of its nodes and their rows in it."""
        for table, first in self.firsts.items():
            positions = np.flatnonzero((nodes >= first) & (nodes < first + self.graph.sizes[table]))
            if len(positions):
                yield table, positions, nodes[positions] - first

    def _draw(self, anchors: Anchors) -> tuple[np.ndarray, np.ndarray]:
        count, wanted = len(anchors), self.length - 1
        entities = np.arange(count) * self.total + self.firsts[self.entity_table] + anchors.rows
        near = pd.unique(self._expand(anchors, entities, self.limits[0]))
        if len(near) > _MOST_EXPANDED and count > 1:
            halves = zip(self._draw(anchors[: count // 2]), self._draw(anchors[count // 2 :]), strict=True)
            nodes, hops = map(np.concatenate, halves)
            return nodes, hops
        # Sorted with its hop in the lowest bits, each row's first entry has its smallest hop.
        found = np.concatenate([entities << 2, near << 2 | 1, self._expand(anchors, near, self.limits[1]) << 2 | 2])
        found.sort()
        found = found[(np.diff(found >> 2, prepend=-1) > 0) & (found & 3 > 0)]
        owners, nodes = np.divmod(found >> 2, self.total)
        if self.by_age:
            for table, positions, rows in self.by_table(nodes):
                ages = self.graph.age_days(table, rows, anchors.times[owners[positions]])
                found[positions] = found[positions[np.lexsort((-ages, owners[positions]))]]
        sizes = np.bincount(owners, minlength=count)
        drawn = np.tile(entities[:, None] << 2, self.length)
        linked = sizes > 0
        starts = (np.cumsum(sizes) - sizes)[linked, None]
        drawn[linked, 1:] = found[starts + _positions(anchors.keys[linked], sizes[linked], wanted)]
        drawn[~linked, 1:] = self._anywhere(anchors[~linked]) << 2 | FALLBACK_HOP
        return (drawn >> 2) % self.total, drawn & 3

    def _expand(self, anchors: Anchors, members: np.ndarray, limit: int) -> np.ndarray:
        owners, nodes = np.divmod(members, self.total)
        found = [np.empty(0, np.int64)]
        for table, positions, rows in self.by_table(nodes):
            owner, relations = owners[positions], self.graph.into(table)
            keys = derive(derive(anchors.keys[owner], list(self.firsts).index(table)), rows)
            for relation, index, neighbours in self.graph.neighbours(
                relations, rows, anchors.times[owner], keys, limit
            ):
                found.append(owner[index] * self.total + self.firsts[relation.source] + neighbours)
        return np.concatenate(found)

    def _anywhere(self, anchors: Anchors) -> np.ndarray:
        """Nodes from all that each anchor sees; the entity itself, if it sees none."""
        visible = np.stack([self.graph.visible(table, anchors.times) for table in self.firsts])
        positions = _positions(anchors.keys, visible.sum(axis=0), self.length - 1)
        nodes = np.tile(self.firsts[self.entity_table] + anchors.rows[:, None], self.length - 1)
        for (table, first), sizes in zip(self.firsts.items(), visible[:, :, None], strict=True):
            inside = (positions >= 0) & (positions < sizes)
            nodes[inside] = first + self.graph.by_time(table, positions[inside])
            positions -= sizes
        return nodes

    def _edges(self, members: np.ndarray) -> tuple[Edges, Edges]:
        count = len(members)
        # Numbered from the back, so that a repeated row's first occurrence is its last token.
        numbers, distinct = pd.factorize(members[::-1])
        last = count - 1 - np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))
        index, nodes = pd.Index(distinct), distinct % self.total
        pairs = [np.empty(0, np.int64)]
        for table, positions, rows in self.by_table(nodes):
            for relation in self.graph.into(table):
                if relation.from_parent:
                    parents = self.graph.parents(relation, rows)
                    found = index.get_indexer((distinct - nodes)[positions] + self.firsts[relation.parent] + parents)
                    linked = (parents >= 0) & (found >= 0)
                    child, parent = last[positions[linked]], last[found[linked]]
                    pairs += [child << 32 | parent, parent << 32 | child]
        copies = Edges(last[numbers[::-1]], np.arange(count), count).reversed(count)
        return copies, Edges.distinct(np.concatenate(pairs), count)


def _positions(keys: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """`count` positions below each size: without replacement where there are enough, otherwise with."""
    positions = (uniform(keys, count) * sizes[:, None]).astype(np.int64)
    enough = sizes >= count
    positions[enough] = subsets(keys[enough], sizes[enough], count)
    return positions
