"""The database as the engine reads it: one column at a time, as arrays, with an index for each foreign key."""

import functools
import threading
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
import pyarrow as pa

from relbox_dfs.features import KNOWN, LABELS, NULL, Attribute, Feature, ForeignKey, GroupKey, Kind
from relbox_sdk import Database, Table, Task, types
from relbox_sdk.children import ALWAYS, NEVER, Children, appended, nanoseconds

MEASURES: Mapping[str, Callable[[pl.Expr, Any], pl.Expr]] = {
    "equals": lambda cell, value: cell.eq_missing(pl.lit(value)),
    "above": lambda cell, value: cell.cast(pl.Float64).fill_nan(None) > value,
    "below": lambda cell, value: cell.cast(pl.Float64).fill_nan(None) < value,
    "missing": lambda cell, _: cell.is_null(),
    "identity": lambda cell, _: pl.when(cell.is_not_null()).then(cell.hash() % 2**24),
    "period": lambda cell, nanoseconds: cell.cast(pl.Int64) // nanoseconds % 2**24,
    "calendar": lambda cell, part: getattr(cell.dt, part)(),
    "items": lambda cell, _: cell.list.len(),
    "characters": lambda cell, _: cell.str.len_chars(),
    "matches": lambda cell, pattern: cell.str.count_matches(pattern),
}
_CELL = pl.col("cell")
_MOST_CLASSES = 16
"""Of a multiclass label, features follow only this many classes, the most frequent ones."""

_Reader = TypeVar("_Reader", bound=Callable[..., Any])


def cached(read: _Reader) -> _Reader:
    """Keeps the result of `read(store, subject)` until the store gets new rows."""

    @functools.wraps(read)
    def caching(store: "ColumnStore", subject: Any) -> Any:
        with store.lock:
            if (read.__name__, subject) not in store.derived:
                store.derived[read.__name__, subject] = read(store, subject)
            return store.derived[read.__name__, subject]

    return cast(_Reader, caching)


