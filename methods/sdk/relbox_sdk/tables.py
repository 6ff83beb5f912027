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
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox_sdk.arrays import to_numpy
from relbox_sdk.task import Task

if TYPE_CHECKING:
    import pandas as pd

# Each trial is a new process, in which starting Arrow's threads takes longer than reading fewer rows.
_THREADED_ROWS = 50_000


class Table:
    """A database table or a label table, read on first use from Parquet files or given in memory."""

    def __init__(
        self,
        source: pa.Table | Sequence[Path],
        *,
        pkey_col: str | None = None,
        fkey_col_to_pkey_table: Mapping[str, str] | None = None,
        time_col: str | None = None,
        parts: tuple[str, ...] = (),
    ) -> None:
        self.source = source
        self.pkey_col = pkey_col
        self.fkey_col_to_pkey_table = dict(fkey_col_to_pkey_table or {})
        self.time_col = time_col
        self.parts = parts
        """For a label table, which of the split's `train`, `val` and `test` rows it holds, in order."""

    @cached_property
    def schema(self) -> pa.Schema:
        return self.source.schema if isinstance(self.source, pa.Table) else pq.read_schema(self.source[0])

    def __len__(self) -> int:
        if isinstance(self.source, pa.Table):
            return self.source.num_rows
        return sum(pq.read_metadata(path).num_rows for path in self.source)

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Read some columns, or all, without keeping them: the way to go through a large table."""
        if isinstance(self.source, pa.Table):
            return self.source if columns is None else self.source.select(columns)
        opened = [pq.ParquetFile(path, pre_buffer=False) for path in self.source]
        return pa.concat_tables(
            file.read(columns, use_threads=file.metadata.num_rows > _THREADED_ROWS) for file in opened
        )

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

    `test` holds anchors without labels, and is None in the inner split.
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
