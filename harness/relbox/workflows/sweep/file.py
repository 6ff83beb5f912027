"""Reading a sweep file: TOML with the command line's options, for all runs at the top and for some in `[[runs]]`."""

import argparse
import tomllib
from pathlib import Path
from typing import Any, Literal

import msgspec

from relbox.cli.arguments import duration, size
from relbox.core.errors import RelboxError
from relbox.core.spelling import suggestion
from relbox.packaging.manifest import built_in_methods
from relbox.sources.suites import TASK_TYPES

_SBATCH = dict[str, str | int]
_TYPES: dict[str, Any] = {
    **dict.fromkeys(["methods", "tasks", "secrets"], list[str]),
    **dict.fromkeys(["suite", "results", "relbench3", "runtime", "memory", "gpus"], str),
    **dict.fromkeys(["time_limit", "trial_time_limit", "job_time"], str | float),
    **dict.fromkeys(["trials", "cpus", "jobs"], int),
    **dict.fromkeys(["allow_network", "slurm"], bool),
    "profile": Literal["quick", "paper"],
    "seeds": list[int],
    "weights": dict[str, str],
    "sbatch": _SBATCH,
    "gpu_sbatch": _SBATCH,
}
_ARGUMENT_NAMES = {"tasks": "task", "seeds": "seed", "memory": "memory_bytes"}
Values = dict[str, Any]


def read_sweep(path: Path) -> list[Values]:
    """Each group's options, named and typed as the command line's parser gives them."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise RelboxError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    tables = document.pop("runs", [{}])
    if not isinstance(tables, list) or not tables or not all(isinstance(table, dict) for table in tables):
        raise RelboxError(f"{path}: write each group of runs as a [[runs]] table, with double brackets.")
    common = _values(document, path)
    groups = [overlay(common, _values(table, path)) for table in tables]
    if not all(group.get("methods") for group in groups):
        raise RelboxError(f'{path}: every group of runs needs methods, such as `methods = ["lightgbm"]`.')
    return groups


def overlay(under: Values, over: Values) -> Values:
    """Options that are NAME=VALUE pairs add up. A suite or tasks replace both."""
    if over.keys() & {"suite", "task"}:
        under = {key: value for key, value in under.items() if key not in ("suite", "task")}
    pairs = {key: [*under.get(key, ()), *over[key]] for key in over.keys() & {"weights", "sbatch", "gpu_sbatch"}}
    return under | over | pairs


def _values(table: Values, path: Path) -> Values:
    values = {}
    for written, value in table.items():
        key = written.replace("-", "_")
        if key not in _TYPES:
            keys = ", ".join(sorted(_TYPES))
            raise RelboxError(f"{path}: unknown key `{written}`.{suggestion(key, _TYPES)} The keys are {keys}.")
        if value == [] and key != "secrets":
            raise RelboxError(f"{path}: `{written}` is empty; fill it in, or leave it out.")
        if _TYPES[key] in (list[str], list[int]) and not isinstance(value, list):
            value = [value]
        try:
            values[_ARGUMENT_NAMES.get(key, key)] = _parsed(key, msgspec.convert(value, _TYPES[key]), path.parent)
        except (msgspec.ValidationError, argparse.ArgumentTypeError) as error:
            raise RelboxError(f"{path}: `{written}` cannot be {value!r}: {error}.") from None
    return values


def _parsed(key: str, value: Any, folder: Path) -> Any:
    def beside(text: str) -> Path:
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
            return [str(beside(text)) if text not in TASK_TYPES and "." in text else text for text in value]
        case "results":
            return beside(value)
        case "relbench3":
            return str(beside(value)) if beside(value).is_dir() else value
        case "memory":
            return size(value)
        case "time_limit" | "trial_time_limit" | "job_time":
            return duration(str(value))
        case "weights":
            return [(name, beside(text)) for name, text in value.items()]
        case "sbatch" | "gpu_sbatch":
            return [(name, str(text)) for name, text in value.items()]
    return value
