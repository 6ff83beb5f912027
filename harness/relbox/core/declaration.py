"""How an option is declared: once, as a field of a dataclass.

The command line (`cli/arguments.py`), the sweep file (`workflows/sweep/file.py`) and the signatures of the public
functions (`called_with`) all follow from such fields.
"""

import ast
import contextlib
import dataclasses
import functools
import inspect
import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Request = TypeVar("Request")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    parse: Callable[[str], Any] = str
    """Reads one value from text, or raises ValueError. `bool` makes a switch."""
    choices: Collection[str] | None = None
    shape: Literal["one", "list", "repeated", "pairs"] = "one"
    """After a `list` flag come several values. A `repeated` one takes one each time, and `pairs` one NAME=VALUE."""

    def default(self, value: Any) -> Any:
        """The dataclass field that declares this option."""
        if isinstance(value, dict):
            return dataclasses.field(default_factory=value.copy, metadata={"option": self})
        return dataclasses.field(default=value, metadata={"option": self})


def declared(cls: Any) -> dict[str, Option]:
    return {field.name: field.metadata["option"] for field in dataclasses.fields(cls) if "option" in field.metadata}


def called_with(
    request: Callable[Arguments, Request],
) -> Callable[[Callable[[Request], Result]], Callable[Arguments, Result]]:
    """Turns a function of one dataclass into a function of its fields, for callers and for type checkers."""

    def decorate(function: Callable[[Request], Result]) -> Callable[Arguments, Result]:
        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            return function(request(*args, **kwargs))

        returned = inspect.signature(function).return_annotation
        call.__signature__ = inspect.signature(request).replace(return_annotation=returned)  # type: ignore[attr-defined]
        return call

    return decorate


def duration(text: str) -> float:
    """Seconds, from `90s`, `45m`, `1h30m` or `2d`. A bare number is seconds."""
    if not re.fullmatch(r"(\d+(\.\d+)? ?(s|min|m|h|d) ?)+|\d+(\.\d+)?", text):
        raise ValueError(f"`{text}` is not a duration such as 90s, 45m, 1h30m or 2d")
    units = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
    return sum(float(number) * units[unit] for number, unit in re.findall(r"([\d.]+) ?([smhd]?)", text))


def size(text: str) -> int:
    """Bytes, from `512M` or `8G`, in powers of 1024."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(?:I?B)?", text.upper())
    if not match:
        raise ValueError(f"`{text}` is not a size such as 512M or 8G")
    return int(float(match[1]) * 1024 ** (1 + "KMGT".index(match[2])))


def literal(text: str) -> Any:
    """A number, list, truth value or null as JSON or Python spells it. Anything else is text."""
    if not text:
        raise ValueError("the value is missing; write KEY=VALUE")
    with contextlib.suppress(ValueError):
        return json.loads(text)
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text


def as_literal(value: Any) -> str:
    """The text from which `literal` reads this value."""
    return value if isinstance(value, str) and value and literal(value) == value else json.dumps(value)


def folder(text: str) -> Path:
    if not text:
        raise ValueError("the folder is missing; write NAME=DIR")
    return Path(text).expanduser()
