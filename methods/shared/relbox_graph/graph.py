"""The database's rows as nodes and its foreign keys as edges, indexed by time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from relbox_graph.array_files import ArrayFiles
from relbox_graph.draws import at_most
from relbox_sdk import Database, Table
from relbox_sdk.children import ALWAYS, NEVER, Children, appended, nanoseconds, ranges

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
            times = _read_times(table)
            # With every row as a child of one parent, the index is the whole table in order of time.
            _write_index(ArrayFiles(folder, name), times, Children.of(np.zeros(size, np.int32), times, 1))
        for relation in schema.relations:
            if relation.child == name and relation.from_parent:
                parents = _read_parents(table, relation.column)
                index = Children.of(parents, times, schema.sizes[relation.parent])
                _write_index(ArrayFiles(folder, name, relation.column), parents, index)


def _write_index(files: ArrayFiles, values: np.ndarray, index: Children) -> None:
    files.write(values=values, rows=index.rows, starts=index.starts, ends=index.ends)


def _read_index(files: ArrayFiles) -> Children:
    return Children(*map(files.read, ("rows", "starts", "ends")))


def _read_times(table: Table, start: int = 0) -> np.ndarray:
    return nanoseconds(table.read([table.time_col or ""], start=start)[0].cast("timestamp[ns]"))


def _read_parents(table: Table, column: str, start: int = 0) -> np.ndarray:
    return table.read([column], start=start)[0].cast("int32").fill_null(-1).to_numpy()


class Graph:
    """The graph that was written to `folder` as `stored`, seen through the relations that a model was fitted on."""

    def __init__(self, folder: Path, stored: GraphSchema, fitted: GraphSchema) -> None:
        self.sizes = stored.sizes
        self.relations = [relation for relation in fitted.relations if relation in stored.relations]
        self._late_links = dict.fromkeys(self.sizes, 0)
        tables = {name: ArrayFiles(folder, name) for name in stored.timed}
        keys = {each[:2]: ArrayFiles(folder, each.child, each.column) for each in self.relations}
        self._times = {name: files.read("values") for name, files in tables.items()}
        self._by_time = {name: _read_index(files) for name, files in tables.items()}
        self._parents = {key: files.read("values") for key, files in keys.items()}
        self._children = {key: _read_index(files) for key, files in keys.items()}

    def extend(self, db: Database) -> None:
        """Add the rows that `db` has beyond those held so far."""
        before, self.sizes = self.sizes, {name: len(db.table_dict[name]) for name in self.sizes}
        grown = {name for name, size in self.sizes.items() if size > before[name]}
        for name in grown & self._times.keys():
            times = self._times[name] = appended(self._times[name], _read_times(db.table_dict[name], before[name]))
            self._by_time[name].extend(np.broadcast_to(np.int32(0), len(times)), times, 1, before[name])
        linked_before, self._late_links = (
            self._late_links,
            {name: len(db.table_dict[name].late_links) for name in before},
        )
        for child, column, parent, _ in (relation for relation in self.relations if relation.from_parent):
            table, key = db.table_dict[child], (child, column)
            times = self._times.get(child, np.broadcast_to(ALWAYS, self.sizes[child]))
            if column in table.late_links["column"][linked_before[child] :].to_pylist():
                # Some old rows have got their parent only now.
                self._parents[key] = _read_parents(table, column)
                self._children[key] = Children.of(self._parents[key], times, self.sizes[parent])
            elif grown & {child, parent}:
                self._parents[key] = appended(self._parents[key], _read_parents(table, column, before[child]))
                self._children[key].extend(self._parents[key], times, self.sizes[parent], before[child])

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
            return np.zeros(np.broadcast_shapes(rows.shape, cutoffs.shape))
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
            yield relation, nodes[mine], self._rows(relation, start[nodes[mine]] + drawn[mine])
            drawn = drawn - size[nodes]

    def latest(
        self, relation: Relation, rows: np.ndarray, cutoffs: np.ndarray, limits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The latest visible neighbours of each row, up to its limit: positions in `rows`, and the neighbours."""
        starts, sizes = self._run(relation, rows, cutoffs)
        counts = np.minimum(sizes, limits)
        return np.arange(len(rows)).repeat(counts), self._rows(relation, ranges(starts + sizes - counts, counts))

    def _rows(self, relation: Relation, places: np.ndarray) -> np.ndarray:
        """The neighbours at these places of the runs that `_run` gives."""
        return places if relation.from_parent else self._children[relation[:2]].rows[places]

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
