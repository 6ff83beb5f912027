"""`TableSource`: where one table's rows come from. Asking for its version needs neither DuckDB nor pandas."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType

import pyarrow as pa

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.names import unused_name


class TableSource(ABC):
    """A new kind of source defines `version` and `batches`, and is chosen in `open_sources`."""

    def __init__(self, name: str) -> None:
        self.name = name
        """What messages call the source."""
        self.untyped: set[str] = set()
        """The text columns whose types are to be found from their values. Reading fills this and the next two."""
        self.separator: str | None = None
        self.findings: list[str] = []

    @abstractmethod
    def version(self) -> object:
        """A JSON value that changes whenever the rows do. It is cheap, and goes into the cache's key."""

    @abstractmethod
    def batches(self) -> Iterator[pa.Table]:
        """The rows in a repeatable order, some at a time. A table without rows gives one empty batch."""

    def parquet_files(self) -> Sequence[Path]:
        """Parquet files that hold exactly these rows, if there are any. They are then read in place."""
        return ()


def import_extra(module: str, extra: str, need: str) -> ModuleType:
    """A library that is installed only on request."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise RelboxError(f"{need}, which needs an extra. Install it: pip install 'relbox[{extra}]'") from None


def column_names(where: object, header: Iterable[str]) -> list[str]:
    """The header with a name for each unnamed column. Refuses names that SQL could not tell apart."""
    columns = list(header)
    if len(columns) > limits.MAX_COLUMNS:
        raise RelboxError(
            f"{where}: it has {len(columns):,} columns; the limit is {limits.MAX_COLUMNS:,}. Export fewer."
        )
    seen = set()
    for index, column in enumerate(columns):
        if not column:
            column = columns[index] = unused_name(f"Unnamed: {index}", columns)
        if column.lower() in seen or column.startswith(PRIVATE):
            raise RelboxError(
                f"{where}: the column name {column!r} is taken. The header needs names that differ in more than case "
                f"and do not start with {PRIVATE!r}; rename the column."
            )
        seen.add(column.lower())
    return columns
