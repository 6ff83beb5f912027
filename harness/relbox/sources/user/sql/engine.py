"""DuckDB with bounded memory, and the quoting that keeps users' names and values out of the SQL's structure."""

import concurrent.futures
import contextlib
import datetime
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from relbox.core.errors import RelboxError
from relbox.sources.user.spec.limits import MEMORY_LIMIT

T = TypeVar("T")
_POLL_SECONDS = 0.1
INTEGER_TYPES = {sign + kind for sign in ("", "U") for kind in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")}
FLOAT_TYPES = {"FLOAT", "DOUBLE"}


class SqlEngine:
    def __init__(self, scratch: Path, time_limit: float | None = None) -> None:
        self.scratch = scratch
        self._deadline = None if time_limit is None else time.monotonic() + time_limit
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        self.connection = duckdb.connect(
            config={
                "memory_limit": MEMORY_LIMIT,
                "temp_directory": str(scratch / "spill"),
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        # Each thread needs its own share of the memory limit.
        self.threads = min(4, self.value("SELECT current_setting('threads')"))
        self.run(f"SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET threads = {self.threads}")

    def run(self, sql: str) -> None:
        self._wait_for(lambda: self.connection.execute(sql))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._wait_for(lambda: self.connection.execute(sql).fetchall())

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]

    def value(self, sql: str) -> Any:
        return self.row(sql)[0]

    def arrow(self, sql: str) -> pa.Table:
        return self._wait_for(lambda: self.connection.sql(sql).to_arrow_table())

    def types(self, relation: str) -> dict[str, str]:
        bound = self.connection.sql(f"SELECT * FROM {relation}")
        return dict(zip(bound.columns, map(str, bound.types), strict=True))

    def close(self) -> None:
        self._thread.shutdown()
        self.connection.close()

    def _wait_for(self, work: Callable[[], T]) -> T:
        """DuckDB works in another thread, because some queries never let Python see Ctrl-C or look at the clock."""
        future = self._thread.submit(work)
        try:
            while concurrent.futures.wait([future], _POLL_SECONDS).not_done:
                if self._deadline is not None and time.monotonic() > self._deadline:
                    raise TimeoutError
            return future.result()
        finally:
            while not future.done():
                self.connection.interrupt()
                concurrent.futures.wait([future], _POLL_SECONDS)


@contextlib.contextmanager
def open_engine(folder: Path, time_limit: float | None = None) -> Iterator[SqlEngine]:
    """An engine that spills inside `folder`, and leaves nothing there. After `time_limit` it raises TimeoutError."""
    with (
        tempfile.TemporaryDirectory(dir=folder) as scratch,
        contextlib.closing(SqlEngine(Path(scratch), time_limit)) as engine,
    ):
        yield engine


@contextlib.contextmanager
def as_refusal(where: str, remedy: str) -> Iterator[None]:
    """Turn DuckDB's and Arrow's errors into a refusal."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise RelboxError(
            f"{where}: this does not fit in the memory that relbox takes, and the free disk. "
            "Keep fewer `columns`, simplify the query, or free space in the cache's file system."
        ) from None
    except (duckdb.Error, pa.ArrowException, UnicodeError) as error:
        cause = " ".join(str(error).split("\n\nLINE ")[0].split())[:500].rstrip(".")
        raise RelboxError(f"{where}: {cause}. {remedy}") from None


def name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def literal(value: str | Path | datetime.datetime) -> str:
    if isinstance(value, datetime.datetime):
        return f"TIMESTAMP '{value.isoformat(' ')}'"
    return "'" + str(value).replace("'", "''") + "'"


def exact_path(path: Path) -> str:
    """DuckDB reads every path as a pattern."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path.absolute()))


def parquet(path: Path) -> str:
    return f"read_parquet({literal(exact_path(path))}, hive_partitioning = false)"


def is_number(kind: str) -> bool:
    return kind in INTEGER_TYPES | FLOAT_TYPES or (kind.startswith("DECIMAL") and kind.endswith(")"))


def is_time(kind: str) -> bool:
    return kind == "DATE" or (kind.startswith("TIMESTAMP") and not kind.endswith("]"))
