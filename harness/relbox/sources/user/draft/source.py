"""From whatever holds a user's tables to a database that a question can be asked of, with nothing to edit."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.user.draft.database_text import database_text
from relbox.sources.user.draft.guess import Guess
from relbox.sources.user.draft.guesses import guess_database
from relbox.sources.user.draft.tables import Found, Source, find_tables
from relbox.sources.user.loading import cached
from relbox.sources.user.read.sources import on_disk
from relbox.sources.user.spec.database import DatabaseFile, read_database
from relbox.sources.user.spec.names import folded, with_home
from relbox.sources.user.spec.urls import is_url
from relbox.sources.user.sql.engine import open_engine


@dataclass(frozen=True)
class Draft:
    database: DatabaseFile
    """A drafted one is in the cache. It reads a server's tables and frames from copies there."""
    assumptions: list[str]

    @property
    def inputs(self) -> list[Path]:
        """The files that no output may replace."""
        return [self.database.path, *(path for table in self.database.tables for path in self.database.files(table))]


def draft_source(
    source: Source, settings: Settings, *, needed: Collection[str] = (), entity: tuple[str, str] | None = None
) -> Draft:
    """Refuses where a guess about the `needed` tables is in doubt. Other tables in doubt are left out.

    `entity` is the table and the column after a question's FOR EACH. If it is no key, it gets a `distinct` table.
    A database file, or a folder with a db.yaml, is taken as it is.
    """
    if not isinstance(source, Mapping) and not is_url(source):
        path = Path(with_home(str(source)))
        if path.suffix.lower() in (".yaml", ".yml"):
            return Draft(read_database(path), [])
        if (described := path / "db.yaml").is_file():
            return Draft(read_database(described), [f"The tables are those of {described}."])
    found = find_tables(source, settings)
    guesses = _cached_guesses(found, entity, settings)
    left_out = _settle(guesses, needed, found.name if not isinstance(source, Mapping) else None)
    if not any(guess.spec.time_col for guess in guesses.values()):
        raise RelboxError(
            f"{found.name}: no table has a column that says when its rows became known. {' '.join(left_out)} "
            "Add one, or name it as `time_col` in the db.yaml that `relbox init` drafts."
        )
    text = database_text(guesses, found.folder.resolve())
    folder, _ = cached(settings, ["drafted", text], int, lambda to: (to / "db.yaml").write_text(text, encoding="utf-8"))
    tables_by_reason = defaultdict(list)
    for table, guess in guesses.items():
        for reason in guess.reasons.values():
            tables_by_reason[reason].append(table)
    assumed = [f"{', '.join(tables)}: {reason}." for reason, tables in tables_by_reason.items()]
    set_aside = [problem for guess in guesses.values() for problem in guess.set_aside]
    return Draft(read_database(folder / "db.yaml"), [*assumed, *set_aside, *left_out, *found.notes])


def _cached_guesses(found: Found, entity: tuple[str, str] | None, settings: Settings) -> dict[str, Guess]:
    def build(folder: Path) -> dict[str, Guess]:
        with open_engine(folder) as engine:
            return guess_database(engine, found, entity)[0]

    database = DatabaseFile(found.folder / "db.yaml", found.tables)
    versions = [on_disk(database, table).version() for table in found.tables]
    inputs = ["guesses", found.name, found.tables, found.declared, versions, entity]
    return cached(settings, inputs, dict[str, Guess], build)[1]


def _settle(guesses: dict[str, Guess], needed: Collection[str], source: str | None) -> list[str]:
    """Takes what is in doubt out of `guesses`, and says what that was."""
    asked = {table for table in guesses if folded(table) in map(folded, needed)}
    asked |= {origin for table in asked for origin in _time_givers(guesses, table)}
    ancestors = {table: _ancestors(guesses, table) for table in guesses}
    involved = asked | {between for table in asked for between in ancestors[table] if ancestors[between] & asked}
    init = f"`relbox init {shlex.quote(source)}`" if source else "`relbox init` on the frames saved as Parquet"
    notes, doubted = [], {}
    for table, guess in guesses.items():
        for key, doubt in guess.doubts.items():
            column = key.removeprefix("fkeys.")
            link = guess.spec.fkeys.get(column) if column != key else None
            # Without a time of its own, a table gets its time through any of its links.
            is_aside = key.startswith("fkeys") and guess.spec.time_col and (link or table) not in involved
            if table in involved and not is_aside:
                raise RelboxError(f"{doubt} The answer depends on this: run {init}, edit db.yaml, and ask that file.")
            if key.startswith("fkeys") and guess.spec.time_col:
                guess.spec.fkeys.pop(column, None)
                guess.reasons.pop(key, None)
                notes.append(f"A link is left out. {doubt}")
            else:
                doubted[table] = doubt
    gone = {table: {table, *_time_givers(guesses, table)} & doubted.keys() for table in guesses}
    for table in [table for table, causes in gone.items() if causes]:
        notes.append(f"{table} is left out. {doubted.get(table) or f'It takes its times from {min(gone[table])}.'}")
        del guesses[table]
    for guess in guesses.values():
        guess.doubts = {}
        for column in [column for column, link in guess.spec.links.items() if link.table not in guesses]:
            del guess.spec.fkeys[column]
            guess.reasons.pop(f"fkeys.{column}", None)
    return notes


def _ancestors(guesses: Mapping[str, Guess], table: str) -> set[str]:
    found, pending = set[str](), [table]
    while pending:
        pending += (parents := guesses[pending.pop()].parents - found)
        found |= parents
    return found


def _time_givers(guesses: Mapping[str, Guess], table: str) -> set[str]:
    """The tables from which an undated or `distinct` table may take its times."""
    found, pending = set[str](), [table]
    while pending:
        guess = guesses[current := pending.pop()]
        givers = set() if guess.spec.time_col else guess.parents
        if guess.spec.distinct:
            givers = {DatabaseFile(Path(), {t: g.spec for t, g in guesses.items()}).origin(current)[0]}
        pending += givers - found
        found |= givers
    return found