class ColumnStore:
    """A database with a table of past labels. It reads each row once, also as the tables grow. Threads may share it.

    A label is dated when its window closes, and an anchor at that very time may use it. Callers that hide rows dated
    at an anchor pass `hides_anchor_time`, which dates the labels one nanosecond earlier.
    """

    def __init__(self, db: Database, task: Task, *labels: Table, hides_anchor_time: bool = False) -> None:
        self.task, self._label_lead = task, int(hides_anchor_time)
        self.links = [
            ForeignKey(name, column, parent)
            for name, table in db.table_dict.items()
            for column, parent in table.fkey_col_to_pkey_table.items()
            if column in table.schema.names
        ]
        # An event has no earlier label of its own. Its label is a past label of its parents, such as its customer.
        self.event_links = {
            link: ForeignKey(LABELS, f"{link.child}.{link.column}", link.parent)
            for link in self.links
            if task.per_event and link.child == task.entity_table
        }
        own = ForeignKey(LABELS, task.entity_col, task.entity_table)
        self.links += self.event_links.values() if task.per_event else [own]
        self.lock = threading.RLock()
        self.tables: dict[str, Table] = {}
        self.sizes: dict[str, int] = {}
        self.derived: dict[Hashable, Any] = {}
        self._arrays: dict[Attribute | ForeignKey | str, np.ndarray] = {}
        self._indexes: dict[ForeignKey, tuple[Children, int]] = {}
        self._starts: dict[str, int] = {}
        self._groups: dict[str, dict[int, int]] = {}
        self.advance(db, *labels)

    def advance(self, db: Database, *labels: Table) -> None:
        """Take in a later state of the same database and label tables, which may have grown at their ends."""
        for name, table in db.table_dict.items():
            if table is (earlier := self.tables.get(name)):
                continue
            if earlier is not None and len(table.late_links) != len(earlier.late_links):
                self._forget(name)
                if name == self.task.entity_table and self.event_links:
                    self._forget(LABELS)
            self.tables[name], self.sizes[name] = table, len(table)
            self.derived.clear()
        self._add_labels(labels)

    def _forget(self, table: str) -> None:
        self._arrays = {key: array for key, array in self._arrays.items() if _table_of(key) != table}
        self._indexes = {link: index for link, index in self._indexes.items() if link.child != table}
        self.sizes[table] = 0

    def _add_labels(self, labels: tuple[Table, ...]) -> None:
        task, known = self.task, self.sizes.get(LABELS, 0)
        pieces, start = [self.tables[LABELS].arrow] if known else [], known
        for part in labels:
            if start < len(part) or not pieces:
                rows = part.read([task.entity_col, task.time_col, task.target_col], start=start)
                anchors = nanoseconds(rows[task.time_col])
                # Even where the window has no length, an anchor must not see its own label.
                closed = np.maximum(task.window_end(anchors), anchors + 1) - self._label_lead
                rows = rows.append_column(KNOWN, pa.array(closed, pa.timestamp("ns")))
                for link, copy in self.event_links.items():
                    parents = self.keys(link)[rows[task.entity_col].to_numpy()]
                    rows = rows.append_column(copy.column, pa.array(parents, pa.int64(), mask=parents < 0))
                pieces.append(rows)
                self.derived.clear()
            start = max(0, start - len(part))
        keys = {task.entity_col: task.entity_table} | {link.column: link.parent for link in self.event_links.values()}
        self.tables[LABELS] = Table(pa.concat_tables(pieces), fkey_col_to_pkey_table=keys, time_col=KNOWN)
        self.sizes[LABELS] = len(self.tables[LABELS])

    def attributes(self, table: str) -> dict[str, pa.DataType]:
        """The columns of a table that are not keys."""
        source = self.tables[table]
        keys = {source.pkey_col, *source.fkey_col_to_pkey_table, KNOWN}
        return {field.name: field.type for field in source.schema if field.name not in keys}

    def class_attributes(self) -> tuple[Attribute, list[Attribute]]:
        """A multiclass label as a category, and as one test for each class."""
        target = self.task.target_col
        counts = np.bincount(self.tables[LABELS].numpy(target))
        codes = [int(code) for code in np.argsort(-counts, kind="stable")[:_MOST_CLASSES] if counts[code]]
        tests = [Attribute(LABELS, target, measure="equals", argument=code) for code in codes]
        return Attribute(LABELS, target, "category", tuple(map(str, codes))), tests

    def cells(self, table: str, column: str, start: int = 0) -> pl.LazyFrame:
        """One column, under the name `cell`. A file is streamed, so that long texts are never in memory at once."""
        source = self.tables[table]
        if column in source.fkey_col_to_pkey_table:
            cells = self._key_cells(ForeignKey(table, column, source.fkey_col_to_pkey_table[column]), start)
        elif start or isinstance(source.source, pa.Table) or not all(isinstance(each, Path) for each in source.source):
            cells = self._column(table, column, start)
        else:
            scan = pl.scan_parquet(cast(list[Path], list(source.source)), glob=False, hive_partitioning=False)
            return scan.select(cell=pl.nth(source.schema.names.index(column)))
        return pl.LazyFrame({"cell": pl.Series(cells)})

    def _key_cells(self, link: ForeignKey, start: int) -> pa.Array:
        is_hidden = self.task.history == "rolling" and self.tables[link.child].time_col
        keys = self._earlier_parents(link, slice(start, None)) if is_hidden else self.keys(link)[start:]
        return pa.array(keys, pa.int64(), mask=keys < 0)

    def _earlier_parents(self, link: ForeignKey, rows: np.ndarray | slice) -> np.ndarray:
        """A key to a later row is empty until that row arrives, so its value would tell of the future."""
        keys = self.keys(link)[rows].copy()
        found = np.flatnonzero(keys >= 0)
        keys[found[self.times(link.parent)[keys[found]] > self.times(link.child)[rows][found]]] = -1
        return keys

    def trait(self, feature: Feature, entities: np.ndarray) -> np.ndarray:
        """A column of the entities, or of their parents, as it was known at each entity's own time."""
        assert isinstance(feature.value, Attribute)
        rows, values = entities, np.full(len(entities), np.nan, np.float32)
        if feature.hops:
            (up,) = feature.hops
            rows = self._earlier_parents(cast(ForeignKey, up), entities)
        values[rows >= 0] = self.values(feature.value)[rows[rows >= 0]]
        return values

    def _group_keys(self, link: GroupKey, start: int) -> np.ndarray:
        if link.child == LABELS:
            entities = self._column(LABELS, self.task.entity_col, start).to_numpy()
            return self.keys(GroupKey.of(self.task.entity_table, link.traits))[entities]
        rows, known = np.arange(start, self.sizes[link.child]), self._groups.setdefault(link.parent, {})
        codes = combined([self.trait(each, rows) for each in link.traits], len(rows))
        codes, positions = np.unique(codes, return_inverse=True)
        keys = np.array([known.setdefault(code, len(known)) for code in codes.tolist()], np.int32)
        self.sizes[link.parent] = len(known)
        return keys[positions]

    @cached
    def _rows_from(self, place: tuple[str, int]) -> pa.Table:
        return self.tables[place[0]].read(start=place[1])

    def _array(self, key: Attribute | ForeignKey | str, read: Callable[[int], np.ndarray]) -> np.ndarray:
        """One value for each row of a table. `read(start)` gives those of the rows that are not here yet."""
        with self.lock:
            if (array := self._arrays.get(key)) is None:
                array = self._arrays[key] = read(0)
            elif len(array) < self.sizes[_table_of(key)]:
                array = self._arrays[key] = appended(array, read(len(array)))
            return array

    def _column(self, table: str, name: str, start: int) -> pa.ChunkedArray:
        return (self._rows_from((table, start)) if start else self.tables[table].read([name]))[name]

    def values(self, column: Attribute) -> np.ndarray:
        """Float32, or float64 for a time, with NaN for what is missing or infinite."""

        def read(start: int) -> np.ndarray:
            cells = self.cells(column.table, column.name, start).select(_expression(column))
            values = cells.collect(engine="in-memory" if start else "streaming").to_series().to_numpy()
            return np.where(np.isinf(values), np.nan, values)

        return self._array(column, read)

    def times(self, table: str) -> np.ndarray:
        if table in self._groups or (name := self.tables[table].time_col) is None:
            return np.broadcast_to(np.int64(ALWAYS), self.sizes[table])
        return self._array(table, lambda start: nanoseconds(self._column(table, name, start)))

    def start(self, table: str) -> int:
        """The time of the table's first row."""
        if self._starts.get(table, NEVER) == NEVER:
            self._starts[table] = int(self.times(table).min(initial=NEVER))
        return self._starts[table]

    def keys(self, link: ForeignKey) -> np.ndarray:
        """Each child's parent, or -1."""
        if isinstance(link, GroupKey):
            return self._array(link, functools.partial(self._group_keys, link))
        return self._array(
            link, lambda start: self._column(link.child, link.column, start).cast(pa.int32()).fill_null(-1).to_numpy()
        )

    def children(self, link: ForeignKey) -> Children:
        with self.lock:
            size, parents = len(self.keys(link)), self.sizes[link.parent]
            index, indexed = self._indexes.get(link, (None, 0))
            if index is None:
                index = Children.of(self.keys(link), self.times(link.child), parents)
            elif indexed < size or len(index.starts) < parents:
                index.extend(self.keys(link), self.times(link.child), parents, indexed)
            self._indexes[link] = index, size
            return index

    def release(self, most_values: int, keep: Collection[Attribute | None]) -> None:
        """If the attributes in memory hold more than `most_values`, forget all but those to `keep`."""
        held = [key for key in self._arrays if isinstance(key, Attribute)]
        if sum(len(self._arrays[key]) for key in held) > most_values:
            self.derived.clear()
            for key in set(held).difference(keep):
                del self._arrays[key]


