"""The times of rows that state none: those of undated children, and of `distinct` tables."""

import dataclasses
from collections.abc import Mapping

from relbox.sources.user.built import PRIVATE
from relbox.sources.user.read.columns import ROW, TypedTable
from relbox.sources.user.read.keys import key_match
from relbox.sources.user.spec.database import CompositeKey, DatabaseFile
from relbox.sources.user.spec.names import unused_name
from relbox.sources.user.sql.engine import SqlEngine, name

# Methods receive times in nanoseconds, which span little more than this.
REPRESENTABLE = "BETWEEN TIMESTAMP '1678-01-01' AND TIMESTAMP '2262-01-01'"
_ALWAYS, _NEVER = "TIMESTAMP '-infinity'", "TIMESTAMP 'infinity'"
_TIME = name(PRIVATE + "time")


def distinct_table(
    engine: SqlEngine, database: DatabaseFile, table: str, typed: Mapping[str, TypedTable]
) -> TypedTable:
    """The values of another table's column. Their order is that of their text, which no later row can change."""
    (other, column), (key,) = database.origin(table), database.tables[table].key
    view, text = name(f"{PRIVATE}typed:{table}"), f"CAST({name(key)} AS VARCHAR)"
    engine.run(
        f"""CREATE OR REPLACE TABLE {view} AS SELECT *, row_number() OVER (ORDER BY length({text}), {text}) AS {ROW}
        FROM (SELECT DISTINCT t.{name(column)} AS {name(key)} FROM {typed[other].view} t
            WHERE t.{name(column)} IS NOT NULL)"""
    )
    return TypedTable(view=view, types={key: typed[other].types[column]}, where=typed[other].where)


def with_row_times(engine: SqlEngine, database: DatabaseFile, typed: Mapping[str, TypedTable]) -> dict[str, TypedTable]:
    """The tables, of which each that takes its time from others now has a time column."""
    times = _RowTimes(engine, database, typed)
    times.settle()
    return {table: times.dated(table) if table in times.sources else rows for table, rows in typed.items()}


