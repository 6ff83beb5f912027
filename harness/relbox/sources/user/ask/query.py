"""A question as a label query, and the kind of task that its form asks for."""

from collections.abc import Callable
from dataclasses import dataclass

from relbox.sources.user.ask.joins import Joins, Route, Schema
from relbox.sources.user.ask.operations import Sql, constant, expect, kind_of, operation
from relbox.sources.user.ask.question import (
    Aggregate,
    Column,
    Constant,
    Operation,
    Question,
    QuestionError,
    Value,
    aggregates,
    columns,
)
from relbox.sources.user.spec.names import ANCHOR_TABLE, folded, hint, unused_name
from relbox.sources.user.sql.engine import name
from relbox_sdk.kinds import TaskType

_ZERO_WHEN_EMPTY = ("SUM", "COUNT", "COUNT_DISTINCT")


@dataclass(frozen=True, kw_only=True)
class Query:
    sql: str
    task_type: TaskType
    entity_table: str
    item_table: str | None
    time_col: str
    target_col: str
    event_times: str
    """SQL for the times of the rows that the label is read from."""
    delays: str | None
    """For a label in the event's own row: SQL for the seconds until it is known."""


def write_query(question: Question, schema: Schema) -> Query:
    """Raises `QuestionError`."""
    return _Writer(question, schema).write()


