"""Adding declared options to a command's parser, and reading them back."""

import argparse
import dataclasses
from collections.abc import Callable
from typing import Any

from relbox.core.declaration import Option, declared
from relbox.core.declaration import duration as read_duration
from relbox.core.options import Budget, Machine, Options, Selection
from relbox.core.settings import Settings


def argument_type(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Makes argparse show the ValueError's own message."""

    def read(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"`{text}` is not a whole number" if parse is int else error) from None

    return read


duration = argument_type(read_duration)


def add_options(parser: argparse._ActionsContainer, cls: type, *names: str) -> None:
    """The options that the dataclass `cls` declares, or only those named. One that is not given reads as None."""
    for name, option in declared(cls).items():
        if name in names or not names:
            flag = name.removesuffix("s" if option.shape in ("list", "repeated") else "_bytes").replace("_", "-")
            parser.add_argument(f"--{flag}", dest=name, default=None, help=option.help, **_reading(option))


def _reading(option: Option) -> dict[str, Any]:
    def pair(text: str) -> tuple[str, Any]:
        name, _, value = text.partition("=")
        if not name:
            raise ValueError(f"`{text}` is not {option.metavar}")
        return name, option.parse(value)

    if option.parse is bool:
        return {"action": "store_true"}
    shapes: dict[str, dict[str, Any]] = {
        "one": {"type": argument_type(option.parse), "choices": option.choices},
        "list": {"type": argument_type(option.parse), "action": "extend", "nargs": "+"},
        "repeated": {"type": argument_type(option.parse), "action": "append"},
        "pairs": {"type": argument_type(pair), "action": "append"},
    }
    return {"metavar": option.metavar, **shapes[option.shape]}


def given(args: argparse.Namespace, cls: type) -> dict[str, Any]:
    """The options of `cls` that were given, as its keyword arguments."""
    return {
        name: dict(value) if option.shape == "pairs" else value
        for name, option in declared(cls).items()
        if (value := getattr(args, name, None)) is not None
    }


def add_results(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Selection, "results")
    parser.set_defaults(results=Selection().results)


def add_data_state(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Selection, "relbench3")


def add_budget(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("budget"), Budget)


def add_machine(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("what the method runs in"), Machine)


def add_verification(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Budget, "profile")
    parser.add_argument(
        "--time-limit", type=duration, default=600, metavar="DURATION", help="for each fit; default: 10m"
    )
    add_machine(parser)


def options_of(args: argparse.Namespace) -> Options:
    return Options(**given(args, Options))


def settings_of(args: argparse.Namespace, settings: Settings) -> Settings:
    return dataclasses.replace(settings, relbench3=args.relbench3 or settings.relbench3)
