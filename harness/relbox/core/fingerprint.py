"""Fingerprints of a table's content: the same for any Parquet writer, batch size or width of string offsets."""

import hashlib
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relbox.core import files
from relbox_sdk.arrays import to_numpy


class Fingerprint:
    """Takes a table's rows batch by batch. Records store the result, so the recipe must never change."""

    def __init__(self, columns: list[str]) -> None:
        self._columns = columns
        self._streams: dict[str, hashlib._Hash] = defaultdict(hashlib.sha256)
        self._seen: dict[str, int] = defaultdict(int)
        self.content_bytes = 0
        """How much has been hashed. Unlike Arrow's `nbytes`, it depends on the content alone."""

    def update(self, rows: pa.Table) -> None:
        for position, column in enumerate(rows.columns):
            for chunk in column.chunks:
                self._add(str(position), chunk)

    def hexdigest(self) -> str:
        streams = {name: stream.hexdigest() for name, stream in self._streams.items()}
        return files.value_digest([self._columns, streams, dict(self._seen)])

    def _hash(self, stream: str, content: Any) -> None:
        view = memoryview(content)
        self._streams[stream].update(view)
        self.content_bytes += view.nbytes

    def _add(self, name: str, array: pa.Array) -> None:
        if not len(array):
            return
        start = self._seen[name]
        self._seen[name] += len(array)
        if array.null_count:
            self._hash(f"{name} nulls", to_numpy(pc.indices_nonzero(array.is_null())) + np.uint64(start))
            array = array.drop_null()
        if not len(array):
            return
        kind = array.type
        if pa.types.is_boolean(kind):
            self._hash(f"{name} bool", to_numpy(array.cast(pa.uint8())))
        elif pa.types.is_primitive(kind):
            width = kind.bit_width // 8
            self._hash(f"{name} {kind}", array.buffers()[1].slice(array.offset * width, len(array) * width))
        elif pa.types.is_struct(kind):
            for field, child in zip(kind, array.flatten(), strict=True):
                self._add(f"{name}.{field.name}", child)
        elif pa.types.is_map(kind):
            self._add(name, array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
        elif pa.types.is_nested(kind):
            self._add(f"{name} lengths", pc.list_value_length(array).cast(pa.int64()))
            self._add(f"{name}[]", array.flatten())
        else:
            text = array.cast(pa.large_binary())
            offsets = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, text.offset * 8)
            self._hash(f"{name} lengths", np.diff(offsets))
            self._hash(f"{name} bytes", text.buffers()[2].slice(offsets[0], offsets[-1] - offsets[0]))


def table_fingerprint(rows: pa.Table) -> str:
    fingerprint = Fingerprint(rows.column_names)
    fingerprint.update(rows)
    return fingerprint.hexdigest()
