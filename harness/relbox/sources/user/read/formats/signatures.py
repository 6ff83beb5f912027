"""Telling a file's format."""

from pathlib import Path


def file_format(path: Path) -> str:
    """`parquet`, `sqlite`, `duckdb`, `workbook` or `text`, by the file's first bytes or its suffix."""
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PAR1") or path.suffix.lower() in (".parquet", ".pq"):
        return "parquet"
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return "workbook"
    if start.startswith(b"SQLite format 3"):
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" else "text"
