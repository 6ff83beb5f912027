"""Passing plain numbers between Arrow and NumPy.

Arrow's own conversions import pandas, which takes longer than a whole run of a constant. These do not.
"""

import numpy as np
import pyarrow as pa


def to_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A read-only array of a numeric or time column without nulls. Times come as their int64 count."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return np.from_dlpack(array.view(pa.int64()) if pa.types.is_timestamp(array.type) else array)


def from_numpy(values: np.ndarray) -> pa.Array:
    values = np.ascontiguousarray(values)
    buffer = pa.py_buffer(values.view(np.uint8))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])
