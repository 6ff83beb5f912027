"""Guessing which columns hold times, and which of them says when a row became known."""

import dataclasses
import re
from collections.abc import Mapping

import msgspec

from relbox.core.errors import RelboxError
from relbox.sources.user.draft.guess import Guess
from relbox.sources.user.draft.words import KEY_WORDS, noun, words
from relbox.sources.user.read import times
from relbox.sources.user.read.column_types import ColumnTypes
from relbox.sources.user.read.columns import TypedTable
from relbox.sources.user.read.keys import key_match
from relbox.sources.user.sql.engine import SqlEngine, is_number, is_time, name

_DATE_WORDS = {"date", "dt", "datum", "fecha"}
_TIME_WORDS = {*_DATE_WORDS, "time", "timestamp", "ts", "datetime", "at", "on", "day", "epoch", "utc"}
# These are searched for in a name's words, which are joined by spaces.
_START = re.compile(r"creat|sign ?up|\b(?:join|regist|placed|start|open|issue|insert|hire|order|purchas|invoice|book)")
_OVERWRITTEN = re.compile(r"updat|modif|\b(?:last|latest|upd\b|changed|edited)")
_NO_EVENT = re.compile(r"birth|\b(?:dob|born|due|expir|requir|estimat|expect|plan|promis|deadline|until|end\b|next)")
_LATER = re.compile(
    r"\b(?:ship|deliver|return|paid|pay|cancel|churn|clos|resol|complet|finish|approv|delet|refund|drop ?off|ended)"
)
_SIX_DIGITS = {"%y%m%d": "YYMMDD", "%d%m%y": "DDMMYY", "%m%d%y": "MMDDYY"}
_NEARLY_ALL = 0.95


def find_times(engine: SqlEngine, table: str, guess: Guess, typed: TypedTable, unclear: dict[str, str]) -> TypedTable:
    """The table with the times that it stores as numbers or text. `unclear` gains those that have two readings."""
    spec, formats = guess.spec, {}
    for column, kind in typed.types.items():
        if column in spec.types or not (kind == "VARCHAR" or is_number(kind)):
            continue
        readings = _readings(engine, typed, column)
        if not readings:
            continue
        try:
            form = {column: readings[0]} if readings[0] else None
            trial = msgspec.structs.replace(spec, types={column: "time"}, time_format=form)
            sql = ColumnTypes(engine, table, trial, typed.where, None).convert(typed.view, [column])[column]
        except RelboxError as error:
            unclear[column] = str(error)
            continue
        if len(readings) > 1:
            choices = " or ".join(f"`time_format: {{{column}: {reading!r}}}`" for reading in readings)
            unclear[column] = f"{typed.where}: {column}: its dates have several readings. Set the table's {choices}."
            continue
        if reading := readings[0]:
            formats[column] = reading
            guess.reasons[f"time_format.{column}"] = f"{column} holds {_SIX_DIGITS.get(reading[:6], 'Excel')} dates"
        else:
            spec.types[column] = "time"
            guess.reasons[f"types.{column}"] = f"{column} holds times"
        view = f"(SELECT * REPLACE ({sql} AS {name(column)}) FROM {typed.view})"
        typed = dataclasses.replace(typed, view=view, types=typed.types | {column: "TIMESTAMP"})
    spec.time_format = formats or None
    return typed


def _readings(engine: SqlEngine, typed: TypedTable, column: str) -> list[str | None]:
    """Each `time_format` that fits the column. None stands for times that need no format."""
    value = rf"regexp_replace(CAST({name(column)} AS VARCHAR), '\.0$', '')"
    values = f"(SELECT DISTINCT {value} AS v, 1 AS n FROM {typed.view} WHERE {name(column)} IS NOT NULL)"
    if typed.types[column] == "VARCHAR" and column not in typed.inferred:
        sample = f"(SELECT {name(column)} AS v, 1 AS n FROM {typed.view} WHERE trim(v) <> '' LIMIT 200)"
        if times.count_dates(engine, sample) > _NEARLY_ALL * engine.value(f"SELECT count(*) FROM {sample}"):
            return [None]
    parts = words(column)
    named = {*parts} & _TIME_WORDS or "".join(parts).endswith("date") or _START.search(" ".join(parts[-1:]))
    if not named or parts[-1] in {*KEY_WORDS, "by", "order", "invoice", "booking"}:
        return []
    tests = {
        f"{day}{clock}": f"length(v) >= 5 AND try_strptime(lpad(v, greatest(length(v), 6)::INT, '0'), '{day}{clock}')"
        f" IS NOT NULL AND regexp_full_match(v, '{pattern}')"
        for day in _SIX_DIGITS
        for clock, pattern in (("", r"\d{5,6}"), (" %H:%M:%S", r"\d{6} .*"))
    }
    tests["excel"] = f"{bool({*parts} & _DATE_WORDS)} AND TRY_CAST(v AS DOUBLE) BETWEEN 20000 AND 60000"
    # Epoch times since 2001, dates such as 20240131, and Julian days.
    tests[""] = (
        r"regexp_full_match(v, '1\d{9}(\d{3})*(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?|24[3-7]\d{4}(\.\d+)?')"
    )
    fits = engine.row(f"SELECT {', '.join(f'bool_and(coalesce({t}, false))' for t in tests.values())} FROM {values}")
    return [reading or None for reading, fit in zip(tests, fits, strict=True) if fit]


