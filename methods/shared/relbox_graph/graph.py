"""The database's rows as nodes and its foreign keys as edges, indexed by time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from relbox_graph.array_files import ArrayFiles
from relbox_graph.draws import at_most
from relbox_sdk import Database
from relbox_sdk.children import ALWAYS, NEVER, Children, nanoseconds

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
class GraphSchema:
    """What a fitted model remembers of the graph."""

    sizes: Mapping[str, int]
    timed: Sequence[str]
    relations: Sequence[Relation]

    @classmethod
    def of(cls, db: Database) -> "GraphSchema":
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
    """Write each table's times and each foreign key's values, both with an index that is sorted by time."""
    schema = GraphSchema.of(db)
    for name, size in schema.sizes.items():
        table, times = db.table_dict[name], np.broadcast_to(ALWAYS, size)
        if name in schema.timed:
            times = nanoseconds(table.read([table.time_col or ""])[0].cast("timestamp[ns]"))
            # With every row as a child of one parent, the index is the whole table in order of time.
            _write_index(ArrayFiles(folder, name), times, Children.of(np.zeros(size, np.int32), times, 1))
        for relation in schema.relations:
            if relation.child == name and relation.from_parent:
                parents = table.read([relation.column])[0].cast("int32").fill_null(-1).to_numpy()
                index = Children.of(parents, times, schema.sizes[relation.parent])
                _write_index(ArrayFiles(folder, name, relation.column), parents, index)


def _write_index(files: ArrayFiles, values: np.ndarray, index: Children) -> None:
    files.write(values=values, rows=index.rows, starts=index.starts, ends=index.ends)


def _read_index(files: ArrayFiles) -> Children:
    return Children(*map(files.read, ("rows", "starts", "ends")))


class Graph:
    """A prepared database, seen through the relations that a model was fitted on."""

    def __init__(self, db: Database, folder: Path, fitted: GraphSchema) -> None:
        current = GraphSchema.of(db)
        self.sizes = current.sizes
        self.relations = [relation for relation in fitted.relations if relation in current.relations]
        tables = {name: ArrayFiles(folder, name) for name in current.timed}
        keys = {each[:2]: ArrayFiles(folder, each.child, each.column) for each in self.relations}
        self._times = {name: files.read("values") for name, files in tables.items()}
        self._by_time = {name: _read_index(files) for name, files in tables.items()}
        self._parents = {key: files.read("values") for key, files in keys.items()}
        self._children = {key: _read_index(files) for key, files in keys.items()}

    def into(self, table: str) -> list[Relation]:
        return [relation for relation in self.relations if relation.target == table]

    def parents(self, relation: Relation, rows: np.ndarray) -> np.ndarray:
        """Each child's parent row, or -1."""
        return self._parents[relation[:2]][rows]

    def visible(self, table: str, cutoffs: np.ndarray) -> np.ndarray:
        """How many rows are dated no later than each cut-off."""
        if table not in self._times:
            return np.full(len(cutoffs), self.sizes[table])
        return self._by_time[table].count_before(np.zeros(len(cutoffs), np.int64), cutoffs + 1, self._times[table])

    def by_time(self, table: str, ranks: np.ndarray) -> np.ndarray:
        """The rows that have these places when the table is sorted by time."""
        if table not in self._times:
            return ranks
        return self._by_time[table].rows[self._by_time[table].starts[0] + ranks]

    def age_days(self, table: str, rows: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
        """How old each row is at its cut-off. A row without a time has age zero."""
        if table not in self._times:
            return np.zeros(len(rows))
        times = self._times[table][rows]
        # The times are halved first, because their difference could overflow.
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
                found = self._children[relation[:2]].rows[found]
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
        children = self._children[relation[:2]]
        if relation.child not in self._times:
            return children.starts[rows], children.ends[rows] - children.starts[rows]
        return children.starts[rows], children.count_before(rows, cutoffs + 1, self._times[relation.child])