def combined(columns: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """One integer for each combination of the values of at most two float32 columns."""
    codes = np.zeros(rows, np.uint64)
    for column in columns:
        codes = codes << np.uint64(32) | np.nan_to_num(column, nan=np.inf).view(np.uint32)
    return codes


def _table_of(key: Attribute | ForeignKey | str) -> str:
    return key if isinstance(key, str) else key.table if isinstance(key, Attribute) else key.child


def _expression(column: Attribute) -> pl.Expr:
    if column.measure:
        cell = MEASURES[column.measure](_CELL, column.argument)
    elif column.kind == "time":
        return _CELL.dt.epoch("us").cast(pl.Float64) * 1000
    elif column.kind == "category":
        cell = _CELL.cast(pl.String).fill_null(NULL).cast(pl.Enum(column.categories), strict=False).to_physical()
    else:
        cell = _CELL.cast(pl.Float64) - column.origin if column.origin else _CELL
    return cell.cast(pl.Float32)


def kind_of(arrow_type: pa.DataType) -> Kind | None:
    """The kind of feature that a column of this type can give. Whether a text is a category depends on its values."""
    if types.is_number(arrow_type) or pa.types.is_boolean(arrow_type):
        return "number"
    if types.is_time(arrow_type):
        return "time"
    return "category" if types.is_text(arrow_type) else None
