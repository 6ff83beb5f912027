"""Turning a column's values into the arrays that the row encoder reads, and writing those to the prepared folder."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from relbox_graph.array_files import ArrayFiles
from relbox_graph.columns import LIST_SEPARATOR, ColumnKind, InputColumn, as_numbers, as_times
from relbox_graph.text import TextEncoder
from relbox_sdk.types import is_list

_MAX_CATEGORIES = 10_000
_TEXT_CHUNK = 16_384


def encode(values: pa.ChunkedArray, column: InputColumn) -> tuple[np.ndarray, pa.Array]:
    """A cell for each row, and the distinct strings. A cell is a number, a time in seconds, or a string's code."""
    strings = pa.array([], pa.large_string())
    if column.kind == ColumnKind.NUMBER:
        return as_numbers(values, "float64" if column.far_from_zero else "float32"), strings
    if column.kind == ColumnKind.TIME:
        return as_times(values).to_numpy().view(np.int64), strings
    # Large types have 64-bit offsets, which a column of over 2 GB needs.
    if is_list(values.type):
        values = pc.binary_join(values.cast(pa.large_list(strings.type)), pa.scalar(LIST_SEPARATOR, strings.type))
    encoded = values.cast(strings.type).fill_null("").dictionary_encode().combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def embed(strings: pa.Array, encoder: TextEncoder, out: np.ndarray) -> None:
    for start in range(0, len(strings), _TEXT_CHUNK):
        out[start : start + _TEXT_CHUNK] = encoder(strings[start : start + _TEXT_CHUNK].to_pylist())


def category_items(strings: pa.Array, separator: str) -> pd.DataFrame:
    """Each category that a string holds, as `item`, with the string's code as `owner`, in order of owner."""
    if separator:
        lists = pc.split_pattern(strings, separator)
        owners, items = pc.list_parent_indices(lists).to_numpy(), pc.utf8_trim_whitespace(lists.flatten())
    else:
        owners, items = np.arange(len(strings)), strings
    listed = pd.DataFrame({"owner": owners, "item": items.to_pandas()}).drop_duplicates()
    return listed[listed["item"] != ""]


def write_column(
    values: pa.ChunkedArray, column: InputColumn, files: ArrayFiles, encoder: Callable[[], TextEncoder]
) -> InputColumn:
    """Write the column's cells, and return the column with its statistics."""
    cells, strings = encode(values, column)
    files.write(cells=cells)
    if column.kind == ColumnKind.NUMBER:
        known = cells[~np.isnan(cells)]
        if not len(known):
            return column
        return replace(column, origin=float(known.mean(dtype=float)), scale=float(known.std(dtype=float)) or 1.0)
    if column.kind == ColumnKind.TIME:
        return replace(column, origin=pc.year(pc.min(pa.array(cells.view("datetime64[s]")))).as_py() or 0)
    if column.kind == ColumnKind.TEXT:
        width = encoder().width
        vectors = np.lib.format.open_memmap(files.path("vectors"), "w+", np.float16, (len(strings), width))
        embed(strings, encoder(), vectors)
        return replace(column, text_width=width)
    items = category_items(strings, column.separator)
    items.to_parquet(files.path("items"), index=False)
    rows_with_item = items.assign(rows=np.bincount(cells)[items["owner"]]).groupby("item")["rows"].sum()
    return replace(column, categories=tuple(rows_with_item.nlargest(_MAX_CATEGORIES).index))
