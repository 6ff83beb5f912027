"""The guards on the label of a per-event task, which is often read from the event's own row."""

import functools
from collections.abc import Collection, Mapping

import duckdb
import numpy as np
import pyarrow.parquet as pq

from relbox.sources.user.guards import probes
from relbox.sources.user.guards.withheld import Withheld
from relbox.sources.user.labels.parts import Part
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import TICK, Span, Time
from relbox.sources.user.sql.engine import name

_EVENTS_TO_COMPARE = 50_000
_WINDOWS_TO_EMPTY = 5
_REPEATS_THAT_CONVINCE = 10
# To tell an event's own row from other events' rows, a guard alters the rows of one event in this many.
_ONE_IN = 5


def guard_events(query: LabelQuery, parts: list[Part], withheld: Withheld) -> list[str]:
    """Refuse a label that looks past its window or is known at the event, and withhold the columns that give it away.

    `parts` starts with the training and the validation events. Returns a finding for each waiver.
    """
    findings = probes.enforce(query, "after-window", lambda: _after_window(query, parts))
    sources = _LabelSources(
        query, LabelRows.joined(part.rows for part in parts[:2])[-_EVENTS_TO_COMPARE:], parts[0].cutoff
    )
    for table, column in (found := sources.find()):
        withheld.add_label_source(table, column)
    hidden = sources.uses_window or sources.reads_label_only or found
    fault = (
        f"{query.spec.target_col} ignores its window: it follows from what methods see at the event's time, so there "
        "is nothing to forecast. Compute it from later rows, or from a column that is `label_only` or `known_at`. If "
        "a table's rows became known later than their date, give it a later `time_col` with `derived`."
    )
    return findings + probes.enforce(query, "ignores-window", lambda: None if hidden else fault)


def population_is_known(query: LabelQuery, known: Part, withheld: Mapping[str, Collection[str]]) -> bool:
    """Whether the query chooses its events from what methods see at each event's time."""

    def unseen_blanked(table: str, column: str, value: str) -> str:
        unseen = column in withheld.get(table, ()) or column in query.tables.spec(table).label_only
        return f"CASE WHEN false THEN {value} END" if unseen else value

    for time in _spread(known.rows, _WINDOWS_TO_EMPTY):
        recent = Span(query.window.after(time, -1), time)
        now = query.population(recent, known.cutoff, known.cutoff)
        if not np.array_equal(now, query.population(recent, known.cutoff, time, unseen_blanked)):
            return False
    return True


def event_tables(query: LabelQuery) -> set[str]:
    """The table of events, its ancestors, and the tables whose rows are dated with their event, as order lines are."""
    tables, found = query.tables, [query.spec.entity_table]
    for parent in found:
        above = tables.built[parent]
        for child, link in tables.children(parent):
            built = tables.built[child]
            if child in found or built.part_of or not built.time_col:
                continue
            if built.inherits_time or query.engine.value(
                f"""SELECT avg((c.{name(built.time_col)} <= p.{name(str(above.time_col))})::INT) > 0.99
                FROM {tables.stored(child)} c JOIN {tables.stored(parent)} p
                ON c.{name(link)} = p.{name(str(above.pkey_col))}"""
            ):
                found.append(child)
    return tables.ancestors(found[0]).union(found)


