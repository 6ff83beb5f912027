"""The censored data that a method receives: tables, the database and a split.

Keys are int64 row positions: a primary key counts 0, 1, 2, ... and a foreign key is its parent's position or null.
Times are `timestamp[ns]` in UTC, without a zone. Text is plain `string` or `large_string`, never a dictionary.
"""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox_sdk.arrays import from_numpy, to_numpy
from relbox_sdk.task import Task

if TYPE_CHECKING:
    import pandas as pd

# Each trial is a new process, in which starting Arrow's threads takes longer than reading fewer rows.
_THREADED_ROWS = 50_000
LINK_SCHEMA = pa.schema({"row": pa.int64(), "column": pa.string(), "key": pa.int64()})
Piece: TypeAlias = Path | pa.Table


class Table:
    """A database table or a label table, given in memory or as pieces, such as Parquet files, read on first use."""

    def __init__(
        self,
        source: pa.Table | Sequence[Piece],
        *,
        pkey_col: str | None = None,
        fkey_col_to_pkey_table: Mapping[str, str] | None = None,
        time_col: str | None = None,
        parts: tuple[str, ...] = (),
    ) -> None:
        self.source = source
        self._pieces = [source] if isinstance(source, pa.Table) else list(source)
        self.pkey_col = pkey_col
        self.fkey_col_to_pkey_table = dict(fkey_col_to_pkey_table or {})
        self.time_col = time_col
        self.parts = parts
        """For a label table, which of the split's `train`, `val` and `test` rows it holds, in order."""
        self.late_links = pa.Table.from_batches([], LINK_SCHEMA)
        """The foreign keys that were null until a step brought their parent, oldest first. `read` applies them."""

    @cached_property
    def schema(self) -> pa.Schema:
        first = self._pieces[0]
        return first.schema if isinstance(first, pa.Table) else pq.read_schema(first)

    @cached_property
    def _lengths(self) -> list[int]:
        return [_length(piece) for piece in self._pieces]

    def __len__(self) -> int:
        return sum(self._lengths)

    def read(self, columns: Sequence[str] | None = None, start: int = 0) -> pa.Table:
        """Read some columns, or all, from the row `start` on, and keep nothing: the way to go through a large table."""
        skipped = (
            min(int(np.searchsorted(np.cumsum(self._lengths), start, "right")), len(self._pieces) - 1) if start else 0
        )
        rows = pa.concat_tables(_read(piece, columns) for piece in self._pieces[skipped:])
        if start:
            rows = rows.slice(start - sum(self._lengths[:skipped]))
        return _with_links(rows, self.late_links, start) if len(self.late_links) else rows

    def grown(self, rows: Piece | None = None, late_links: pa.Table | None = None) -> Table:
        """This table after a step, which appends rows and fills in keys. What was decoded is not decoded again."""
        added = [] if rows is None else [rows]
        table = Table(
            [*([self.arrow] if "arrow" in vars(self) else self._pieces), *added],
            pkey_col=self.pkey_col,
            fkey_col_to_pkey_table=self.fkey_col_to_pkey_table,
            time_col=self.time_col,
            parts=self.parts,
        )
        table.schema = self.schema
        table._lengths = [*([len(self)] if "arrow" in vars(self) else self._lengths), *map(_length, added)]
        table.late_links = self.late_links if late_links is None else pa.concat_tables([self.late_links, late_links])
        return table

    @cached_property
    def arrow(self) -> pa.Table:
        return self.read()

    def numpy(self, column: str) -> np.ndarray:
        """A column of a label table, or another numeric one without nulls. Times are int64 nanoseconds."""
        return to_numpy(self.arrow[column])

    @cached_property
    def df(self) -> pd.DataFrame:
        """The table in pandas. A foreign key with nulls is a nullable `Int64` column."""
        frame = self.arrow.to_pandas(use_threads=len(self.arrow) > _THREADED_ROWS)
        nullable = {key: "Int64" for key in self.fkey_col_to_pkey_table if self.arrow[key].null_count}
        return frame.astype(nullable) if nullable else frame


def _length(piece: Piece) -> int:
    return piece.num_rows if isinstance(piece, pa.Table) else pq.read_metadata(piece).num_rows


def _read(piece: Piece, columns: Sequence[str] | None) -> pa.Table:
    if isinstance(piece, pa.Table):
        return piece if columns is None else piece.select(columns)
    file = pq.ParquetFile(piece, pre_buffer=False)
    return file.read(columns, use_threads=file.metadata.num_rows > _THREADED_ROWS)


def _with_links(rows: pa.Table, links: pa.Table, start: int) -> pa.Table:
    import pyarrow.compute as pc  # Imported on use: it takes longer than a constant's fit.

    places, keys, names = to_numpy(links["row"]) - start, to_numpy(links["key"]), links["column"].to_pylist()
    for name in set(names) & set(rows.column_names):
        chosen = np.flatnonzero((np.array(names, object) == name) & (places >= 0))
        chosen = chosen[np.argsort(places[chosen])]
        mask = np.zeros(len(rows), np.uint8)
        mask[places[chosen]] = 1
        filled = pc.replace_with_mask(
            rows[name].combine_chunks(), from_numpy(mask).cast(pa.bool_()), from_numpy(keys[chosen])
        )
        rows = rows.set_column(rows.column_names.index(name), name, filled)
    return rows


@dataclass(frozen=True, kw_only=True)
class Database:
    table_dict: Mapping[str, Table]
    cutoff: datetime.datetime
    """No row is dated later than this."""
    prepared: Path | None = None
    """The folder that `Method.prepare_database` filled."""


@dataclass(frozen=True, kw_only=True)
class Split:
    """A database and its label tables, each sorted by time, then entity.

    `test` holds one step's anchors, without labels, and is None in the inner split. In rolling history `val` grows
    by the test labels whose windows have closed.
    """

    db: Database
    train: Table
    val: Table
    test: Table | None = None
    prepared: Path | None = None
    """The folder that `Method.prepare` filled."""

    @property
    def train_and_val(self) -> Table:
        return _label_table(self.train, pa.concat_tables([self.train.arrow, self.val.arrow]), ("train", "val"))

    def anchors(self, task: Task, part: str) -> Table:
        """The rows of `val` or `test`, without labels."""
        table = getattr(self, part)
        return _label_table(table, table.arrow.select([task.time_col, task.entity_col]), (part,))


def _label_table(like: Table, rows: pa.Table, parts: tuple[str, ...]) -> Table:
    return Table(rows, fkey_col_to_pkey_table=like.fkey_col_to_pkey_table, time_col=like.time_col, parts=parts)
