"""Deciding what each column is: a number, a time, categories or text."""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
from torch_frame import stype
from torch_frame.utils import infer_series_stype

from relbox_sdk import Table
from relbox_sdk.types import is_list, is_number, is_text, is_time

_SAMPLE_ROWS = 1000
_FAR_FROM_ZERO = 1e5
"""In standard deviations. Beyond this, float32 keeps less than two digits of the differences between cells."""
_SEPARATORS = ("|", ",")
LIST_SEPARATOR = "\x1f"
_SCAN = {"batch_size": 16_384, "batch_readahead": 1, "use_threads": False}


class ColumnKind(enum.StrEnum):
    NUMBER = "number"
    TIME = "time"
    CATEGORY = "category"
    TEXT = "text"


@dataclass(frozen=True)
class InputColumn:
    """A column that the network reads, with everything that a fitted model must remember about it."""

    name: str
    kind: ColumnKind
    separator: str = ""
    """The character between the categories of a cell that may hold several."""
    far_from_zero: bool = False
    """Whether the numbers differ by so little, for their size, that they are stored as float64."""
    categories: tuple[str, ...] = ()
    origin: float = 0
    """The mean of numbers, or the first year of times."""
    scale: float = 1
    text_width: int = 0


def infer_columns(table: Table) -> Iterator[InputColumn]:
    """Type the columns other than keys, by PyTorch Frame's rules on a fixed random sample of rows."""
    names = [name for name in table.schema.names if name not in (table.pkey_col, *table.fkey_col_to_pkey_table)]
    rows = np.sort(np.random.default_rng(0).choice(len(table), min(len(table), _SAMPLE_ROWS), replace=False))
    if names and len(rows):
        sample = _dataset(table).take(rows, columns=names, **_SCAN)
        for name in names:
            if sample[name].null_count < len(rows) and (column := _infer(name, sample[name])):
                yield column


def _dataset(table: Table) -> ds.Dataset:
    pieces = [table.source] if isinstance(table.source, pa.Table) else table.source
    return ds.dataset([ds.dataset(piece) for piece in pieces])


def _infer(name: str, values: pa.ChunkedArray) -> InputColumn | None:
    kind = values.type
    if is_time(kind):
        return InputColumn(name, ColumnKind.TIME)
    if pa.types.is_boolean(kind) or pa.types.is_time(kind):
        return InputColumn(name, ColumnKind.CATEGORY)
    if is_list(kind):
        return InputColumn(name, ColumnKind.CATEGORY, LIST_SEPARATOR) if is_text(kind.value_type) else None
    if pa.types.is_decimal(kind) or pa.types.is_duration(kind):
        return _number(name, values)
    if not (is_text(kind) or is_number(kind)):
        return None
    cells = values.to_pandas()
    match infer_series_stype(cells):
        case stype.numerical:
            return _number(name, values)
        case stype.timestamp if as_times(values).null_count == values.null_count:
            return InputColumn(name, ColumnKind.TIME)
        # pandas reads a bare time of day as today's date, so only ISO 8601 text counts as a time.
        case stype.categorical | stype.timestamp:
            return InputColumn(name, ColumnKind.CATEGORY)
        case stype.multicategorical:
            rarest = {mark: _rarest_item(cells, mark) for mark in _SEPARATORS}
            return InputColumn(name, ColumnKind.CATEGORY, max(rarest, key=rarest.__getitem__))
        case stype.text_embedded:
            return InputColumn(name, ColumnKind.TEXT)
    return None


def affordable_text(tables: Mapping[str, Table], texts: list[tuple[str, str]], budget: int) -> list[tuple[str, str]]:
    """The pairs of table and text column, fewest distinct strings first, that together hold at most `budget`."""
    counts = {}
    for table, name in texts:
        seen: set[str] = set()
        for batch in _dataset(tables[table]).to_batches(columns=[name], **_SCAN):
            seen.update(batch[0].unique().to_pylist())
            if len(seen) > budget:
                break
        counts[table, name] = len(seen)
    ranked = sorted(counts, key=counts.__getitem__)
    totals = np.cumsum([counts[pair] for pair in ranked])
    return [pair for pair, total in zip(ranked, totals, strict=True) if total <= budget]


def _number(name: str, values: pa.ChunkedArray) -> InputColumn:
    numbers = as_numbers(values, "float64")
    known = numbers[~np.isnan(numbers)]
    far = len(known) and 0 < _FAR_FROM_ZERO * known.std() < abs(known.mean())
    return InputColumn(name, ColumnKind.NUMBER, far_from_zero=bool(far))


def as_numbers(values: pa.ChunkedArray, precision: str) -> np.ndarray:
    """With NaN for what is missing or infinite."""
    if pa.types.is_duration(values.type):
        values = values.cast("int64")
    numbers = values.cast(precision, safe=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def as_times(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_text(values.type):
        values = pa.chunked_array([pd.to_datetime(values.to_pandas(), format="ISO8601", errors="coerce", utc=True)])
    return values.cast("timestamp[s]", safe=False)


def _rarest_item(cells: pd.Series, separator: str) -> int:
    return cells.dropna().str.split(separator, regex=False).explode().str.strip().value_counts().min()
