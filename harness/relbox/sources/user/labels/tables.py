"""The built database inside the SQL engine: its files, and the views through which the label query sees it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from relbox.sources.user.built import PRIVATE, BuiltDatabase
from relbox.sources.user.labels.schedule import Time
from relbox.sources.user.spec.database import DatabaseFile, TableSpec
from relbox.sources.user.sql.engine import SqlEngine, exact_path, literal, name, parquet

COLUMNS_AT_ONCE = 250
Edit = Callable[[str, str, str], str]
"""Alters a view for a guard. It gets a table, a column and SQL for its value in the row `t`, and returns new SQL."""


class Tables:
    """Once this exists, the engine can read no other file."""

    ROW = name(PRIVATE + "position")

    def __init__(self, engine: SqlEngine, described: DatabaseFile, database: BuiltDatabase) -> None:
        self.engine, self.database, self.built = engine, database, database.tables
        self._described = described
        self._counts: dict[tuple[str, Time], int] = {}
        self._types: dict[str, dict[str, str]] = {}
        paths = [spelling for path in map(database.path, self.built) for spelling in (path, exact_path(path))]
        engine.run(
            f"SET allowed_paths = [{', '.join(map(literal, paths))}]; SET enable_external_access = false; "
            "SET parquet_metadata_cache = true"
        )

    def spec(self, table: str) -> TableSpec:
        return self._described.tables[self.built[table].part_of or table]

    def stored(self, table: str) -> str:
        return parquet(self.database.path(table))

    def numbered(self, table: str) -> str:
        """The stored table with each row's position in the file, as the column `ROW`."""
        pkey = self.built[table].pkey_col
        return (
            f"(SELECT *, {name(pkey) if pkey else 'row_number() OVER () - 1'} AS {self.ROW} FROM {self.stored(table)})"
        )

    def types(self, table: str) -> dict[str, str]:
        """Of the file's columns."""
        if table not in self._types:
            self._types[table] = self.engine.types(self.stored(table))
        return self._types[table]

    def aggregates(self, wanted: Sequence[str], source: str) -> list[Any]:
        """One value for each SQL aggregate. They run in batches, so that a wide table needs no more memory."""
        batches = (wanted[start : start + COLUMNS_AT_ONCE] for start in range(0, len(wanted), COLUMNS_AT_ONCE))
        return [value for batch in batches for value in self.engine.row(f"SELECT {', '.join(batch)} FROM {source}")]

    def doubted(self, table: str) -> list[str]:
        """The columns that methods get and that the user has not vouched for."""
        vouched = set(self.spec(table).known_in_advance)
        return [column for column in self.built[table].features if column not in vouched]

    def children(self, parent: str) -> Iterator[tuple[str, str]]:
        """Each table that points to `parent`, with the column that does."""
        for table, built in self.built.items():
            yield from ((table, column) for column, link in built.links.items() if link.parent == parent)

    def ancestors(self, table: str) -> set[str]:
        """The table, and all that it points to through any number of links."""
        found = [table]
        for child in found:
            found += {link.parent for link in self.built[child].links.values()}.difference(found)
        return set(found)

    def count(self, table: str, cutoff: Time) -> int:
        """How many of a table's rows exist as of `cutoff`."""
        return self.counts(table, [cutoff])[0]

    def counts(self, table: str, cutoffs: Sequence[Time]) -> list[int]:
        built = self.built[table]
        if not built.time_col:
            return [built.rows] * len(cutoffs)
        if missing := sorted({cutoff for cutoff in cutoffs if (table, cutoff) not in self._counts}):
            added = np.zeros(len(missing) + 1, np.int64)
            with pq.ParquetFile(self.database.path(table)) as file:
                for batch in file.iter_batches(1 << 20, columns=[built.time_col]):
                    first_cutoff = np.array(missing, "datetime64[us]").searchsorted(batch.column(0).to_numpy(False))
                    added += np.bincount(first_cutoff, minlength=len(added))
            self._counts |= {(table, cutoff): int(rows) for cutoff, rows in zip(missing, added.cumsum(), strict=False)}
        return [self._counts[table, cutoff] for cutoff in cutoffs]

    def view(self, table: str, cutoff: Time, rows_until: Time, edit: Edit | None) -> str:
        """SQL that defines the table with the user's own values, its keys as of `cutoff`, and no later row.

        If `rows_until` is earlier than `cutoff`, the rows end there, and values that became known later are null.
        """
        built, columns = self.built[table], []
        for column, stored in built.own.items():
            value = f"t.{name(stored)}"
            if column in built.links and column not in self.spec(table).key:
                parent = built.links[column].parent
                if (visible := self.count(parent, cutoff)) < self.built[parent].rows:
                    value = f"CASE WHEN t.{name(column)} < {visible} THEN {value} END"
            elif column in built.known_at and rows_until < cutoff:
                late = f"t.{name(built.known_at[column])} > {literal(rows_until)}"
                value = f"CASE WHEN {late} THEN NULL ELSE {value} END"
            columns.append(f"{edit(table, column, value) if edit else value} AS {name(column)}")
        dated = f"WHERE t.{name(built.time_col)} <= {literal(rows_until)}" if built.time_col else ""
        select = f"SELECT {', '.join(columns)} FROM {self.stored(table)} t {dated}"
        return f"CREATE OR REPLACE VIEW {name(table)} AS {select}"
