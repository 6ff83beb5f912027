"""Reading the tables that were found, and guessing their keys, times and links."""

import re

from relbox.core.errors import RelboxError
from relbox.sources.user.draft.guess import Guess
from relbox.sources.user.draft.keys import Keys
from relbox.sources.user.draft.tables import Found
from relbox.sources.user.draft.times import choose_time, doubt_late_parents, find_times
from relbox.sources.user.draft.words import noun, stem
from relbox.sources.user.read.column_types import UnclearColumnError
from relbox.sources.user.read.columns import TypedTable, read_table
from relbox.sources.user.read.formats.excel import EmptySheetError
from relbox.sources.user.read.sources import on_disk
from relbox.sources.user.spec.database import DatabaseFile
from relbox.sources.user.sql.engine import SqlEngine, as_refusal


def guess_database(
    engine: SqlEngine, found: Found, entity: tuple[str, str] | None = None
) -> tuple[dict[str, Guess], dict[str, TypedTable]]:
    """The guesses, and the tables that could be read. Empty tables and relbox's own forecasts are left out."""
    database = DatabaseFile(found.folder / "db.yaml", found.tables)
    guesses, typed, unclear = {}, {}, {}
    with as_refusal(found.name, "Correct the table, or move it away."):
        for table, spec in found.tables.items():
            guess, unclear[table] = Guess(spec), dict[str, str]()
            try:
                rows = _read(engine, database, table, guess, unclear[table])
            except EmptySheetError:
                continue
            except RelboxError as error:
                guesses[table], guess.doubts["path"] = guess, str(error)
                continue
            if guess.rows and not any(re.search(r"_pred(_|$)", column) for column in guess.columns[2:4]):
                guesses[table], typed[table] = guess, find_times(engine, table, guess, rows, unclear[table])
        keys = Keys(engine, guesses, typed)
        keys.add_keys(found.declared, {t: bool(found.stored_names) or spec.path for t, spec in found.tables.items()})
        for table, rows in typed.items():
            choose_time(engine, table, guesses[table], rows, unclear[table])
        doubt_late_parents(engine, guesses, typed)
        keys.add_distinct_tables(entity)
    _doubt_lost_times(guesses)
    return guesses, typed


def _read(engine: SqlEngine, database: DatabaseFile, table: str, guess: Guess, unclear: dict[str, str]) -> TypedTable:
    """A column with two readings is kept as text. If it holds times, `unclear` gains it."""
    while True:
        try:
            typed = read_table(engine, table, guess.spec, on_disk(database, table), table)
        except UnclearColumnError as error:
            guess.spec.types[error.column] = "text"
            guess.reasons[f"types.{error.column}"] = f"{error.column} is text"
            if error.is_time:
                unclear[error.column] = str(error)
            else:
                guess.set_aside.append(str(error))
        else:
            guess.columns, guess.rows = list(typed.types), engine.value(f"SELECT count(*) FROM {typed.view}")
            return typed


def _doubt_lost_times(guesses: dict[str, Guess]) -> None:
    """The undated children of a table that cannot be read would be visible at all times."""
    for parent in [table for table, guess in guesses.items() if "path" in guess.doubts]:
        for table, guess in guesses.items():
            if not guess.spec.time_col and noun(parent) in map(stem, guess.columns):
                guess.doubts["time_col"] = f"{table} needs the times of {parent}. {guesses[parent].doubts['path']}"
