"""A drafted database as YAML, with each guess and doubt in a comment."""

import glob
import json
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from relbox.sources.user.draft.guess import Guess
from relbox.sources.user.spec.names import as_list

_KEYS = ("path", "table", "distinct", "pkey", "time_col", "fkeys", "types", "time_format", "label_only")
_HEAD = """\
# A draft: check each GUESS. If a value changes after its row's time, as a status or a running total does,
# say when under `known_at`, or list it under `label_only`."""


def database_text(guesses: Mapping[str, Guess], folder: Path) -> str:
    """`folder` leads from the YAML file to the tables' files."""
    lines = [_HEAD]
    for table, guess in guesses.items():
        described = msgspec.to_builtins(guess.spec)
        if guess.spec.path and not guess.spec.url:
            paths = [_moved(path, folder) for path in as_list(guess.spec.path)]
            described["path"] = paths if len(paths) > 1 else paths[0]
        lines += ["", f"{inline(table)}:"]
        lines += [f"  {comment('TO SETTLE: ' + problem)}" for problem in (*guess.doubts.values(), *guess.set_aside)]
        for key in _KEYS:
            if isinstance(value := described[key], dict):
                lines += [f"  {key}:"] if value else []
                lines += [f"    {inline(c)}: {inline(v)}{_reason(guess, f'{key}.{c}')}" for c, v in value.items()]
            elif value and (key, value) != ("table", table):
                lines.append(f"  {key}: {inline(value)}{_reason(guess, key)}")
            elif key in guess.reasons:
                lines.append(_reason(guess, key))
        if guess.columns:
            lines.append(f"  {comment('columns: ' + inline(guess.columns))}")
    return "\n".join(lines) + "\n"


def inline(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {inline(part)}" for key, part in value.items()) + "}"
    text = str(value)
    if re.fullmatch(r"[A-Za-z_][\w./-]*", text) and text.lower() != "null":
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


def comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)


def _reason(guess: Guess, key: str) -> str:
    return f"  {comment('GUESS: ' + guess.reasons[key])}" if key in guess.reasons else ""


def _moved(path: str, folder: Path) -> str:
    return str(Path(glob.escape(str(folder)) if "**/" in path else folder, path))
