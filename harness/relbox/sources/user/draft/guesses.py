"""Guessing a folder's tables, keys, times and links from their names and values, for `relbox init`."""

import glob
import re
from dataclasses import dataclass, field
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.sources.user.read.column_types import UnclearColumnError
from relbox.sources.user.read.columns import TypedTable, read_table
from relbox.sources.user.read.formats.embedded import tables_inside
from relbox.sources.user.read.formats.files import Files
from relbox.sources.user.read.formats.signatures import file_format
from relbox.sources.user.read.keys import key_match
from relbox.sources.user.spec.database import DatabaseFile, TableSpec
from relbox.sources.user.spec.names import ANCHOR_TABLE
from relbox.sources.user.sql.engine import FLOAT_TYPES, INTEGER_TYPES, SqlEngine, is_time, name

_TABLE_FILE = re.compile(r"(?i)(.+)\.(?:parquet|pq|(?:csv|tsv)(?:\.(?:gz|bz2|xz|zst|zip))?)")
_DATABASE_SUFFIXES = {".db", ".duckdb", ".ddb", ".sqlite", ".sqlite3"}
_KEY_WORDS = {"id", "key", "code", "no", "number", "uuid", "sku", "ref"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at", "epoch"}
_START_WORDS = {"created", "creation", "signup", "joined", "registered", "placed", "start", "opened"}
_NOT_START_WORDS = {"updated", "modified", "last", "closed", "end", "deleted", "due", "birth", "dob", "born", "expiry"}


@dataclass
class Guess:
    """What was found about one table. `reasons` is keyed like the YAML: `pkey`, `fkeys.COLUMN`, ..."""

    spec: TableSpec
    typed: TypedTable | None = None
    rows: int = 0
    reasons: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    unclear_times: list[str] = field(default_factory=list)


def guess_database(engine: SqlEngine, folder: Path) -> dict[str, Guess]:
    database = DatabaseFile(folder / "db.yaml", _find_tables(folder))
    guesses = {table: _read(engine, database, table) for table in database.tables}
    readable = {table: (guess, guess.typed) for table, guess in guesses.items() if guess.typed}
    for table, (guess, typed) in readable.items():
        _guess_time(engine, guess, typed)
        _guess_key(engine, table, guess, typed)
    for table, (guess, typed) in readable.items():
        for column in typed.types:
            links = [(*_link(engine, table, column, parent, guesses), parent) for parent in readable]
            strength, share, parent = max(links)
            if strength:
                guess.spec.fkeys[column] = parent
                guess.reasons[f"fkeys.{column}"] = (
                    f"{share:.1%} of its values are in {parent}.{guesses[parent].spec.pkey}"
                )
    return guesses


def _find_tables(folder: Path) -> dict[str, TableSpec]:
    """Numbered files (orders_1.csv, orders_2.csv) and the files of a subfolder make one table."""
    found: list[tuple[str, TableSpec]] = []
    series: dict[str, list[Path]] = {}
    for path in sorted(path for path in folder.iterdir() if path.name[0] not in "._"):
        if path.is_dir():
            suffixes = {
                file.name[match.end(1) :] for file in path.rglob("*") if (match := _TABLE_FILE.fullmatch(file.name))
            }
            found += [
                (path.name, TableSpec(path=f"{glob.escape(path.name)}/**/*{suffix}")) for suffix in sorted(suffixes)
            ]
        elif match := _TABLE_FILE.fullmatch(path.name):
            series.setdefault(re.sub(r"(?<=\w)(?:[-_ ]\d+)+$", "", match[1]), []).append(path)
        elif path.suffix.lower() in _DATABASE_SUFFIXES and file_format(path) in ("sqlite", "duckdb"):
            found += [(table, TableSpec(path=path.name, table=table)) for table in tables_inside(path)]
    for table, paths in series.items():
        found.append((table, TableSpec(path=paths[0].name if len(paths) == 1 else [path.name for path in paths])))
    if not found:
        raise RelboxError(f"{folder} holds no CSV, TSV, Parquet, DuckDB or SQLite file. To try relbox, add --demo.")
    tables: dict[str, TableSpec] = {}
    for table, spec in found:
        while table.lower() in (ANCHOR_TABLE, *map(str.lower, tables)):
            table += "_"
        tables[table] = spec
    return tables


def _read(engine: SqlEngine, database: DatabaseFile, table: str) -> Guess:
    guess = Guess(database.tables[table])
    while not guess.typed:
        try:
            source = Files(table, guess.spec, database.files(table), database.root(table), table)
            guess.typed = read_table(engine, table, guess.spec, source, table)
        except UnclearColumnError as error:
            guess.spec.types[error.column] = "text"
            guess.problems.append(str(error))
            guess.unclear_times += [error.column] * error.is_time
        except RelboxError as error:
            guess.problems.append(str(error))
            return guess
    # These are left for `check` to refuse: as text they would hide from the guard on dates.
    for column in guess.unclear_times:
        del guess.spec.types[column]
    guess.rows = engine.value(f"SELECT count(*) FROM {guess.typed.view}")
    return guess


def _words(text: str) -> list[str]:
    """The singular, lower-case words of a name in any style."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", text)
    return [
        re.sub(r"(?<=\w\w)ies$", "y", word.lower()).removesuffix("s") if len(word) > 3 else word.lower()
        for word in words
    ]


def _guess_time(engine: SqlEngine, guess: Guess, typed: TypedTable) -> None:
    candidates = []
    for position, (column, kind) in enumerate(typed.types.items()):
        words = set(_words(column))
        dated = is_time(kind) or column in guess.unclear_times
        if not dated and words & (_TIME_WORDS | _START_WORDS):
            value = f"CAST({name(column)} AS VARCHAR)"
            dated = engine.value(
                rf"SELECT bool_and(regexp_matches({value}, '^(1\d{{9}}|\d{{4}}-?\d\d-?\d\d)')) FROM {typed.view}"
            )
        if dated and not words & _NOT_START_WORDS:
            filled = engine.value(f"SELECT count({name(column)}) FROM {typed.view}")
            if 2 * filled > guess.rows:
                candidates.append((bool(words & _START_WORDS), filled, -position, column))
    if candidates:
        *others, guess.spec.time_col = (candidate[-1] for candidate in sorted(candidates))
        guess.reasons["time_col"] = "it must say when a row became known" + (
            f"; or {', '.join(others)}" if others else ""
        )


def _guess_key(engine: SqlEngine, table: str, guess: Guess, typed: TypedTable) -> None:
    candidates = []
    for position, (column, kind) in enumerate(typed.types.items()):
        words = _words(column)
        keyed = bool(words) and (words[-1] in _KEY_WORDS or words[-1].endswith("id"))
        if kind in (*INTEGER_TYPES, "VARCHAR") and (keyed or not position) and column != guess.spec.time_col:
            own = words == ["id"] or words[:-1] == _words(table)
            candidates.append((not own, not keyed, position, column))
    for *_, column in sorted(candidates):
        if engine.value(f"SELECT count(DISTINCT {name(column)}) FROM {typed.view}") == guess.rows > 0:
            guess.spec.pkey = column
            guess.reasons["pkey"] = "it is unique and never empty"
            return


def _link(engine: SqlEngine, table: str, column: str, parent: str, guesses: dict[str, Guess]) -> tuple[int, float]:
    """How strongly a column seems to point at a parent (0 for not at all), and the share of its values found there."""
    child, target = guesses[table], guesses[parent]
    if not child.typed or not target.typed or not isinstance(key := target.spec.pkey, str):
        return 0, 0
    kind, words, noun = child.typed.types[column], _words(column), "".join(_words(parent)) or parent
    if kind not in (*INTEGER_TYPES, *FLOAT_TYPES, "VARCHAR") or column == child.spec.time_col:
        return 0, 0
    stem = "".join(words[:-1] if words[1:] and words[-1] in _KEY_WORDS else words).removesuffix("id")
    same_name = column.lower() == key.lower() != "id" and table != parent
    if table == parent:
        named = stem in ("parent", "manager") or (stem != noun and stem.endswith(noun))
    else:
        named = same_name or stem == noun or (column != child.spec.pkey and stem.endswith(noun))
    if column == child.spec.pkey:
        # Of two tables with one key, the larger, or else the one with the shorter name, is the parent.
        if not named or (child.rows, -len(table), table) >= (target.rows, -len(parent), parent):
            return 0, 0
    # Small integers are found in any table's keys, so only text may go by its values alone.
    elif not named and not kind == target.typed.types[key] == "VARCHAR":
        return 0, 0
    match = key_match(f"t.{name(column)}", kind, f"p.{name(key)}", target.typed.types[key])
    share = engine.value(
        f"SELECT count(p.{name(key)}) / greatest(count(t.{name(column)}), 1) "
        f"FROM {child.typed.view} t LEFT JOIN {target.typed.view} p ON {match}"
    )
    return (1 + named + same_name if share >= (0.3 if named else 0.8) else 0), share
