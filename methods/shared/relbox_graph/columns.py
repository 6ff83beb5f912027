"""Deciding what each column is, and storing it in the form that the row encoder reads."""

import enum
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from torch_frame import stype
from torch_frame.utils import infer_series_stype

from relbox_graph.array_files import ArrayFiles
from relbox_graph.text import TextEncoder
from relbox_sdk import Table
from relbox_sdk.types import is_list, is_number, is_text, is_time

_SAMPLE_ROWS = 1000
_MAX_CATEGORIES = 10_000
_TEXT_CHUNK = 16_384
_SEPARATORS = ("|", ",")
_LIST_SEPARATOR = "\x1f"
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
        sample = ds.dataset(table.source).take(rows, columns=names, **_SCAN)
        for name in names:
            if sample[name].null_count < len(rows) and (column := _infer(name, sample[name])):
                yield column


def _infer(name: str, values: pa.ChunkedArray) -> InputColumn | None:
    kind = values.type
    if is_time(kind):
        return InputColumn(name, ColumnKind.TIME)
    if pa.types.is_boolean(kind) or pa.types.is_time(kind):
        return InputColumn(name, ColumnKind.CATEGORY)
    if is_list(kind):
        return InputColumn(name, ColumnKind.CATEGORY, _LIST_SEPARATOR) if is_text(kind.value_type) else None
    if pa.types.is_decimal(kind) or pa.types.is_duration(kind):
        return InputColumn(name, ColumnKind.NUMBER)
    if not (is_text(kind) or is_number(kind)):
        return None
    cells = values.to_pandas()
    match infer_series_stype(cells):
        case stype.numerical:
            return InputColumn(name, ColumnKind.NUMBER)
        case stype.timestamp if _times(values).null_count == values.null_count:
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
        for batch in ds.dataset(tables[table].source).to_batches(columns=[name], **_SCAN):
            seen.update(batch[0].unique().to_pylist())
            if len(seen) > budget:
                break
        counts[table, name] = len(seen)
    ranked = sorted(counts, key=counts.__getitem__)
    totals = np.cumsum([counts[pair] for pair in ranked])
    return [pair for pair, total in zip(ranked, totals, strict=True) if total <= budget]


def write_column(
    table: Table, column: InputColumn, files: ArrayFiles, encoder: Callable[[], TextEncoder]
) -> InputColumn:
    """Store one value or code for each row, and return the column with its statistics."""
    present = column.name in table.schema.names
    values = table.read([column.name])[0] if present else pa.chunked_array([pa.nulls(len(table))])
    if column.kind == ColumnKind.NUMBER:
        if pa.types.is_duration(values.type):
            values = values.cast("int64")
        numbers = values.cast("float32", safe=False).to_numpy()
        finite = np.isfinite(numbers)
        files.write(cells=np.where(finite, numbers, np.float32("nan")))
        known = numbers[finite] if finite.any() else np.zeros(1)
        return replace(column, origin=float(known.mean(dtype=float)), scale=float(known.std(dtype=float)) or 1.0)
    if column.kind == ColumnKind.TIME:
        times = _times(values)
        files.write(cells=times.to_numpy())
        return replace(column, origin=pc.year(pc.min(times)).as_py() or 0)
    if is_list(values.type):
        values = pc.binary_join(values.cast(pa.list_(pa.string())), _LIST_SEPARATOR)
    encoded = values.cast("large_string").fill_null("").dictionary_encode().combine_chunks()
    codes, distinct = encoded.indices.to_numpy(), encoded.dictionary
    files.write(cells=codes)
    if column.kind == ColumnKind.TEXT:
        embed = encoder()
        vectors = np.lib.format.open_memmap(files.path("vectors"), "w+", np.float16, (len(distinct), embed.width))
        for start in range(0, len(distinct), _TEXT_CHUNK):
            vectors[start : start + _TEXT_CHUNK] = embed(distinct[start : start + _TEXT_CHUNK].to_pylist())
        return replace(column, text_width=embed.width)
    if column.separator:
        lists = pc.split_pattern(distinct, column.separator)
        owners, items = pc.list_parent_indices(lists).to_numpy(), pc.utf8_trim_whitespace(lists.flatten())
    else:
        owners, items = np.arange(len(distinct)), distinct
    listed = pd.DataFrame({"owner": owners, "item": items.to_pandas()}).drop_duplicates()
    listed = listed[listed["item"] != ""]
    listed.to_parquet(files.path("items"), index=False)
    rows_with_item = listed.assign(rows=np.bincount(codes)[listed["owner"]]).groupby("item")["rows"].sum()
    return replace(column, categories=tuple(rows_with_item.nlargest(_MAX_CATEGORIES).index))


def _times(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_text(values.type):
        values = pa.chunked_array([pd.to_datetime(values.to_pandas(), format="ISO8601", errors="coerce", utc=True)])
    return values.cast("timestamp[s]", safe=False)


def _rarest_item(cells: pd.Series, separator: str) -> int:
    return cells.dropna().str.split(separator, regex=False).explode().str.strip().value_counts().min()
