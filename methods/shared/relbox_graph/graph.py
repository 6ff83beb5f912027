"""The database's rows as nodes and its foreign keys as edges, indexed by time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from relbox_graph.draws import at_most
from relbox_graph.store import Store
from relbox_sdk import Database

NEVER = np.iinfo(np.int64).max
"""The time of a row whose time is missing: no anchor sees it."""
_DAY_NANOSECONDS = 86_400e9


class Relation(NamedTuple):
    """One direction of a foreign key. Messages flow from `source` to `target`."""

    child: str
    column: str
    parent: str
    from_parent: bool

    @property
    def source(self) -> str:
        return self.parent if self.from_parent else self.child

    @property
    def target(self) -> str:
        return self.child if self.from_parent else self.parent

    @property
    def reverse(self) -> "Relation":
        return self._replace(from_parent=not self.from_parent)


@dataclass(frozen=True)
class Schema:
    """What a fitted model remembers of the graph."""

    sizes: Mapping[str, int]
    timed: Sequence[str]
    relations: Sequence[Relation]

    @classmethod
    def of(cls, db: Database) -> "Schema":
        tables = dict(sorted(db.table_dict.items()))
        return cls(
            sizes={name: len(table) for name, table in tables.items()},
            timed=[name for name, table in tables.items() if table.time_col in table.schema.names],
            relations=[
                Relation(name, column, parent, from_parent)
                for name, table in tables.items()
                for column, parent in sorted(table.fkey_col_to_pkey_table.items())
                for from_parent in (False, True)
                if column in table.schema.names
            ],
        )


def write_graph(db: Database, folder: Path) -> None:
    """Index each foreign key as one sorted array of `parent << 32 | rank of the child in time`.

    The children that an anchor sees are then one run of that array, found by two binary searches.
    """
    schema = Schema.of(db)
    for name, size in schema.sizes.items():
        table = db.table_dict[name]
        by_time = np.arange(size, dtype=np.int32)
        if table.time_col and name in schema.timed:
            times = table.read([table.time_col])[0].cast("timestamp[ns]").cast("int64").fill_null(NEVER).to_numpy()
            by_time = np.argsort(times, kind="stable").astype(np.int32)
            Store(folder, name).write(times=times, sorted_times=times[by_time], by_time=by_time)
        for relation in schema.relations:
            if relation.child == name and relation.from_parent:
                parents = table.read([relation.column])[0].cast("int32").fill_null(-1).to_numpy()
                children = parents[by_time].astype(np.int64) << 32
                children |= np.arange(size)
                children.sort()
                Store(folder, name, relation.column).write(parents=parents, children=children)


class Graph:
    """A prepared database, seen through the relations that a model was fitted on."""

    def __init__(self, db: Database, folder: Path, fitted: Schema) -> None:
        current = Schema.of(db)
        self.sizes = current.sizes
        self.relations = [relation for relation in fitted.relations if relation in current.relations]
        self._times, self._sorted_times, self._by_time = (
            {name: Store(folder, name).read(part) for name in current.timed}
            for part in ("times", "sorted_times", "by_time")
        )
        self._parents, self._children = (
            {each[:2]: Store(folder, each.child, each.column).read(part) for each in self.relations}
            for part in ("parents", "children")
        )

    def into(self, table: str) -> list[Relation]:
        return [relation for relation in self.relations if relation.target == table]

    def parents(self, relation: Relation, rows: np.ndarray) -> np.ndarray:
        """Each child's parent row, or -1."""
        return self._parents[relation[:2]][rows]

    def visible(self, table: str, cutoffs: np.ndarray) -> np.ndarray:
        """How many rows are dated no later than each cut-off."""
        if table not in self._times:
            return np.full(len(cutoffs), self.sizes[table])
        return np.searchsorted(self._sorted_times[table], cutoffs, side="right")

    def by_time(self, table: str, ranks: np.ndarray) -> np.ndarray:
        return self._by_time[table][ranks] if table in self._times else ranks

    def age_days(self, table: str, rows: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
        """Zero for a row without a time."""
        if table not in self._times:
            return np.zeros(len(rows))
        times = self._times[table][rows]
        # Halved, because the difference of two times can overflow.
        return np.where(times == NEVER, 0, ((cutoffs >> 1) - (times >> 1)) / (_DAY_NANOSECONDS / 2))

    def neighbours(
        self, relations: Sequence[Relation], rows: np.ndarray, cutoffs: np.ndarray, keys: np.ndarray, limit: int
    ) -> Iterator[tuple[Relation, np.ndarray, np.ndarray]]:
        """Draw at most `limit` visible neighbours of each row, over all `relations`, which must share their target.

        Yields a relation, ascending positions in `rows`, and the neighbour drawn for each.
        """
        runs = [self._run(relation, rows, cutoffs) for relation in relations]
        nodes, drawn = at_most(keys, sum((size for _, size in runs), np.zeros(len(rows), np.int64)), limit)
        for relation, (start, size) in zip(relations, runs, strict=True):
            mine = np.flatnonzero((drawn >= 0) & (drawn < size[nodes]))
            found = start[nodes[mine]] + drawn[mine]
            if not relation.from_parent:
                found = self.by_time(relation.child, self._children[relation[:2]][found] & 0xFFFFFFFF)
            yield relation, nodes[mine], found
            drawn = drawn - size[nodes]

    def _run(self, relation: Relation, rows: np.ndarray, cutoffs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Start and length of each row's visible neighbours: among the parent's rows, or in the index of children."""
        if relation.from_parent:
            parents = self.parents(relation, rows)
            seen = parents >= 0
            if relation.parent in self._times:
                seen[seen] = self._times[relation.parent][parents[seen]] <= cutoffs[seen]
            return parents, seen
        children, first = self._children[relation[:2]], rows.astype(np.int64) << 32
        start = np.searchsorted(children, first)
        return start, np.searchsorted(children, first | self.visible(relation.child, cutoffs)) - start