def choose_time(engine: SqlEngine, table: str, guess: Guess, typed: TypedTable, unclear: Mapping[str, str]) -> None:
    """Sets `time_col`, and keeps from methods the times that are overwritten or cannot be read."""
    spec = guess.spec
    dated = {c: " ".join(words(c)) for c, kind in typed.types.items() if is_time(kind) or c in unclear}
    filled = {c: engine.value(f"SELECT count({name(c)}) FROM {typed.view}") / guess.rows for c in dated}
    own = [c for c, text in dated.items() if _is_own_event(table, text)]
    overwritten = [c for c, text in dated.items() if _OVERWRITTEN.search(text) and c not in own]
    events = [c for c, text in dated.items() if filled[c] > 0.5 and c not in overwritten and not _NO_EVENT.search(text)]
    stamps = [c for c in events if c not in unclear and _is_one_moment(engine, guess, typed, c)]
    events = [c for c in events if c not in stamps]
    first = [c for c in events if c in own or not _LATER.search(dated[c])]
    # With nothing earlier, a time such as paid_at dates the rows, provided that all of them have one.
    candidates = first or [c for c in events if filled[c] > _NEARLY_ALL]
    candidates = (
        [c for c in candidates if c in own]
        + [c for c in candidates if c not in own and re.search("creat|insert", dated[c])]
        or [c for c in candidates if _START.search(dated[c]) or {*dated[c].split()} <= _TIME_WORDS]
        or candidates
    )
    if candidates:
        spec.time_col, rivals = _earliest(engine, typed, candidates, unclear)
        others = [column for column in events if column != spec.time_col]
        guess.reasons["time_col"] = f"each row became known at {spec.time_col}" + (
            f", and not at {' or '.join(others)}" if others else ""
        )
        if spec.time_col in unclear:
            spec.types.pop(spec.time_col, None)
            guess.doubts["time_col"] = unclear[spec.time_col]
        elif rivals:
            guess.doubts["time_col"] = (
                f"{table}: a row may have become known at {spec.time_col} or at {' or '.join(rivals)}. Set `time_col`."
            )
        elif filled[spec.time_col] < _NEARLY_ALL:
            guess.doubts["time_col"] = (
                f"{table}: {spec.time_col} seems to date the rows, but would leave out the "
                f"{1 - filled[spec.time_col]:.0%} that have none. Confirm or change `time_col`."
            )
    elif stamps:
        guess.reasons["time_col"] = f"{stamps[0]} does not date the rows, since it is the same day in all"
    unread = [column for column in unclear if column != spec.time_col]
    guess.set_aside += [unclear[column] for column in unread]
    spec.label_only = [c for c in dated if c in (*overwritten, *unread) and c not in spec.key_columns]
    if spec.label_only:
        why = "unclear times could hide later events" if unread else "each change of a row overwrites such a time"
        guess.reasons["label_only"] = f"methods do not get {', '.join(spec.label_only)}: {why}"


def _is_own_event(table: str, text: str) -> bool:
    """Whether a time is named after its table, as ship_date and shipped_at are in shipments."""
    rest = [word for word in text.split() if word not in _TIME_WORDS]
    return len(rest) == 1 and len(rest[0]) > 3 and rest[0][:4] == (words(table) or [noun(table)])[-1][:4]


def _is_one_moment(engine: SqlEngine, guess: Guess, typed: TypedTable, column: str) -> bool:
    """Such a time says when the rows were loaded."""
    span = f"max({name(column)}::TIMESTAMP) - min({name(column)}::TIMESTAMP)"
    return guess.rows > 1 and engine.value(f"SELECT {span} < INTERVAL 1 HOUR FROM {typed.view}")


def _earliest(
    engine: SqlEngine, typed: TypedTable, candidates: list[str], unclear: Mapping[str, str]
) -> tuple[str, list[str]]:
    """The candidate that most often comes first, and those that are often on another day."""
    if len(candidates) == 1 or any(column in unclear for column in candidates):
        return candidates[0], candidates[1:]

    def shares(tests: list[str]) -> dict[str, float]:
        found = engine.row(f"SELECT {', '.join(f'avg(({test})::INT)' for test in tests)} FROM {typed.view}")
        return {column: share or 0 for column, share in zip(candidates, found, strict=True)}

    columns = [f"{name(column)}::TIMESTAMP" for column in candidates]
    is_first = shares([f"coalesce({column} = least({', '.join(columns)}), false)" for column in columns])
    chosen = max(candidates, key=is_first.__getitem__)
    apart = shares([f"abs(epoch({column}) - epoch({name(chosen)}::TIMESTAMP)) >= 86400" for column in columns])
    return chosen, [column for column in candidates if apart[column] > 1 - _NEARLY_ALL]


def doubt_late_parents(engine: SqlEngine, guesses: Mapping[str, Guess], typed: Mapping[str, TypedTable]) -> None:
    """A row cannot have become known long after the rows that point to it."""
    dated = [t for t, rows in typed.items() if is_time(rows.types.get(guesses[t].spec.time_col or "", ""))]
    for table in dated:
        child = guesses[table].spec
        for link in (link for link in child.links.values() if link.table in dated and link.table != table):
            parent, kinds = guesses[link.table], typed[link.table].types
            matches = (
                key_match(f"t.{name(column)}", typed[table].types[column], f"p.{name(key)}", kinds[key])
                for column, key in zip(link.columns, parent.spec.key, strict=True)
            )
            early = f"t.{name(str(child.time_col))} + INTERVAL 30 DAY < p.{name(str(parent.spec.time_col))}"
            share = engine.value(
                f"SELECT avg(({early})::INT) FROM {typed[table].view} t "
                f"JOIN {typed[link.table].view} p ON {' AND '.join(matches)}"
            )
            if (share or 0) > 0.25:
                parent.doubts["time_col"] = (
                    f"{link.table}: {parent.spec.time_col} seems to date the rows, but {share:.0%} of {table} are over "
                    "a month older than the row that they point to. Confirm, change or remove `time_col`."
                )
