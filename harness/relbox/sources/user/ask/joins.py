"""Finding a question's tables and columns in the database, and joining a row to its parents."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from relbox.sources.user.ask.question import Column, QuestionError, Word
from relbox.sources.user.labels.tables import Tables
from relbox.sources.user.read.columns import latest
from relbox.sources.user.read.keys import key_match
from relbox.sources.user.spec.database import DatabaseFile
from relbox.sources.user.spec.names import folded, hint
from relbox.sources.user.sql.engine import name


@dataclass(frozen=True)
class Link:
    """A foreign key of `table`."""

    table: str
    columns: tuple[str, ...]
    parent: str


Route = tuple[Link, ...]
"""The foreign keys that lead from a row to one of its ancestors."""


class Schema:
    def __init__(self, described: DatabaseFile, tables: Tables) -> None:
        self.specs, self.built, self._tables = described.tables, tables.built, tables

    def table(self, word: Word) -> str:
        return _find(word, self.specs, "The database has no table")

    def column(self, column: Column) -> tuple[str, str]:
        table = self.table(column.table)
        if column.is_star:
            raise QuestionError(column.word, "Only COUNT takes `*`. Name a column.")
        return table, _find(column.word, self.built[table].own, f"{table} has no column")

    def type(self, table: str, column: str) -> str:
        own = self.built[table].own
        return self._tables.types(table)[next(own[each] for each in own if folded(each) == folded(column))]

    def as_sql(self, table: str, expression: str) -> str:
        """An expression of `known_at`. A column alone is quoted only where it must be: predictors store the query."""
        if expression not in self.built[table].own:
            return expression
        reserved = "SELECT list(keyword_name) FROM duckdb_keywords() WHERE keyword_category = 'reserved'"
        is_bare = expression.isidentifier() and expression.lower() not in self._tables.engine.value(reserved)
        return expression if is_bare else name(expression)

    def links(self, table: str) -> list[Link]:
        return [Link(table, tuple(link.columns), link.table) for link in self.specs[table].links.values()]

    def link(self, column: Column) -> Link | None:
        """The foreign key that this column is, or is part of."""
        table, found = self.column(column)
        holding = [link for link in self.links(table) if folded(found) in map(folded, link.columns)]
        return min(holding, key=lambda link: len(link.columns), default=None)

    def ancestors(self, table: str) -> set[str]:
        found = [table]
        for child in found:
            found += {link.parent for link in self.links(child)}.difference(found)
        return set(found)

    def routes(self, table: str, parent: str, passed: frozenset[str] = frozenset()) -> Iterator[Route]:
        """Every way from `table` to `parent` that passes no table twice."""
        passed |= {table}
        for link in self.links(table):
            if link.parent == parent:
                yield (link,)
            elif link.parent not in passed and parent in self.ancestors(link.parent):
                yield from ((link, *rest) for rest in self.routes(link.parent, parent, passed))

    def route(self, table: str, parent: str, word: Word, via: Column | None = None) -> Route:
        """The one way from `table` to `parent`. A foreign key of `table` itself goes before longer ways."""
        routes = list(self.routes(table, parent))
        if via:
            link = self.link(via)
            if not (routes := [route for route in routes if link in route]):
                raise QuestionError(via.word, f"This is no foreign key on a way from {table} to {parent}.")
        routes = [route for route in routes if len(route) == 1] or routes
        if not routes:
            raise QuestionError(word, f"No foreign keys lead from {table} to {parent}.")
        if len(routes) > 1:
            ways = [" then ".join(f"{link.table}.{link.columns[0]}" for link in route) for route in routes[:5]]
            raise QuestionError(
                word,
                f"Several ways lead from {table} to {parent}: {'; '.join(ways)}. "
                "In an aggregate, choose one with VIA and a key, written before its WHERE.",
            )
        return routes[0]


class Joins:
    """A FROM clause that starts at one table, and grows by each ancestor that is asked for."""

    def __init__(self, schema: Schema, table: str, prefix: str) -> None:
        self.schema, self.table, self._prefix = schema, table, prefix
        self._aliases: dict[Route, str] = {(): prefix}
        self._late: dict[Route, dict[str, str]] = {}

    def column(self, route: Route, column: str) -> str:
        for length in range(1, len(route) + 1):
            self._aliases.setdefault(route[:length], f"{self._prefix}{len(self._aliases)}")
        return f"{self._aliases[route]}.{name(column)}"

    def key(self, route: Route) -> list[str]:
        return [self.column(route, column) for column in self.schema.specs[self._table_at(route)].key]

    def known_at(self, route: Route, column: str) -> str | None:
        """SQL for the time at which a late column's value became known."""
        table = self._table_at(route)
        times = [self.schema.as_sql(table, each) for each in self.schema.built[table].waits.get(column, ())]
        if not times:
            return None
        self._late.setdefault(route, {})[f"{column} known at"] = (
            latest(f"({time})" for time in times) if len(times) > 1 else times[0]
        )
        return self.column(route, f"{column} known at")

    def time(self, route: Route = ()) -> str | None:
        """SQL for when the row became known: its own time, or else that of its latest parent."""
        table = self._table_at(route)
        built = self.schema.built[table]
        if not built.inherits_time:
            return built.time_col and self.column(route, built.time_col)
        passed = {self.table, *(link.parent for link in route)}
        # A key that methods get later or never says nothing of when its row became known.
        links = [link for link in self.schema.links(table) if set(built.hidden).isdisjoint(link.columns)]
        times = [self.time((*route, link)) for link in links if link.parent not in passed]
        times = [time for time in times if time]
        return f"greatest({', '.join(map(str, times))})" if len(times) > 1 else next(iter(times), None)

    def sql(self) -> list[str]:
        lines = [f"{self._source(())} {self._prefix}"]
        for route, alias in list(self._aliases.items())[1:]:
            link, types = route[-1], self.schema.type
            matches = (
                key_match(
                    self.column(route[:-1], column),
                    types(link.table, column),
                    self.column(route, key),
                    types(link.parent, key),
                )
                for column, key in zip(link.columns, self.schema.specs[link.parent].key, strict=True)
            )
            lines.append(f"LEFT JOIN {self._source(route)} {alias} ON {' AND '.join(matches)}")
        return lines

    def _source(self, route: Route) -> str:
        table = name(self._table_at(route))
        added = "".join(f", {sql} AS {name(column)}" for column, sql in self._late.get(route, {}).items())
        return f"(SELECT *{added} FROM {table})" if added else table

    def _table_at(self, route: Route) -> str:
        return route[-1].parent if route else self.table


def _find(word: Word, names: Iterable[str], missing: str) -> str:
    for each in names:
        if folded(each) == folded(word.text):
            return each
    raise QuestionError(word, f"{missing} {word.text!r}. {hint(word.text, names)}")
