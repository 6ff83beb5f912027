"""A first task on a drafted database, for the user to edit."""

import datetime
from collections.abc import Mapping

from relbox.sources.user.draft.database_text import comment, inline
from relbox.sources.user.draft.guess import Guess
from relbox.sources.user.labels.schedule import show
from relbox.sources.user.read.columns import TypedTable
from relbox.sources.user.sql.engine import SqlEngine, is_time, name

_WINDOWS = {f"{days} days": datetime.timedelta(days=days) for days in (365, 90, 30, 14, 7)} | {
    "1 day": datetime.timedelta(days=1),
    "1 hour": datetime.timedelta(hours=1),
}
_WINDOWS_WANTED = 12
_STRAYS = 0.02


def sample_task(engine: SqlEngine, guesses: Mapping[str, Guess], typed: Mapping[str, TypedTable]) -> str | None:
    """Counts the rows of a dated table, for the parent in which the most rows have some on several days."""
    links = []
    for table, rows in typed.items():
        spec = guesses[table].spec
        if spec.time_col and is_time(rows.types[spec.time_col]):
            time = f"CAST({name(spec.time_col)} AS TIMESTAMP)"
            for column, parent in spec.fkeys.items():
                if isinstance(parent, str) and parent != table:
                    spans = f"SELECT max({time}) - min({time}) AS span FROM {rows.view} GROUP BY {name(column)}"
                    recurring = engine.row(f"SELECT count_if(span > INTERVAL 1 DAY), count(*) FROM ({spans})")
                    links.append((recurring, table, column, parent, time))
    if not links:
        return None
    _, table, column, parent, time = max(links)
    first, last = engine.value(f"SELECT quantile_disc({time}, [{_STRAYS}, {1 - _STRAYS}]) FROM {typed[table].view}")
    text = next((text for text, window in _WINDOWS.items() if window * _WINDOWS_WANTED <= last - first), "1 hour")
    window = _WINDOWS[text]
    test = (last - window).replace(minute=0, second=0, microsecond=0)
    test = test.replace(hour=0) if window.days else test
    events, key, time = name(table), name(column), name(str(guesses[table].spec.time_col))
    return f"""{comment(f"GUESS: a sample to edit. For {parent} with {table} so far: how many in the next {text}?")}
database: db.yaml
entity_table: {inline(parent)}
entity_col: {inline(column)}
time_col: anchor_time
target_col: next_count
task_type: regression  # or binary_classification, multiclass_classification or recommendation
timedelta: {text}
val_timestamp: '{show(test - window)}'
test_timestamp: '{show(test)}'
history: rolling
query: |
  SELECT t.timestamp AS anchor_time, seen.{key}, COUNT(e.{time}) AS next_count
  FROM timestamp_df t
  JOIN (SELECT {key}, MIN({time}) AS first_time FROM {events} WHERE {key} IS NOT NULL GROUP BY {key}) seen
    ON seen.first_time <= t.timestamp
  LEFT JOIN {events} e ON e.{key} = seen.{key}
    AND e.{time} > t.timestamp AND e.{time} <= t.timestamp + INTERVAL '{{timedelta}}'
  GROUP BY t.timestamp, seen.{key}
"""
