"""Telling a file's format."""

from pathlib import Path


def file_format(path: Path) -> str:
    """`parquet`, `sqlite`, `duckdb` or `text`, by the file's first bytes."""
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PAR1") or path.suffix.lower() in (".parquet", ".pq"):
        return "parquet"
    if start.startswith(b"SQLite format 3"):
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" else "text"
