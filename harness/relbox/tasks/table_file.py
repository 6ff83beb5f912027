"""A Parquet file as methods receive it: written in groups whose sizes depend on its content alone, and hashed."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core import files
from relbox.core.fingerprint import Fingerprint
from relbox_sdk.types import is_text

GROUP_ROWS = 1 << 17
GROUP_BYTES = 16 << 20
_FIRST_GROUP_ROWS = 1 << 13
TIME = pa.timestamp("ns")


class TableFile(msgspec.Struct, kw_only=True, frozen=True):
    path: str
    digest: str
    """Of the bytes."""
    fingerprint: str
    """Of the content and the keys."""
    rows: int
    pkey_col: str | None = None
    time_col: str | None = None
    fkeys: dict[str, str] = {}

    def inside(self, folder: Path) -> "TableFile":
        """A writer gives only the file's name, because its folder may yet be moved."""
        return msgspec.structs.replace(self, path=str(folder / self.path))


def batch_rows(row_bytes: int, most: int | None = None) -> int:
    """A power of two, small enough for memory however wide the rows are."""
    fitting = max(GROUP_BYTES // max(row_bytes, 1), 1)
    return 1 << (min(most or fitting, fitting, GROUP_ROWS).bit_length() - 1)


def parquet_bytes(rows: pa.Table) -> bytes:
    """A whole file in memory. Its bytes depend on the rows' content alone."""
    sink = pa.BufferOutputStream()
    with _parquet_writer(sink, rows.schema) as writer:
        writer.write_table(rows.combine_chunks(), GROUP_ROWS)
    return sink.getvalue().to_pybytes()


def _parquet_writer(target: Path | pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    texts = [field.name for field in schema if is_text(field.type)]
    # Packed differences are half the size of compressed integers, and take half the time to write, a sixth to read.
    whole = [field.name for field in schema if field.type in (pa.int64(), TIME)]
    return pq.ParquetWriter(
        target,
        schema,
        use_dictionary=texts,
        compression=dict.fromkeys(texts, "zstd"),
        column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
        write_statistics=False,
    )


class TableWriter:
    """Regroups the rows that it is given, since the sizes of filtered batches would tell where later rows stood."""

    def __init__(self, schema: pa.Schema, target: Path) -> None:
        self._target = target
        self._fingerprint = Fingerprint(schema.names)
        self._held = pa.Table.from_batches([], schema)
        self._written = 0
        self._writer = _parquet_writer(target, schema)

    @property
    def rows(self) -> int:
        return self._written + self._held.num_rows

    def add(self, rows: pa.Table) -> None:
        if rows.num_rows:
            self._held = pa.concat_tables([self._held, rows]) if self._held.num_rows else rows
        while self._held.num_rows >= (size := self._next_group_rows()):
            self._write(size)

    def finish(self, *, pkey_col: str | None = None, time_col: str | None, fkeys: Mapping[str, str]) -> TableFile:
        if self._held.num_rows:
            self._write(self._held.num_rows)
        self.close()
        return TableFile(
            path=self._target.name,
            digest=files.file_digest(self._target),
            fingerprint=files.value_digest([self._fingerprint.hexdigest(), pkey_col, time_col, list(fkeys.items())]),
            rows=self._written,
            pkey_col=pkey_col,
            time_col=time_col,
            fkeys=dict(fkeys),
        )

    def close(self) -> None:
        self._writer.close()

    def _next_group_rows(self) -> int:
        """Going by the rows so far. Doubling from a small first group keeps to the borders of the source's batches."""
        row_bytes = self._fingerprint.content_bytes // max(self._written, 1)
        return batch_rows(row_bytes, max(self._written, _FIRST_GROUP_ROWS))

    def _write(self, size: int) -> None:
        group, self._held = self._held.slice(0, size).combine_chunks(), self._held.slice(size)
        self._fingerprint.update(group)
        self._writer.write_table(group)
        self._written += size
