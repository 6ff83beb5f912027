"""Reading a sweep file: TOML with the command line's options, for all runs at the top and for some in `[[runs]]`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from relbox.core.declaration import Option, literal
from relbox.core.errors import RelboxError
from relbox.core.spelling import suggestion
from relbox.packaging.manifest import built_in_methods
from relbox.sources.suites import TASKS

Values = dict[str, Any]
"""Options by the names of their fields."""


def read_sweep(path: Path, options: Mapping[str, Option]) -> list[Values]:
    """Each group's `methods`, and its values for the `options` that it sets."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise RelboxError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    tables = document.pop("runs", [{}])
    if not isinstance(tables, list) or not tables or not all(isinstance(table, dict) for table in tables):
        raise RelboxError(f"{path}: write each group of runs as a [[runs]] table, with double brackets.")
    options = {"methods": Option("", shape="list"), **options}
    common = _values(document, path, options)
    groups = [overlay(common, _values(table, path, options)) for table in tables]
    if not all(group.get("methods") for group in groups):
        raise RelboxError(f'{path}: every group of runs needs methods, such as `methods = ["lightgbm"]`.')
    return groups


def overlay(under: Values, over: Values) -> Values:
    """Options that are NAME=VALUE pairs add up. A suite or tasks replace both."""
    if over.keys() & {"suite", "tasks"}:
        under = {name: value for name, value in under.items() if name not in ("suite", "tasks")}
    return under | over | {name: under.get(name, {}) | over[name] for name in over if isinstance(over[name], dict)}


def _values(table: Values, path: Path, options: Mapping[str, Option]) -> Values:
    names = {name.removesuffix("_bytes"): name for name in options}
    values = {}
    for written, value in table.items():
        key = written.replace("-", "_")
        if key not in names:
            keys = ", ".join(sorted(names))
            raise RelboxError(f"{path}: unknown key `{written}`.{suggestion(key, names)} The keys are {keys}.")
        option = options[names[key]]
        if value == [] and option.shape != "repeated":
            raise RelboxError(f"{path}: `{written}` is empty; fill it in, or leave it out.")
        try:
            values[names[key]] = _from_folder(key, _read(option, value), path.parent)
        except ValueError as error:
            raise RelboxError(f"{path}: `{written}` cannot be {value!r}: {error}.") from None
    return values


def _read(option: Option, value: Any) -> Any:
    """Raises ValueError."""

    def one(each: Any) -> Any:
        if option.choices and each not in list(option.choices):
            raise ValueError(f"choose from {', '.join(option.choices)}")
        if option.parse in (int, bool, str):
            return msgspec.convert(each, option.parse)
        return option.parse(str(msgspec.convert(each, str | int | float)))

    if option.parse is literal:  # TOML has already typed these values.
        return msgspec.convert(value, dict[str, Any])
    if option.shape == "pairs":
        pairs = msgspec.convert(value, dict[str, str | int])
        return {name: option.parse(str(each)) for name, each in pairs.items()}
    if option.shape == "one":
        return one(value)
    return [one(each) for each in (value if isinstance(value, list) else [value])]


def _from_folder(key: str, value: Any, folder: Path) -> Any:
    """Relative paths start at the sweep file's folder."""

    def beside(text: str | Path) -> Path:
        return (folder / Path(text).expanduser()).absolute()

    def method(text: str) -> str:
        head, colon, tail = text.partition(":")
        if head in ("sif", "docker-archive") and colon:
            return f"{head}:{beside(tail)}"
        return f"{beside(head)}{colon}{tail}" if text not in built_in_methods() and beside(head).is_dir() else text

    match key:
        case "methods":
            return [method(text) for text in value]
        case "tasks":
            return [str(beside(text)) if text not in TASKS and "." in text else text for text in value]
        case "results":
            return beside(value)
        case "relbench3":
            return str(beside(value)) if beside(value).is_dir() else value
        case "weights":
            return {name: beside(text) for name, text in value.items()}
    return value
