"""Running the label query: on the user's own ids, on the declared tables as of a time, and with no other access."""

import contextlib
import datetime
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE, BuiltDatabase
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import Span, Time, Window, read_window, show
from relbox.sources.user.labels.tables import Edit, Tables
from relbox.sources.user.labels.targets import TARGETS
from relbox.sources.user.read.keys import key_match, show_key
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.names import ANCHOR_TABLE
from relbox.sources.user.spec.task import TaskFile
from relbox.sources.user.sql import rules
from relbox.sources.user.sql.engine import as_refusal, is_time, literal, name, open_engine

Anchors = Sequence[Time] | Span
_QUERY, _RESULT, _PLACED = (name(PRIVATE + table) for table in ("query", "result", "placed"))


class LabelQuery:
    def __init__(self, task: TaskFile, tables: Tables, window: Window) -> None:
        self.task, self.spec, self.tables, self.window = task, task.spec, tables, window
        self.engine, self.database = tables.engine, tables.database
        self.sql = self.spec.query if task.ask else self.spec.query.replace("{timedelta}", str(window))
        self.rows_without_entity = 0
        """How many rows `labels` has dropped because their entity is null."""
        self.shift = datetime.timedelta()
        """How long before an anchor the past ends. It is one tick once the window is found to include its anchor."""
        self._target = TARGETS[self.spec.task_type](task, tables)
        self.drops_unlabelled = not self._target.one_row_each or bool(task.ask)
        """Whether a row with a null label stands for an entity that is asked about and has no label."""
        nodes = rules.parse(self.engine, self.sql, f"{task.path}: query")
        rules.check_tables(nodes, [*task.database.tables, ANCHOR_TABLE], f"{task.path}: query")
        used = rules.tables_used(nodes)
        self.used = {t: rules.may_read(nodes, tables.built[t].own) for t in task.database.tables if t.lower() in used}
        """The tables that the query reads, and the columns of each that it may read."""
        self.last = max(filter(None, (tables.built[table].last for table in self.used)), default=self.database.last)
        """The last time in those tables."""
        self.firsts = {first for table in self.used if (first := tables.built[table].first)}
        """The first time in each of them."""
        self.threads = self.engine.threads if rules.ignores_row_order(nodes) else 1
        if self.spec.per_event and not tables.built[self.spec.entity_table].time_col:
            raise task.refuse(
                "anchors", f"events need a time, and {self.spec.entity_table} has no `time_col`. Add one."
            )

    @property
    def first(self) -> Time:
        """The earliest anchor worth computing. One window before its tables start, a query shows its idle label."""
        return max(self.database.first, self.window.after(min(self.firsts, default=self.database.first), -2))

    @property
    def end(self) -> Time:
        """When those data end: with the database, unless only tables that the query does not read go on for long."""
        goes_on = self.database.last > self.window.after(self.last) and not self.date_columns()
        return self.last if goes_on else self.database.last

    def date_columns(self, *, vouched_too: bool = False) -> list[tuple[str, str]]:
        """The date columns that the query may read, other than keys and the rows' own times."""
        found = []
        for table, columns in self.used.items():
            built, spec, types = self.tables.built[table], self.tables.spec(table), self.tables.types(table)
            exempt = {built.time_col, *spec.key_columns, *(() if vouched_too else spec.known_in_advance)}
            found += [
                (table, column) for column in columns if is_time(types[built.own[column]]) and column not in exempt
            ]
        return found

    def entities(self, cutoff: Time) -> int:
        """How many entities exist as of `cutoff`."""
        return self.tables.count(self.spec.entity_table, cutoff)

    def labels(self, anchors: Anchors, cutoff: Time) -> LabelRows:
        """The checked labels, from the database as of `cutoff`."""
        self._run(anchors, cutoff, cutoff, None)
        self._check(anchors)
        return self._fetch()

    def probe(self, anchors: Anchors, cutoff: Time, rows_until: Time, edit: Edit | None = None) -> LabelRows:
        """Unchecked labels, with keys as of `cutoff` but no row later than `rows_until`."""
        self._run(anchors, cutoff, rows_until, edit)
        return self._fetch()

    def population(
        self, anchors: Anchors, cutoff: Time, rows_until: Time, edit: Edit | None = None, *, unlabelled: bool = False
    ) -> np.ndarray:
        """The entities that the query returns, with or without a label. With `unlabelled`, only those without."""
        self._run(anchors, cutoff, rows_until, edit)
        having = "HAVING count(target) = 0" if unlabelled else ""
        chosen = f"SELECT entity FROM {_PLACED} WHERE entity IS NOT NULL GROUP BY 1 {having} ORDER BY 1"
        return self.engine.arrow(chosen).column(0).to_numpy()

    def own_id(self, position: int) -> str:
        table = self.spec.entity_table
        built = self.tables.built[table]
        columns = ", ".join(name(built.own[column]) for column in self.tables.spec(table).key)
        found = f"FROM {self.tables.stored(table)} WHERE {name(str(built.pkey_col))} = {position}"
        return show_key(self.engine.row(f"SELECT {columns} {found}"))

    def _run(self, anchors: Anchors, cutoff: Time, rows_until: Time, edit: Edit | None) -> None:
        """Fill the table of results, with each entity's position and each value that could not be understood."""
        engine, spec, tables = self.engine, self.spec, self.tables
        entity, entities = tables.built[spec.entity_table], tables.stored(spec.entity_table)
        time, own_time, wanted = f"CAST({name(spec.time_col)} AS TIMESTAMP)", "", ""
        if isinstance(anchors, Span):
            within = f"BETWEEN {literal(anchors.first)} AND {literal(anchors.last)}"
            own_time, wanted = f", e.{name(str(entity.time_col))} AS own_time", f"WHERE {time} {within}"
            listed = (
                f'VIEW {ANCHOR_TABLE} AS SELECT DISTINCT {name(str(entity.time_col))} AS "timestamp" FROM {entities}'
            )
        else:
            values = ", ".join(f"({literal(anchor)})" for anchor in anchors)
            listed = f'TABLE {ANCHOR_TABLE} AS FROM (VALUES {values}) anchors("timestamp")'
        views = "; ".join(tables.view(table, cutoff, rows_until, edit) for table in self.used)
        engine.run(f"CREATE OR REPLACE {listed}; {views}")
        engine.run(f"CREATE OR REPLACE VIEW {_QUERY} AS\n{self.sql}")
        types = self._columns(engine.types(_QUERY))
        keys = [entity.own[column] for column in tables.spec(spec.entity_table).key]
        matches = (
            key_match(f"r.{name(column)}", types[column], f"e.{name(key)}", tables.types(spec.entity_table)[key])
            for column, key in zip(spec.entity_columns, keys, strict=True)
        )
        written = " || ', ' || ".join(f"CAST(r.{name(column)} AS VARCHAR)" for column in spec.entity_columns)
        position, label = f"e.{name(str(entity.pkey_col))}", f"r.{name(spec.target_col)}"
        target = self._target.read(label, types[spec.target_col])
        # The result is stored first, because DuckDB 2.0 fails with an internal error when some are joined directly.
        engine.run(
            f"""SET threads = {self.threads};
            CREATE OR REPLACE TABLE {_RESULT} AS FROM {_QUERY} {wanted} LIMIT {limits.MAX_LABEL_ROWS + 1};
            SET threads = {engine.threads};
            CREATE OR REPLACE TABLE {_PLACED} AS
            SELECT CAST(r.{name(spec.time_col)} AS TIMESTAMP) AS time, {position} AS entity, {target} AS target,
                CASE WHEN {target} IS NULL THEN CAST({label} AS VARCHAR) END AS unreadable,
                CASE WHEN {position} IS NULL THEN {written} END AS stray {own_time}
            FROM {_RESULT} r
            LEFT JOIN {entities} e ON {" AND ".join(matches)} {self._target.join(label, types[spec.target_col])};
            DROP TABLE {_RESULT}"""
        )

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
            source = "the event's time" if spec.per_event else f"{ANCHOR_TABLE}.timestamp"
            raise self.task.refuse(
                "time_col", f"{spec.time_col} is {types[spec.time_col]}, not a time. Select {source}."
            )
        return types

    def _check(self, anchors: Anchors) -> None:
        spec, refuse = self.spec, self.task.refuse
        rows, placed, labelled, unreadable, example, strays, stray = self.engine.row(
            f"""SELECT count(*), count(entity), count(target) FILTER (entity IS NOT NULL),
            count(unreadable), min(unreadable), count(stray), min(stray) FROM {_PLACED}"""
        )
        if rows > limits.MAX_LABEL_ROWS:
            raise too_many_rows(self.task)
        self._check_times(anchors)
        if strays:
            raise refuse(
                "entity_col",
                f"{strays:,} of {rows:,} rows hold a value such as {stray!r} that is no key of {spec.entity_table}. "
                f"Select that table's key or a foreign key to it, or join {spec.entity_table}.",
            )
        if unreadable:
            raise refuse(
                "target_col",
                f"{spec.target_col} must be {self._target.expected}, but {unreadable:,} of {rows:,} labels are not, "
                f"such as {example!r}. Change the query or `task_type`.",
            )
        if labelled < placed and not self.drops_unlabelled:
            raise refuse(
                "target_col",
                f"{spec.target_col} is null in {placed - labelled:,} of {rows:,} rows. "
                "Give those a value with COALESCE(..., 0), or leave them out with WHERE or HAVING.",
            )
        if self._target.one_row_each:
            self._check_repeats()
        self.rows_without_entity += rows - placed

    def _check_times(self, anchors: Anchors) -> None:
        spec = self.spec
        if isinstance(anchors, Span):
            wrong = f"SELECT entity, time, own_time FROM {_PLACED} WHERE time <> own_time"
            for entity, time, own_time in self.engine.rows(f"{wrong} ORDER BY ALL LIMIT 1"):
                raise self.task.refuse(
                    "time_col",
                    f"the query returns {spec.time_col} = {show(time)} for {self.own_id(entity)}, whose row in "
                    f"{spec.entity_table} is dated {show(own_time)}. Select each event's own time unchanged.",
                )
            return
        others = f'FROM (SELECT DISTINCT time FROM {_PLACED}) ANTI JOIN {ANCHOR_TABLE} ON time = "timestamp"'
        for (time,) in self.engine.rows(f"{others} ORDER BY ALL LIMIT 1"):
            raise self.task.refuse(
                "time_col",
                f"the query returns {spec.time_col} = {time and show(time)}, which is not an anchor such as "
                f"{show(anchors[0])}. Select {ANCHOR_TABLE}.timestamp unchanged, or set `anchors: events`.",
            )

    def _check_repeats(self) -> None:
        repeated = f"SELECT time, entity FROM {_PLACED} WHERE entity IS NOT NULL GROUP BY ALL HAVING count(*) > 1"
        for count, time, entity in self.engine.rows(
            f"SELECT count(*) OVER (), * FROM ({repeated}) ORDER BY ALL LIMIT 1"
        ):
            raise self.task.refuse(
                "query",
                f"expected one row for each anchor and entity, but {count:,} pairs of {self.spec.time_col} and "
                f"{', '.join(self.spec.entity_columns)} are repeated, such as {show(time)} and {self.own_id(entity)}. "
                "GROUP BY only those.",
            )

    def _fetch(self) -> LabelRows:
        time, entity, target, *values = self.engine.arrow(
            f"""SELECT TRY_CAST(time AS TIMESTAMP_NS), entity, {self._target.select} FROM {_PLACED}
            WHERE entity IS NOT NULL AND target IS NOT NULL {"" if self._target.one_row_each else "GROUP BY 1, 2"}
            ORDER BY 1, 2"""
        ).columns
        return LabelRows(time.to_numpy(), entity.to_numpy(), target.to_numpy(), *values)


def too_many_rows(task: TaskFile) -> RelboxError:
    return task.refuse(
        "query",
        f"it gives more than the limit of {limits.MAX_LABEL_ROWS:,} label rows in a split. "
        "Label fewer entities, lengthen `timedelta`, or set `train_timestamp` to start later.",
    )


@contextlib.contextmanager
def open_query(task: TaskFile, database: BuiltDatabase, folder: Path, time_limit: float | None) -> Iterator[LabelQuery]:
    window = read_window(task.spec.timedelta, f"{task.path}: timedelta")
    try:
        with open_engine(folder, time_limit) as engine, as_refusal(f"{task.path}: query", "Correct the SQL."):
            yield LabelQuery(task, Tables(engine, task.database, database), window)
    except TimeoutError:
        raise task.refuse(
            "query",
            f"building the labels was stopped at the time limit of {time_limit:g} s. Look for a recursion without an "
            "end or a join without a condition, or raise --time-limit.",
        ) from None