def _after_window(query: LabelQuery, parts: list[Part]) -> str | None:
    total = sum(len(part.rows) for part in parts)
    for part in parts:
        first = part.rows.time_of(0)
        for last in _spread(part.rows, 1 + probes.affordable(query) * len(part.rows) // total):
            rows, end = part.rows.between(first, last), query.window.after(last)
            if fault := probes.looks_past(query, rows, Span(first, last), part.cutoff, end):
                return fault
            first = last + TICK
    return None


def _spread(rows: LabelRows, count: int) -> list[Time]:
    """The times of up to `count` evenly spaced rows, the last row among them."""
    return (
        sorted({rows.time_of(row) for row in np.linspace(0, len(rows) - 1, count + 1)[1:].astype(int)})
        if len(rows)
        else []
    )


class _LabelSources:
    """Finds the columns that the label is read from: it gives each row another row's value, and compares the labels."""

    def __init__(self, query: LabelQuery, rows: LabelRows, cutoff: Time) -> None:
        self.query, self.tables, self.rows, self.cutoff = query, query.tables, rows, cutoff
        self.span = Span(self.rows.time_of(0), self.rows.time_of(-1))
        self.reads_label_only = any(
            column in self.tables.spec(table).label_only for table, columns in query.used.items() for column in columns
        )

    @functools.cached_property
    def uses_window(self) -> bool:
        """Whether some label changes or vanishes when the data end at its event."""
        labels, counts = np.unique(self.rows.target, return_counts=True)
        unusual = self.rows[self.rows.target != labels[counts.argmax()]]
        for time in *_spread(unusual, _WINDOWS_TO_EMPTY), *_spread(self.rows, _WINDOWS_TO_EMPTY):
            recent = Span(max(self.query.window.after(time, -1), self.span.first), time)
            then = self.query.probe(recent, self.cutoff, time, probes.later_dates_blanked(self.query, time))
            now = self.rows.between(recent.first, time)
            if len(now.relabelled(then)) or not np.isin(now.entity, then.entity).all():
                return True
        return False

    def find(self) -> list[tuple[str, str]]:
        events, found = self.query.spec.entity_table, []
        # The other tables of a label that uses its window are read at later rows. Their past is an honest feature.
        read = event_tables(self.query) if self.uses_window else self.tables.built
        for table, columns in self.query.used.items():
            spec, built = self.tables.spec(table), self.tables.built[table]
            for column in columns if table in read else ():
                if column in spec.known_in_advance:
                    continue
                if column in built.features:
                    is_source = self._matters(table, column) and not self._read_from_other_events(table, column)
                elif table == events and column in built.links and column not in spec.key:
                    only_source = not (self.uses_window or self.reads_label_only)
                    is_source = (only_source or self._fixes_label(column)) and self._matters(table, column)
                else:
                    continue
                found += [(table, column)] * is_source
        return found

    def _relabelled(self, table: str, column: str, where: str = "true") -> np.ndarray:
        def edit(other_table: str, other_column: str, value: str) -> str:
            if (other_table, other_column) != (table, column):
                return value
            return f"CASE WHEN {where} THEN lag({value}) OVER () ELSE {value} END"

        try:
            return self.rows.relabelled(self.query.probe(self.span, self.cutoff, self.cutoff, edit))
        except (duckdb.ConversionException, duckdb.InvalidInputException, duckdb.OutOfRangeException):
            # The query computes with this value, and cannot do so with another row's.
            return self.rows.entity

    def _matters(self, table: str, column: str) -> bool:
        return len(self._relabelled(table, column)) > 0

    def _read_from_other_events(self, table: str, column: str) -> bool:
        """Whether only later events' values count, as in "how much will this order's customer spend next?"."""
        events, built = self.query.spec.entity_table, self.tables.built[table]
        links = (column for column, link in built.links.items() if link.parent == events)
        if not self.uses_window or not (event := built.pkey_col if table == events else next(links, None)):
            return False
        altered = self._relabelled(table, column, f"t.{name(event)} % {_ONE_IN} = 0") % _ONE_IN == 0
        by_chance = np.count_nonzero(~altered) / (_ONE_IN - 1)
        return bool(
            by_chance > 0
            and np.count_nonzero(altered) <= by_chance + 3 * np.sqrt(by_chance)
            and len(altered) < len(self.rows)
        )

    def _fixes_label(self, link: str) -> bool:
        """Whether events with the same parent have the same label, even when their windows do not overlap."""
        with pq.ParquetFile(self.query.database.path(self.query.spec.entity_table)) as file:
            parents = file.read([link]).column(0).take(self.rows.entity).fill_null(-1).to_numpy()
        order = parents.argsort(kind="stable")
        parents, times, labels = parents[order], self.rows.time[order], self.rows.target[order]
        repeats = (np.diff(parents) == 0) & (parents[1:] >= 0)
        if np.diff(labels)[repeats].any():
            return False
        starts = np.flatnonzero(np.r_[True, ~repeats])
        lasting = times - times[np.repeat(starts, np.diff(np.r_[starts, len(times)]))] > np.timedelta64(
            self.query.window.longest
        )
        return bool(np.count_nonzero(lasting) >= _REPEATS_THAT_CONVINCE and len(np.unique(labels[lasting])) > 1)
