"""Running the label query: on the user's own ids, on the declared tables as of a time, and with no other access."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE, BuiltDatabase
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import Time, Window, show
from relbox.sources.user.read.keys import key_match, show_key
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.names import ANCHOR_TABLE
from relbox.sources.user.spec.task import TaskFile
from relbox.sources.user.sql import rules
from relbox.sources.user.sql.engine import (
    SqlEngine,
    as_refusal,
    exact_path,
    is_number,
    is_time,
    literal,
    name,
    open_engine,
    parquet,
)
from relbox_sdk import TaskType

_QUERY, _PLACED = name(PRIVATE + "query"), name(PRIVATE + "placed")
_TRUE, _FALSE = "'1', 'true', 't', 'yes', 'y'", "'0', 'false', 'f', 'no', 'n'"


class LabelQuery:
    def __init__(self, engine: SqlEngine, task: TaskFile, database: BuiltDatabase, window: Window) -> None:
        self.engine, self.task, self.database, self.window = engine, task, database, window
        self.spec = task.spec
        self.sql = self.spec.query.replace("{timedelta}", str(window))
        self.rows_without_entity = 0
        """How many rows `labels` has dropped because their entity is null."""
        self._counts: dict[tuple[str, Time], int] = {}
        nodes = rules.parse(engine, self.sql, f"{task.path}: query")
        rules.check_tables(nodes, [*task.database.tables, ANCHOR_TABLE], f"{task.path}: query")
        self.used = [table for table in database.tables if table.lower() in rules.tables_used(nodes)]
        self.last = max(filter(None, (database.tables[table].last for table in self.used)), default=database.last)
        """The last time in the tables that the query reads."""
        self.threads = engine.threads if rules.ignores_row_order(nodes) else 1
        paths = [
            spelling
            for table in database.tables
            for spelling in (database.path(table), exact_path(database.path(table)))
        ]
        engine.run(
            f"SET allowed_paths = [{', '.join(map(literal, paths))}]; SET enable_external_access = false; "
            "SET parquet_metadata_cache = true"
        )

    def stored(self, table: str) -> str:
        return parquet(self.database.path(table))

    def count(self, table: str, cutoff: Time) -> int:
        """How many of a table's rows exist as of `cutoff`."""
        return self.counts(table, [cutoff])[0]

    def counts(self, table: str, cutoffs: Sequence[Time]) -> list[int]:
        built = self.database.tables[table]
        if not built.time_col:
            return [built.rows] * len(cutoffs)
        if missing := sorted({cutoff for cutoff in cutoffs if (table, cutoff) not in self._counts}):
            added = np.zeros(len(missing) + 1, np.int64)
            with pq.ParquetFile(self.database.path(table)) as file:
                for batch in file.iter_batches(1 << 20, columns=[built.time_col]):
                    first_cutoff = np.array(missing, "datetime64[us]").searchsorted(batch.column(0).to_numpy())
                    added += np.bincount(first_cutoff, minlength=len(added))
            self._counts |= {(table, cutoff): int(rows) for cutoff, rows in zip(missing, added.cumsum(), strict=False)}
        return [self._counts[table, cutoff] for cutoff in cutoffs]

    def labels(self, anchors: Sequence[Time], cutoff: Time) -> LabelRows:
        """The checked labels, from the database as of `cutoff`."""
        self._run(anchors, cutoff, cutoff)
        self._check(anchors)
        return self._fetch()

    def probe(self, anchor: Time, cutoff: Time, rows_until: Time, *, blank_dates: bool = False) -> LabelRows:
        """One anchor's unchecked labels, with keys as of `cutoff` but no row later than `rows_until`.

        With `blank_dates`, later dates in the rows that remain are null.
        """
        self._run([anchor], cutoff, rows_until, blank_dates)
        return self._fetch()

    def own_id(self, position: int) -> str:
        table = self.database.tables[self.spec.entity_table]
        columns = ", ".join(name(table.own[column]) for column in self.task.database.tables[self.spec.entity_table].key)
        found = f"FROM {self.stored(self.spec.entity_table)} WHERE {name(str(table.pkey_col))} = {position}"
        return show_key(self.engine.row(f"SELECT {columns} {found}"))

    def _run(self, anchors: Sequence[Time], cutoff: Time, rows_until: Time, blank_dates: bool = False) -> None:
        """Fill the table of results, with each entity's position and each value that could not be understood."""
        engine, spec = self.engine, self.spec
        values = ", ".join(f"({literal(anchor)})" for anchor in anchors)
        views = "; ".join(self._view(table, cutoff, rows_until, blank_dates) for table in self.used)
        engine.run(f'CREATE OR REPLACE TABLE {ANCHOR_TABLE} AS FROM (VALUES {values}) anchors("timestamp"); {views}')
        engine.run(f"CREATE OR REPLACE VIEW {_QUERY} AS\n{self.sql}")
        types = self._columns(engine.types(_QUERY))
        entity, entities = self.database.tables[spec.entity_table], self.stored(spec.entity_table)
        stored = engine.types(entities)
        keys = [entity.own[column] for column in self.task.database.tables[spec.entity_table].key]
        matches = (
            key_match(f"r.{name(column)}", types[column], f"e.{name(key)}", stored[key])
            for column, key in zip(spec.entity_columns, keys, strict=True)
        )
        written = " || ', ' || ".join(f"CAST(r.{name(column)} AS VARCHAR)" for column in spec.entity_columns)
        position, label = f"e.{name(str(entity.pkey_col))}", f"r.{name(spec.target_col)}"
        target = self._target(label, types[spec.target_col])
        engine.run(
            f"""SET threads = {self.threads};
            CREATE OR REPLACE TABLE {_PLACED} AS
            SELECT CAST(r.{name(spec.time_col)} AS TIMESTAMP) AS time, {position} AS entity, {target} AS target,
                CASE WHEN {target} IS NULL THEN CAST({label} AS VARCHAR) END AS unreadable,
                CASE WHEN {position} IS NULL THEN {written} END AS stray
            FROM (FROM {_QUERY} LIMIT {limits.MAX_LABEL_ROWS + 1}) r
            LEFT JOIN {entities} e ON {" AND ".join(matches)};
            SET threads = {engine.threads}"""
        )

    def _view(self, table: str, cutoff: Time, rows_until: Time, blank_dates: bool) -> str:
        built, columns = self.database.tables[table], []
        types = self.engine.types(self.stored(table)) if blank_dates else {}
        for column, stored in built.own.items():
            value = name(stored)
            if column in built.links and column not in self.task.database.tables[table].key:
                parent = built.links[column].parent
                if (visible := self.count(parent, cutoff)) < self.database.tables[parent].rows:
                    value = f"CASE WHEN t.{name(column)} < {visible} THEN t.{value} END"
            elif is_time(types.get(stored, "")) and column in built.features:
                value = f"CASE WHEN t.{value} <= {literal(rows_until)} THEN t.{value} END"
            columns.append(f"{value} AS {name(column)}")
        dated = f"WHERE t.{name(built.time_col)} <= {literal(rows_until)}" if built.time_col else ""
        select = f"SELECT {', '.join(columns)} FROM {self.stored(table)} t {dated}"
        return f"CREATE OR REPLACE VIEW {name(table)} AS {select}"

    def _columns(self, found: dict[str, str]) -> dict[str, str]:
        spec = self.spec
        expected = [spec.time_col, *spec.entity_columns, spec.target_col]
        if sorted(map(str.lower, found)) != sorted(map(str.lower, expected)):
            raise self.task.refuse(
                "query",
                f"expected exactly the columns {', '.join(expected)} (time_col, entity_col, target_col), but got "
                f"{', '.join(found)}. Remove extra columns and name the others with AS.",
            )
        lowered = {column.lower(): kind for column, kind in found.items()}
        types = {column: lowered[column.lower()] for column in expected}
        if not is_time(types[spec.time_col]):
            raise self.task.refuse(
                "time_col", f"{spec.time_col} is {types[spec.time_col]}, not a time. Select {ANCHOR_TABLE}.timestamp."
            )
        return types

    def _target(self, value: str, kind: str) -> str:
        """SQL for the label, null where the task's type does not allow it."""
        if self.spec.task_type == TaskType.REGRESSION:
            if not is_number(kind) and kind != "BOOLEAN":
                raise self.task.refuse("target_col", f"{self.spec.target_col} is {kind}. Cast it to a number.")
            return f"CASE WHEN isfinite(CAST({value} AS DOUBLE)) THEN CAST({value} AS DOUBLE) END"
        if is_number(kind) or kind == "BOOLEAN":
            return f"CASE CAST({value} AS DOUBLE) WHEN 0 THEN 0 WHEN 1 THEN 1 END::BIGINT"
        word = f"lower(CAST({value} AS VARCHAR))"
        return f"CASE WHEN {word} IN ({_FALSE}) THEN 0 WHEN {word} IN ({_TRUE}) THEN 1 END::BIGINT"

    def _check(self, anchors: Sequence[Time]) -> None:
        spec, refuse = self.spec, self.task.refuse
        rows, placed, labelled, unreadable, example, strays, stray = self.engine.row(
            f"""SELECT count(*), count(entity), count(target) FILTER (entity IS NOT NULL),
            count(unreadable), min(unreadable), count(stray), min(stray) FROM {_PLACED}"""
        )
        if rows > limits.MAX_LABEL_ROWS:
            raise too_many_rows(self.task)
        others = f'FROM (SELECT DISTINCT time FROM {_PLACED}) ANTI JOIN {ANCHOR_TABLE} ON time = "timestamp"'
        for (time,) in self.engine.rows(f"{others} ORDER BY ALL LIMIT 1"):
            raise refuse(
                "time_col",
                f"the query returns {spec.time_col} = {time and show(time)}, which is not an anchor such as "
                f"{show(anchors[0])}. Select {ANCHOR_TABLE}.timestamp unchanged.",
            )
        if strays:
            raise refuse(
                "entity_col",
                f"{strays:,} of {rows:,} rows hold a value such as {stray!r} that is no key of {spec.entity_table}. "
                f"Select that table's key or a foreign key to it, or join {spec.entity_table}.",
            )
        if unreadable:
            expected = (
                "a finite number" if spec.task_type == TaskType.REGRESSION else "0 or 1 (true/false and yes/no also do)"
            )
            raise refuse(
                "target_col",
                f"{spec.target_col} must be {expected}, but {unreadable:,} of {rows:,} labels are not, such as "
                f"{example!r}. Change the query or `task_type`.",
            )
        if labelled < placed:
            raise refuse(
                "target_col",
                f"{spec.target_col} is null in {placed - labelled:,} of {rows:,} rows. "
                "Give those a value with COALESCE(..., 0), or leave them out with WHERE or HAVING.",
            )
        repeated = f"SELECT time, entity FROM {_PLACED} WHERE entity IS NOT NULL GROUP BY ALL HAVING count(*) > 1"
        for count, time, entity in self.engine.rows(
            f"SELECT count(*) OVER (), * FROM ({repeated}) ORDER BY ALL LIMIT 1"
        ):
            raise refuse(
                "query",
                f"expected one row for each anchor and entity, but {count:,} pairs of {spec.time_col} and "
                f"{', '.join(spec.entity_columns)} are repeated, such as {show(time)} and {self.own_id(entity)}. "
                "GROUP BY only those.",
            )
        self.rows_without_entity += rows - placed

    def _fetch(self) -> LabelRows:
        placed = f"SELECT TRY_CAST(time AS TIMESTAMP_NS), entity, target FROM {_PLACED} WHERE entity IS NOT NULL"
        return LabelRows(*(column.to_numpy() for column in self.engine.arrow(f"{placed} ORDER BY 1, 2").columns))


def too_many_rows(task: TaskFile) -> RelboxError:
    return task.refuse(
        "query",
        f"it gives more than the limit of {limits.MAX_LABEL_ROWS:,} label rows in a split. "
        "Label fewer entities, lengthen `timedelta`, or set `train_timestamp` to start later.",
    )


@contextlib.contextmanager
def open_query(task: TaskFile, database: BuiltDatabase, window: Window, folder: Path) -> Iterator[LabelQuery]:
    with open_engine(folder) as engine, as_refusal(f"{task.path}: query", "Correct the SQL."):
        yield LabelQuery(engine, task, database, window)
