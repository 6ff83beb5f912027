"""Writing the first draft of a folder's database file and a sample task, with each guess marked."""

import datetime
import json
import re
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.sources.user.draft.guesses import Guess, guess_database
from relbox.sources.user.labels.schedule import Time, show
from relbox.sources.user.read.columns import read_table
from relbox.sources.user.read.sources import open_sources
from relbox.sources.user.spec.database import DatabaseFile
from relbox.sources.user.spec.names import as_list
from relbox.sources.user.sql.engine import SqlEngine, as_refusal, name, open_engine

_WINDOWS = {f"{days} days": datetime.timedelta(days=days) for days in (365, 90, 30, 14, 7)} | {
    "1 day": datetime.timedelta(days=1),
    "1 hour": datetime.timedelta(hours=1),
}
_WINDOWS_WANTED = 12


def write_draft(folder: Path, scratch: Path) -> tuple[list[Path], list[str]]:
    """Returns the files written, and the problems that the user must still settle. Replaces no file."""
    if not folder.is_dir():
        raise RelboxError(f"{folder} is not a folder. Give the folder that holds your tables, or add --demo.")
    database, task = folder / "db.yaml", folder / "task.yaml"
    for path in database, task:
        if path.exists():
            raise RelboxError(f"{path} exists already. Move it away to get a new draft.")
    scratch.mkdir(parents=True, exist_ok=True)
    with open_engine(scratch) as engine, as_refusal(str(folder), "Correct the file, or move it out of the folder."):
        guesses = guess_database(engine, folder)
        sample = _sample_task(engine, folder, guesses)
    problems = [problem for guess in guesses.values() for problem in guess.problems]
    database.write_text(_database_text(guesses), encoding="utf-8")
    if not sample:
        return [database], [*problems, "No task was drafted: that needs a table with readable times and a link."]
    task.write_text(sample, encoding="utf-8")
    return [database, task], problems


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][\w./-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)


def _database_text(guesses: dict[str, Guess]) -> str:
    lines = [
        "# A draft: check each GUESS. Use `columns` to leave out whatever is updated after a row's time,",
        "# such as a status or a running total, because it would show methods the future.",
    ]
    for table, guess in guesses.items():
        spec, paths = guess.spec, ", ".join(map(_scalar, as_list(guess.spec.path)))
        lines += ["", f"{_scalar(table)}:", f"  path: {paths if isinstance(spec.path, str) else f'[{paths}]'}"]
        lines += [f"  {_comment('TO SETTLE: ' + problem)}" for problem in guess.problems]
        if spec.table not in (None, table):
            lines.append(f"  table: {_scalar(spec.table)}")
        for key, column in ("pkey", spec.pkey), ("time_col", spec.time_col):
            if isinstance(column, str):
                lines.append(f"  {key}: {_scalar(column)}  {_comment('GUESS: ' + guess.reasons[key])}")
        for key, entries in ("fkeys", spec.fkeys), ("types", spec.types):
            lines += [f"  {key}:"] if entries else []
            for column, value in entries.items():
                reason = guess.reasons.get(f"{key}.{column}", "see above")
                lines.append(f"    {_scalar(column)}: {_scalar(str(value))}  {_comment('GUESS: ' + reason)}")
        if guess.typed:
            lines.append(f"  {_comment('columns: [' + ', '.join(map(_scalar, guess.typed.types)) + ']')}")
    return "\n".join(lines) + "\n"


def _sample_task(engine: SqlEngine, folder: Path, guesses: dict[str, Guess]) -> str | None:
    """Counts the rows of a dated table, for the parent in which the most rows have some at several times."""
    links = []
    for table, guess in guesses.items():
        if guess.typed and guess.spec.time_col:
            for column, parent in guess.spec.fkeys.items():
                time = name(guess.spec.time_col)
                recurring = f"SELECT 1 FROM {guess.typed.view} GROUP BY {name(column)} HAVING min({time}) < max({time})"
                links.append((engine.value(f"SELECT count(*) FROM ({recurring})"), table, column, str(parent)))
    if not links:
        return None
    _, table, column, parent = max(links)
    time_col = str(guesses[table].spec.time_col)
    if not (span := _span(engine, DatabaseFile(folder / "db.yaml", {table: guesses[table].spec}), table, time_col)):
        return None
    first, last = span
    text, window = next(
        (item for item in _WINDOWS.items() if item[1] * _WINDOWS_WANTED <= last - first), ("1 hour", _WINDOWS["1 hour"])
    )
    test = (last - window).replace(minute=0, second=0, microsecond=0)
    test = test.replace(hour=0) if window.days else test
    about = f"GUESS: a sample to edit. For {parent} with {table} in the last {text}: how many in the next {text}?"
    events, key, time = name(table), name(column), f"e.{name(time_col)}"
    return f"""{_comment(about)}
database: db.yaml
entity_table: {_scalar(parent)}
entity_col: {_scalar(column)}
time_col: anchor_time
target_col: next_count
task_type: regression  # or binary_classification, with a label of 0 or 1
timedelta: {text}
val_timestamp: '{show(test - window)}'
test_timestamp: '{show(test)}'
query: |
  SELECT t.timestamp AS anchor_time, e.{key}, COUNT(*) FILTER (WHERE {time} > t.timestamp) AS next_count
  FROM timestamp_df t
  JOIN {events} e ON {time} > t.timestamp - INTERVAL '{{timedelta}}'
    AND {time} <= t.timestamp + INTERVAL '{{timedelta}}'
  WHERE e.{key} IS NOT NULL
  GROUP BY t.timestamp, e.{key}
  HAVING MIN({time}) <= t.timestamp
"""


def _span(engine: SqlEngine, database: DatabaseFile, table: str, time_col: str) -> tuple[Time, Time] | None:
    """From when to when the table has rows, strays aside."""
    try:
        with open_sources(database) as sources:
            typed = read_table(engine, table, database.tables[table], sources[table], table)
    except RelboxError:
        return None
    time = f"CAST({name(time_col)} AS TIMESTAMP)"
    first, last = engine.value(f"SELECT quantile_disc({time}, [0.001, 0.999]) FROM {typed.view}")
    return first, last