class _RowTimes:
    def __init__(self, engine: SqlEngine, database: DatabaseFile, typed: Mapping[str, TypedTable]) -> None:
        self._engine, self._database, self._typed = engine, database, typed
        self._stated = [table for table, rows in typed.items() if rows.time_col]
        self.sources: dict[str, list[str]] = {}
        """From each table that takes its time from others to those tables."""
        wanted = {table: self._wanted(table) for table in typed if table not in self._stated}
        for _ in wanted:
            for table, others in wanted.items():
                if dated := [other for other in others if other in self._stated or other in self.sources]:
                    self.sources[table] = dated

    def _wanted(self, table: str) -> list[str]:
        spec = self._database.tables[table]
        if spec.timeless:
            return []
        if spec.distinct:
            return [self._database.origin(table)[0]]
        return list(dict.fromkeys(link.table for link in self._links(table)))

    def _links(self, table: str) -> list[CompositeKey]:
        """A key that methods get later or never says nothing of when its row became known."""
        rows = self._typed[table]
        late = {*rows.known_at, *rows.label_only}
        return [link for link in self._database.tables[table].links.values() if late.isdisjoint(link.columns)]

    def settle(self) -> None:
        """Times only ever move later, so repeating until none moves also ends where links run in a circle."""
        for table in self.sources:
            self._store(table, f"SELECT {ROW}, {_ALWAYS} AS time, false AS orphan FROM {self._typed[table].view}")
        pending, checksums = list(self.sources), dict[str, int]()
        while pending:
            table = pending.pop(0)
            self._store(table, self._earliest(table) if self._database.tables[table].distinct else self._latest(table))
            checksum = self._engine.value(f"SELECT sum(hash({ROW}, time)) FROM {_times(table)}")
            if checksum != checksums.get(table):
                checksums[table] = checksum
                pending += [other for other, read in self.sources.items() if table in read and other not in pending]

    def _store(self, table: str, select: str) -> None:
        self._engine.run(f"CREATE OR REPLACE TABLE {_times(table)} AS {select}")

    def _timed_rows(self, table: str) -> str:
        """The table with each row's time so far. A row that is left out for lack of a time is never known."""
        rows = self._typed[table]
        if not rows.time_col:
            return f"(SELECT t.*, s.time AS {_TIME} FROM {rows.view} t JOIN {_times(table)} s USING ({ROW}))"
        time = f"CAST(t.{name(rows.time_col)} AS TIMESTAMP)"
        return f"(SELECT *, CASE WHEN {time} {REPRESENTABLE} THEN {time} ELSE {_NEVER} END {_TIME} FROM {rows.view} t)"

    def _latest(self, table: str) -> str:
        """An orphan has a key to a dated table, but no parent in any."""
        rows, joins, times, keys = self._typed[table], "", [], []
        for index, link in enumerate(link for link in self._links(table) if link.table in self.sources[table]):
            parent = self._typed[link.table]
            matches = (
                key_match(f"t.{name(column)}", rows.types[column], f"p{index}.{name(key)}", parent.types[key])
                for column, key in zip(link.columns, self._database.tables[link.table].key, strict=True)
            )
            joins += f" LEFT JOIN {self._timed_rows(link.table)} p{index} ON {' AND '.join(matches)}"
            times.append(f"p{index}.{_TIME}")
            keys += [f"t.{name(column)} IS NOT NULL" for column in link.columns]
        latest = f"greatest({', '.join(times)})"
        return (
            f"SELECT t.{ROW}, coalesce({latest}, {_ALWAYS}) AS time, "
            f"{latest} IS NULL AND ({' OR '.join(keys)}) AS orphan FROM {rows.view} t {joins}"
        )

    def _earliest(self, table: str) -> str:
        (other, column), (key,) = self._database.origin(table), self._database.tables[table].key
        return (
            f"SELECT t.{ROW}, min(p.{_TIME}) AS time, false AS orphan FROM {self._typed[table].view} t "
            f"JOIN {self._timed_rows(other)} p ON t.{name(key)} = p.{name(column)} GROUP BY t.{ROW}"
        )

    def dated(self, table: str) -> TypedTable:
        """A row that points to nothing is known from the start of the data, and an orphan has no time."""
        spec, rows, tables = self._database.tables[table], self._typed[table], self._database.tables
        column = spec.time_column or unused_name("first_seen" if spec.distinct else "known_from", rows.types)
        starts = " UNION ALL ".join(f"SELECT min({_TIME}) AS time FROM {self._timed_rows(t)}" for t in self._stated)
        # Other tables would lose their links to an orphan that is left out. If all rows are orphans, the link is
        # refused later, with examples.
        is_parent = any(link.table == table for other in tables.values() for link in other.links.values())
        keep_orphans = is_parent or not self._engine.value(f"SELECT bool_or(isfinite(time)) FROM {_times(table)}")
        self._store(
            table,
            f"""SELECT {ROW}, CASE WHEN time > {_ALWAYS} THEN time WHEN {keep_orphans} OR NOT orphan
                THEN (SELECT min(time) FROM ({starts})) END AS time, orphan FROM {_times(table)}""",
        )
        view = f"(SELECT t.*, s.time AS {name(column)} FROM {rows.view} t JOIN {_times(table)} s USING ({ROW}))"
        if spec.distinct:
            return dataclasses.replace(rows, view=view, time_col=column, types=rows.types | {column: "TIMESTAMP"})
        finding = (
            f"{table} has no `time_col`, so each row is known from the time of the latest row that it points to in "
            f"{', '.join(self.sources[table])}. If all of it was known from the start, set `time_col: none`."
        )
        return dataclasses.replace(rows, view=view, time_col=column, findings=[*rows.findings, finding])


def _times(table: str) -> str:
    return name(f"{PRIVATE}times:{table}")
