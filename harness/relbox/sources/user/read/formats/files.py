"""A table that is stored in one file or several. A format's reader is imported only when its rows are read."""

import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.sources.user.read.formats.signatures import file_format
from relbox.sources.user.read.source import TableSource
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.database import TableSpec

_NOT_TABLES = {".json", ".jsonl", ".ndjson", ".feather", ".arrow", ".pkl", ".tar"}
_EMPTY_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


class Files(TableSource):
    """A folder named like `shop=a`, between `root` and a file, gives that file's rows a column."""

    def __init__(self, table: str, spec: TableSpec, paths: Sequence[Path], root: Path, where: str) -> None:
        super().__init__(str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else ""))
        self._table, self._spec, self._paths, self._root, self._where = table, spec, paths, root, where
        if (size := sum(path.stat().st_size for path in paths)) > limits.MAX_TABLE_BYTES:
            raise RelboxError(
                f"{where}: its files hold {size:,} bytes; the limit is {limits.MAX_TABLE_BYTES:,}. Use fewer."
            )

    def version(self) -> object:
        # SQLite and DuckDB keep their latest rows in a log beside the file.
        parts = (part for path in self._paths for part in (path, Path(f"{path}-wal"), Path(f"{path}.wal")))
        stamps = [files.file_stamp(part) for part in parts if part.is_file() and part.stat().st_size]
        return [stamps, [self._partition(path) for path in self._paths]]

    def parquet_files(self) -> Sequence[Path]:
        from relbox.sources.user.read.formats.parquet import plain_columns

        first = None
        for path in self._paths:
            if self._partition(path) or file_format(path) != "parquet" or not (columns := plain_columns(path)):
                return ()
            self._check_columns(path, columns, first := first or columns)
        return self._paths

    def batches(self) -> Iterator[pa.Table]:
        first = None
        for path in self._paths:
            partition = self._partition(path)
            for batch in self._file_batches(path):
                stored = set(map(str.lower, batch.column_names))
                for column, value in partition.items():
                    if column.lower() not in stored:
                        batch = batch.append_column(column, pa.repeat(pa.scalar(value, pa.string()), len(batch)))
                        self.untyped.add(column)
                self._check_columns(path, batch.column_names, first := first or batch.column_names)
                yield batch

    def _partition(self, path: Path) -> dict[str, str | None]:
        named = (map(urllib.parse.unquote, folder.partition("=")) for folder in path.parts[len(self._root.parts) : -1])
        return {key: None if value in _EMPTY_PARTITIONS else value for key, equals, value in named if key and equals}

    def _file_batches(self, path: Path) -> Iterator[pa.Table]:
        from relbox.sources.user.read.formats import embedded, excel, parquet, text

        kind, table = file_format(path), self._spec.table or self._table
        if (kind in ("parquet", "duckdb")) != (file_format(self._paths[0]) in ("parquet", "duckdb")):
            raise RelboxError(f"{self._where}.path: {self._paths[0]} and {path} differ in format. Use one for a table.")
        if kind == "parquet":
            return parquet.parquet_batches(path)
        if kind == "sqlite":
            return embedded.sqlite_batches(path, table, self)
        if kind == "duckdb":
            return embedded.duckdb_batches(path, table)
        if kind == "workbook":
            return excel.sheet_batches(path, table, self._spec, self)
        if _NOT_TABLES.intersection(map(str.lower, path.suffixes[-2:])):
            raise RelboxError(f"{path}: expected delimited text, Parquet, Excel, DuckDB or SQLite. Export it as one.")
        return text.text_batches(path, self._spec, self)

    def _check_columns(self, path: Path, columns: Sequence[str], first: Sequence[str]) -> None:
        if differing := set(map(str.lower, columns)) ^ set(map(str.lower, first)):
            raise RelboxError(
                f"{self._where}.path: only one of {self._paths[0]} and {path} has the column {min(differing)!r}. "
                "The files of one table need the same columns."
            )
