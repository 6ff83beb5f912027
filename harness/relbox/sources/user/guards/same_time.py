"""Rows that share an event's time and tell its outcome, such as a same-day delivery. Methods get them a tick later."""

from pathlib import Path

from relbox.sources.user.built import BuiltDatabase
from relbox.sources.user.guards.events import event_tables
from relbox.sources.user.labels.parts import Part
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.read.stored import write_parquet
from relbox.sources.user.sql.engine import name, open_engine, parquet


def outcome_tables(query: LabelQuery, parts: list[Part]) -> list[str]:
    """The tables that have such rows, and their children."""
    tables, own = query.tables, event_tables(query)
    found = [
        table
        for table, built in tables.built.items()
        if built.time_col and table not in own and _tells_outcome(query, table, parts)
    ]
    for parent in found:
        found += {child for child, _ in tables.children(parent) if tables.built[child].time_col}.difference(own, found)
    return sorted(found)


def write_delayed(database: BuiltDatabase, table: str, path: Path) -> None:
    time = name(str(database.tables[table].time_col))
    with open_engine(path.parent) as engine:
        rows = f"SELECT * REPLACE ({time} + INTERVAL 1 MICROSECOND AS {time}) FROM {parquet(database.path(table))}"
        write_parquet(engine, rows, path)


def _tells_outcome(query: LabelQuery, table: str, parts: list[Part]) -> bool:
    tables, events = query.tables, query.spec.entity_table
    built, event = tables.built[table], tables.built[events]
    if (built.part_of or table) not in query.used:
        return False
    link = next((column for child, column in tables.children(events) if child == table), None)
    same = f"t.{name(str(built.time_col))} = e.{name(str(event.time_col))}"
    if link:
        same += f" AND t.{name(link)} = e.{name(str(event.pkey_col))}"
    shares_a_time = f"EXISTS (FROM {tables.stored(events)} e WHERE {same})"
    if not query.engine.rows(f"SELECT 1 FROM {tables.stored(table)} t WHERE {shares_a_time} LIMIT 1"):
        return False
    if built.part_of or link not in built.own:
        return True

    def unlinked(other: str, column: str, value: str) -> str:
        return f"CASE WHEN NOT {shares_a_time} THEN {value} END" if (other, column) == (table, link) else value

    for part in parts:
        without = query.probe(part.anchors, part.cutoff, part.cutoff, unlinked)
        if len(part.rows.relabelled(without)) or len(without) < len(part.rows):
            return True
    return False