class _Writer:
    def __init__(self, question: Question, schema: Schema) -> None:
        self.question, self.schema = question, schema
        self.entity = _entity_table(question, schema)
        self.rows = Joins(schema, self.entity, "e")
        self.subqueries: list[str] = []
        self.event_times: list[str] = []
        self.label_times: list[str] = []

    def write(self) -> Query:
        question, rows = self.question, self.rows
        self._check_entity()
        born = rows.time()
        anchor = str(born) if question.per_event else "t.timestamp"
        item_table = self._item_table()
        target = self._value(question.target, lambda column: self._own_column(column, None), future=True)
        if question.per_event and not aggregates(question.target):
            self.event_times.append(f"SELECT {born} AS time FROM {' '.join(rows.sql())}")
        conditions = [f"{born} <= {anchor}"] if born and not question.per_event else []
        if question.where:
            chosen = self._value(question.where, lambda column: self._own_column(column, anchor), future=False)
            conditions.append(expect(question.where, chosen, "true or false"))
        key = self.schema.specs[self.entity].key
        time_col, target_col = (unused_name(column, key) for column in ("timestamp", "label"))
        first, *joined = rows.sql()
        lines = [
            f"SELECT {anchor} AS {name(time_col)}, {', '.join(rows.key(()))}, {target.text} AS {name(target_col)}",
            f"FROM {first}" if question.per_event else f"FROM {ANCHOR_TABLE} t CROSS JOIN {first}",
            *joined,
            *self.subqueries,
            *([f"WHERE {' AND '.join(conditions)}"] if conditions else []),
        ]
        delay = f"epoch(greatest({', '.join(self.label_times)})) - epoch({born})"
        return Query(
            sql="\n".join(lines),
            task_type=TaskType.RECOMMENDATION if item_table else self._task_type(target),
            entity_table=self.entity,
            item_table=item_table,
            time_col=time_col,
            target_col=target_col,
            event_times=" UNION ALL ".join(self.event_times),
            delays=f"SELECT {delay} AS delay FROM {' '.join(rows.sql())}" if self.label_times else None,
        )

    def _check_entity(self) -> None:
        question = self.question
        if not self.schema.specs[self.entity].key:
            raise QuestionError(question.entity_table, f"{self.entity} has no primary key, so its rows have no ids.")
        if not columns(question.target, in_aggregates=True):
            raise QuestionError(question.target.word, "There is nothing to predict here. Name a column.")
        if question.per_event and not self.rows.time():
            raise QuestionError(
                question.entity_table,
                f"The question is about each new row of {self.entity}, but its rows have no time. "
                "Give it a `time_col`, or predict an aggregate such as COUNT(TABLE.*, 0, 30, days).",
            )

    def _item_table(self) -> str | None:
        target = self.question.target
        is_list = isinstance(target, Aggregate) and target.word.text == "LIST_DISTINCT"
        if not is_list and not self.question.top:
            return None
        item = target.value if isinstance(target, Aggregate) and is_list else target
        link = self.schema.link(item) if isinstance(item, Column) else None
        if not link or len(link.columns) > 1 or self.question.classify:
            raise QuestionError(
                item.word,
                "A recommendation ranks a foreign key, as in LIST_DISTINCT(lines.product_id, 0, 14) RANK TOP 10.",
            )
        return link.parent

    def _task_type(self, target: Sql) -> TaskType:
        node = self.question.target
        if target.kind in ("a time", "a list or a record"):
            raise QuestionError(
                node.word, f"This is {target.kind}, which cannot be a label. Compare it with something."
            )
        picked = node.value if isinstance(node, Aggregate) and node.word.text in ("FIRST", "LAST") else node
        if self.question.classify or target.kind == "text" or (isinstance(picked, Column) and self.schema.link(picked)):
            return TaskType.MULTICLASS_CLASSIFICATION
        return TaskType.REGRESSION if target.kind == "a number" else TaskType.BINARY_CLASSIFICATION

    def _value(self, node: Value, read: Callable[[Column], Sql], *, future: bool | None) -> Sql:
        """`future` says which way aggregates may look. None allows none, as inside another aggregate."""
        if isinstance(node, Constant):
            return constant(node)
        if isinstance(node, Operation):
            return operation(node, [self._value(each, read, future=future) for each in node.operands])
        if isinstance(node, Column):
            return read(node)
        if future is None:
            raise QuestionError(node.word, "An aggregate cannot hold another one.")
        if node.end > 0 and not future:
            raise QuestionError(node.word, "WHERE chooses by the past, so this window must end at 0 or before.")
        if node.end > 0 and (node.start is None or node.start < 0):
            raise QuestionError(node.word, "A window lies in the past or in the future. Start this one at 0.")
        return self._aggregate(node)

    def _own_column(self, node: Column, known_by: str | None) -> Sql:
        """A column of the entity or of one of its ancestors."""
        table, column = self.schema.column(node)
        if table not in self.schema.ancestors(self.entity):
            raise QuestionError(
                node.table,
                f"A row of {self.entity} has no single row of {table}. Use an aggregate, such as COUNT.",
            )
        route = () if table == self.entity else self.schema.route(self.entity, table, node.table)
        value = self._column(self.rows, route, node, known_by)
        if not known_by and self.question.per_event:
            self.label_times += filter(None, [self.rows.known_at(route, column), value.text * (value.kind == "a time")])
        return value

    def _column(self, rows: Joins, route: Route, node: Column, known_by: str | None) -> Sql:
        """With `known_by`, a late value that was not yet known at that time is null."""
        table, column = self.schema.column(node)
        sql, stored = rows.column(route, column), self.schema.type(table, column)
        if kind_of(stored) == "text" and stored != "VARCHAR":
            sql = f"CAST({sql} AS VARCHAR)"
        if known_by and (known_at := rows.known_at(route, column)):
            sql = f"CASE WHEN {known_at} <= {known_by} THEN {sql} END"
        return Sql(sql, kind_of(stored))

    def _aggregate(self, node: Aggregate) -> Sql:
        """Joins a subquery with a row for each anchor and entity, and returns its value."""
        table, per_event = self._aggregated_table(node), self.question.per_event
        route = self.schema.route(table, self.entity, node.word, node.via)
        rows = Joins(self.schema, table, "r")
        if not (time := rows.time()):
            raise QuestionError(node.word, f"The rows of {table} have no time, so no window can hold them.")
        if node.end > 0:
            self.event_times.append(f"SELECT {time} AS time FROM {' '.join(rows.sql())}")
        anchor = str(rows.time(route)) if per_event else "t.timestamp"

        def read(column: Column) -> Sql:
            other, passed = self.schema.table(column.table), [table, *(link.parent for link in route)]
            way = route[: passed.index(other)] if other in passed else self.schema.route(table, other, column.table)
            return self._column(rows, way, column, None if node.end > 0 else anchor)

        value = self._summary(node, read, time)
        conditions = [f"{time} > {_moved(anchor, node.start, node.unit)}"] if node.start is not None else []
        conditions.append(f"{time} <= {_moved(anchor, node.end, node.unit)}")
        if node.where:
            conditions.append(expect(node.where, self._value(node.where, read, future=None), "true or false"))
        alias, groups, own = f"a{len(self.subqueries) + 1}", rows.key(route), self.rows.key(())
        if not per_event:
            groups, own = ["t.timestamp", *groups], ["t.timestamp", *own]
        keys = ", ".join(f"{group} AS key{index}" for index, group in enumerate(groups))
        lines = [
            f"SELECT {keys}, {value.text} AS value",
            *(f"{'FROM ' * (not index)}{line}" for index, line in enumerate(rows.sql())),
            *([] if per_event else [f"CROSS JOIN {ANCHOR_TABLE} t"]),
            f"WHERE {' AND '.join(conditions)}",
            "GROUP BY ALL",
        ]
        matches = " AND ".join(f"{alias}.key{index} = {key}" for index, key in enumerate(own))
        self.subqueries.append("\n  ".join(["LEFT JOIN (", *lines]) + f"\n) {alias} ON {matches}")
        return Sql(
            f"coalesce({alias}.value, 0)" if node.word.text in _ZERO_WHEN_EMPTY else f"{alias}.value", value.kind
        )

    def _aggregated_table(self, node: Aggregate) -> str:
        """Of the tables that the value names, the one whose rows point to all the others."""
        named = [self.schema.table(column.table) for column in columns(node.value, in_aggregates=True)]
        for table in named:
            if self.schema.ancestors(table).issuperset(named):
                return table
        raise QuestionError(node.word, "An aggregate needs columns of one table, and perhaps of its parents.")

    def _summary(self, node: Aggregate, read: Callable[[Column], Sql], time: str) -> Sql:
        function = node.word.text
        if function == "COUNT" and isinstance(node.value, Column) and node.value.is_star:
            return Sql("count(*)", "a number")
        value = self._value(node.value, read, future=None)
        if function == "LIST_DISTINCT":
            if node is not self.question.target:
                raise QuestionError(node.word, "A list can only be predicted. To count its items, use COUNT_DISTINCT.")
            return value
        if function in ("FIRST", "LAST"):
            # Rows with the same time are ordered by their value, so that the label repeats.
            picked = f"{function.lower()}({value.text} ORDER BY {time}, {value.text})"
            return Sql(f"{picked} FILTER ({value.text} IS NOT NULL)", value.kind)
        if function == "COUNT" and isinstance(node.value, Operation) and value.kind == "true or false":
            raise QuestionError(node.word, "To count the rows that pass a test, write COUNT(TABLE.* WHERE test, ...).")
        if function.startswith("COUNT"):
            return Sql(f"count({'DISTINCT ' * (function == 'COUNT_DISTINCT')}{value.text})", "a number")
        return Sql(f"{function.lower()}({expect(node.value, value, 'a number')})", "a number")


def _entity_table(question: Question, schema: Schema) -> str:
    """FOR EACH names a table, its primary key, or a foreign key that points to it."""
    table = schema.table(question.entity_table)
    if not question.entity_key:
        return table
    column, key = Column(question.entity_table, question.entity_key), list(map(folded, schema.specs[table].key))
    named, link = folded(schema.column(column)[1]), schema.link(column)
    if link and key != [named]:
        return link.parent
    if named not in key:
        keys = [*schema.specs[table].key, *(link.columns[0] for link in schema.links(table))]
        raise QuestionError(column.word, f"FOR EACH takes a primary or a foreign key. {hint(named, keys)}")
    return table


def _moved(anchor: str, count: int, unit: str) -> str:
    return f"{anchor} {'+' if count > 0 else '-'} INTERVAL '{abs(count)} {unit}s'" if count else anchor
