"""The database as the engine reads it: one column at a time, as arrays, with an index for each foreign key."""

import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
import pyarrow as pa

from relbox_dfs.features import LABELS, NULL, Attribute, ForeignKey, Kind
from relbox_sdk import Database, Table, Task, types
from relbox_sdk.children import ALWAYS, NEVER, Children

MEASURES: Mapping[str, Callable[[pl.Expr, Any], pl.Expr]] = {
    "equals": lambda cell, value: cell.eq_missing(pl.lit(value)),
    "above": lambda cell, value: cell.cast(pl.Float64).fill_nan(None) > value,
    "below": lambda cell, value: cell.cast(pl.Float64).fill_nan(None) < value,
    "missing": lambda cell, _: cell.is_null(),
    "identity": lambda cell, _: pl.when(cell.is_not_null()).then(cell.hash() % 2**24),
    "period": lambda cell, nanoseconds: cell.cast(pl.Int64) // nanoseconds % 2**24,
    "items": lambda cell, _: cell.list.len(),
    "characters": lambda cell, _: cell.str.len_chars(),
    "matches": lambda cell, pattern: cell.str.count_matches(pattern),
}
_CELL = pl.col("cell")

_Reader = TypeVar("_Reader", bound=Callable[..., Any])


def cached(read: _Reader) -> _Reader:
    """Keeps the result of `read(store, subject)` in the store."""

    @functools.wraps(read)
    def caching(store: "ColumnStore", subject: Any) -> Any:
        with store.lock:
            if (read.__name__, subject) not in store.memory:
                store.memory[read.__name__, subject] = read(store, subject)
            return store.memory[read.__name__, subject]

    return cast(_Reader, caching)


class ColumnStore:
    """A database with a table of past labels. What it reads is kept until `release`; threads may share it."""

    def __init__(self, db: Database, task: Task, labels: Table) -> None:
        history = Table(
            labels.read([task.entity_col, task.time_col, task.target_col]),
            fkey_col_to_pkey_table={task.entity_col: task.entity_table},
            time_col=task.time_col,
        )
        self.tables = {**db.table_dict, LABELS: history}
        self.sizes = {name: len(table) for name, table in self.tables.items()}
        self.links = [
            ForeignKey(name, column, parent)
            for name, table in self.tables.items()
            for column, parent in table.fkey_col_to_pkey_table.items()
            if column in table.schema.names
        ]
        self.memory: dict[tuple[str, Any], Any] = {}
        self.lock = threading.RLock()

    def attributes(self, table: str) -> dict[str, pa.DataType]:
        """The columns of a table that are not keys."""
        source = self.tables[table]
        keys = {source.pkey_col, *source.fkey_col_to_pkey_table}
        return {field.name: field.type for field in source.schema if field.name not in keys}

    def cells(self, table: str, column: str) -> pl.LazyFrame:
        """One column, under the name `cell`. A file is streamed, so that long texts are never in memory at once."""
        source = self.tables[table].source
        if isinstance(source, pa.Table):
            return pl.LazyFrame({"cell": pl.Series(source[column])})
        position = self.tables[table].schema.names.index(column)
        return pl.scan_parquet(list(source), glob=False, hive_partitioning=False).select(cell=pl.nth(position))

    def _read(self, table: str, column: str, expression: pl.Expr) -> np.ndarray:
        return self.cells(table, column).select(expression).collect(engine="streaming").to_series().to_numpy()

    @cached
    def values(self, column: Attribute) -> np.ndarray:
        """Float32, or float64 for a time, with NaN for what is missing or infinite."""
        cell = _CELL
        if column.measure:
            cell = MEASURES[column.measure](cell, column.argument)
        elif column.kind == "time":
            return self._read(column.table, column.name, cell.dt.epoch("us").cast(pl.Float64) * 1000)
        elif column.kind == "category":
            cell = cell.cast(pl.String).fill_null(NULL).cast(pl.Enum(column.categories), strict=False).to_physical()
        values = self._read(column.table, column.name, cell.cast(pl.Float32))
        return np.where(np.isinf(values), np.float32(np.nan), values)

    @cached
    def times(self, table: str) -> np.ndarray:
        source = self.tables[table]
        if source.time_col is None:
            return np.broadcast_to(np.int64(ALWAYS), self.sizes[table])
        return self._read(table, source.time_col, _CELL.cast(pl.Int64).fill_null(NEVER))

    @cached
    def start(self, table: str) -> int:
        """The time of the table's first row."""
        return int(self.times(table).min(initial=NEVER))

    @cached
    def keys(self, link: ForeignKey) -> np.ndarray:
        """Each child's parent, or -1."""
        return self._read(link.child, link.column, _CELL.cast(pl.Int32).fill_null(-1))

    @cached
    def children(self, link: ForeignKey) -> Children:
        return Children.of(self.keys(link), self.times(link.child), self.sizes[link.parent])

    def release(self) -> None:
        """Forget all but keys, times and indexes."""
        self.memory = {key: value for key, value in self.memory.items() if key[0] in ("times", "keys", "children")}


def kind_of(arrow_type: pa.DataType) -> Kind | None:
    """The kind of feature that a column of this type can give. Whether a text is a category depends on its values."""
    if types.is_number(arrow_type) or pa.types.is_boolean(arrow_type):
        return "number"
    if types.is_time(arrow_type):
        return "time"
    return "category" if types.is_text(arrow_type) else None
