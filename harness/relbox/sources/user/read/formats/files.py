"""A table that is stored in one file or several. A format's reader is imported only when its rows are read."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.sources.user.read.formats.signatures import file_format
from relbox.sources.user.read.source import TableSource, column_names
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.database import TableSpec

_NOT_TABLES = {".xls", ".xlsx", ".xlsm", ".ods", ".json", ".jsonl", ".ndjson", ".feather", ".arrow", ".pkl", ".tar"}


class Files(TableSource):
    def __init__(self, table: str, spec: TableSpec, paths: Sequence[Path], where: str) -> None:
        super().__init__(str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else ""))
        self._table, self._spec, self._paths, self._where = spec.table or table, spec, paths, where
        if (size := sum(path.stat().st_size for path in paths)) > limits.MAX_TABLE_BYTES:
            raise RelboxError(
                f"{where}: its files hold {size:,} bytes; the limit is {limits.MAX_TABLE_BYTES:,}. Use fewer."
            )

    def version(self) -> object:
        # SQLite and DuckDB keep their latest rows in a log beside the file.
        parts = (part for path in self._paths for part in (path, Path(f"{path}-wal"), Path(f"{path}.wal")))
        return [files.file_stamp(part) for part in parts if part.is_file() and part.stat().st_size]

    def parquet_files(self) -> Sequence[Path]:
        if any(file_format(path) != "parquet" for path in self._paths):
            return ()
        headers = [column_names(path, _parquet_schema(path).names) for path in self._paths]
        for path, header in zip(self._paths, headers, strict=True):
            self._check_columns(path, header, headers[0])
        return self._paths

    def batches(self) -> Iterator[pa.Table]:
        first: list[str] = []
        for path in self._paths:
            for batch in self._file_batches(path):
                first = first or batch.column_names
                self._check_columns(path, batch.column_names, first)
                yield batch

    def _file_batches(self, path: Path) -> Iterator[pa.Table]:
        from relbox.sources.user.read.formats import embedded, text

        kind = file_format(path)
        if (kind in ("text", "sqlite")) != (file_format(self._paths[0]) in ("text", "sqlite")):
            raise RelboxError(f"{self._where}.path: {self._paths[0]} and {path} differ in format. Use one for a table.")
        if kind == "parquet":
            return iter([pq.read_table(path, partitioning=None)])
        if kind == "sqlite":
            return embedded.sqlite_batches(path, self._table, self)
        if kind == "duckdb":
            return embedded.duckdb_batches(path, self._table)
        if _NOT_TABLES.intersection(map(str.lower, path.suffixes[-2:])):
            raise RelboxError(f"{path}: expected CSV, TSV, Parquet, DuckDB or SQLite. Export the table as one of them.")
        return text.text_batches(path, self._spec, self)

    def _check_columns(self, path: Path, columns: Sequence[str], first: Sequence[str]) -> None:
        if differing := set(map(str.lower, columns)) ^ set(map(str.lower, first)):
            raise RelboxError(
                f"{self._where}.path: only one of {self._paths[0]} and {path} has the column {min(differing)!r}. "
                "The files of one table need the same columns."
            )


def _parquet_schema(path: Path) -> pa.Schema:
    from relbox.sources.user.sql.engine import as_refusal

    with as_refusal(str(path), "Expected a Parquet file; export it again."):
        return pq.read_schema(path)
