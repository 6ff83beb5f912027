"""How a built table's columns are stored: in the types that methods get, with the user's own values beside them."""

from pathlib import Path

from relbox.sources.user.built import PRIVATE
from relbox.sources.user.sql.engine import INTEGER_TYPES, SqlEngine, is_number, is_time, literal

_PARQUET_OPTIONS = "FORMAT parquet, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 1000, WRITE_BLOOM_FILTER false"


def for_methods(value: str, kind: str, inferred: bool) -> str:
    # Whether a text file's numbers are all whole depends on rows after the cut-off, so methods are not told.
    if (kind in INTEGER_TYPES and inferred) or (is_number(kind) and kind.startswith("DECIMAL")):
        return f"CAST({value} AS DOUBLE)"
    if kind == "INTERVAL":
        return f"epoch({value})"
    return value if is_number(kind) or is_time(kind) or kind in ("BOOLEAN", "VARCHAR") else f"CAST({value} AS VARCHAR)"


def own_column(column: str) -> str:
    """The column with the user's own values, where methods get others."""
    return f"{PRIVATE}{column}:own"


def write_parquet(engine: SqlEngine, select: str, path: Path) -> None:
    engine.run(f"COPY ({select}) TO {literal(path)} ({_PARQUET_OPTIONS})")
