"""The names of tables, columns and files as users write them."""

import os
import unicodedata
from collections.abc import Collection, Iterable

from relbox.core.spelling import nearest

ANCHOR_TABLE = "timestamp_df"


def as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def with_home(path: str) -> str:
    """Unlike pathlib's, this leaves a name such as ~notes.csv alone."""
    return os.path.expanduser(path)  # noqa: PTH111


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a tool's own, as _SUCCESS is, or the lock of an open workbook."""
    return name.startswith((".", "_", "~$")) and "=" not in name


def folded(column: str) -> str:
    """Column names are the same, as in SQL, if they differ only in case or in how an accent is encoded."""
    return unicodedata.normalize("NFC", column).lower()


def unused_name(wanted: str, taken: Collection[str]) -> str:
    return unused_name(wanted + "_", taken) if wanted.lower() in map(str.lower, taken) else wanted


def hint(wrong: object, valid: Iterable[str]) -> str:
    """The nearest valid spelling, or else the choices."""
    choices = list(dict.fromkeys(valid))
    if near := nearest(wrong, choices):
        return f"Did you mean {near!r}?"
    return f"Choose from: {', '.join(choices[:30])}." if choices else "Correct it."
