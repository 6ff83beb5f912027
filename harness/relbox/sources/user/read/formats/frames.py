"""A pandas or Polars data frame."""

import hashlib
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from relbox.core.errors import RelboxError
from relbox.sources.user.read.source import TableSource, column_names

_BATCH_ROWS = 100_000


class Frame(TableSource):
    def __init__(self, table: str, frame: Any) -> None:
        super().__init__(f"the frame {table!r}")
        if isinstance(frame, pd.DataFrame):
            index = [frame.index.get_level_values(level) for level in frame.index.names if level is not None]
            named = [(str(values.name), values) for values in index if values.name not in frame.columns]
            named += [(str(column), values) for column, values in frame.items()]
            rows = pa.table([_from_pandas(values) for _, values in named], [column for column, _ in named])
        elif isinstance(frame, pa.Table) or hasattr(frame, "to_arrow") and hasattr(frame, "columns"):
            rows = frame if isinstance(frame, pa.Table) else frame.to_arrow()
        else:
            raise RelboxError(f"{self.name}: expected a pandas or Polars DataFrame, got a {type(frame).__name__}.")
        self._rows = rows.rename_columns(column_names(self.name, rows.column_names))

    def version(self) -> object:
        digest = hashlib.sha256(self._rows.schema.serialize())
        for batch in self.batches():
            for part in batch.to_batches():
                digest.update(part.serialize())
        return digest.hexdigest()

    def batches(self) -> Iterator[pa.Table]:
        """Categories become their values, whose order and unused members could come from later rows."""
        plain = pa.schema(
            (f.name, f.type.value_type) if pa.types.is_dictionary(f.type) else f for f in self._rows.schema
        )
        for start in range(0, max(len(self._rows), 1), _BATCH_ROWS):
            yield self._rows.slice(start, _BATCH_ROWS).cast(plain)


def _from_pandas(values: pd.Series | pd.Index) -> pa.Array:
    """Python objects without one Arrow type, such as a mix of codes and numbers, become text."""
    if isinstance(values.dtype, pd.PeriodDtype):
        return pa.array(pd.PeriodIndex(values).start_time)
    try:
        cells = pa.array(values, from_pandas=True)
        if not isinstance(cells.type, pa.BaseExtensionType):
            return cells
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array([None if gap else str(cell) for cell, gap in zip(values, values.isna(), strict=True)], pa.string())
