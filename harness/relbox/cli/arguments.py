"""The options that several commands share, and how their values are read."""

import argparse
import dataclasses
import re
from pathlib import Path

from relbox.core.options import RUNTIMES, Options
from relbox.core.settings import Settings


def duration(text: str) -> float:
    """Seconds, from `90s`, `45m`, `1h30m` or `2d`. A bare number is seconds."""
    if not re.fullmatch(r"(\d+(\.\d+)? ?(s|min|m|h|d) ?)+|\d+(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"`{text}` is not a duration such as 90s, 45m, 1h30m or 2d")
    units = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
    return sum(float(number) * units[unit] for number, unit in re.findall(r"([\d.]+) ?([smhd]?)", text))


def size(text: str) -> int:
    """Bytes, from `512M` or `8G`, in powers of 1024."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(?:I?B)?", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"`{text}` is not a size such as 512M or 8G")
    return int(float(match[1]) * 1024 ** (1 + "KMGT".index(match[2])))


def _named_folder(text: str) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if not name or not folder:
        raise argparse.ArgumentTypeError(f"`{text}` is not NAME=FOLDER")
    return name, Path(folder).expanduser().absolute()


def add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--results", type=Path, default=Path("results"), metavar="DIR", help="default: results")


def add_selection(parser: argparse.ArgumentParser) -> None:
    """Which tasks and seeds."""
    parser.add_argument("--suite", metavar="S", help="demo (the default), a RelBench database, or relbench-v1")
    parser.add_argument("--task", nargs="+", action="extend", default=[], help="database/task, or a YAML file")
    parser.add_argument("--seed", nargs="+", action="extend", type=int, metavar="N", help="default: 0")
    add_data_state(parser)


def add_data_state(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--relbench3", metavar="SOURCE", help="use RelBench 3's data, from a folder or a revision on the Hub"
    )


def add_budget(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("budget")
    group.add_argument("--profile", choices=["quick", "paper"], help="default: quick")
    group.add_argument("--trials", type=int, metavar="N", help="replace the profile's trial budget")
    group.add_argument("--time-limit", type=duration, metavar="DURATION", help="for each run; default: 24h")
    group.add_argument(
        "--trial-time-limit", type=duration, metavar="DURATION", help="default: half of what the run has left"
    )


def add_machine(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what the method runs in")
    group.add_argument("--runtime", choices=RUNTIMES, help="default: docker where an engine answers, else local")
    group.add_argument("--cpus", type=int, metavar="N", help="default: all")
    group.add_argument(
        "--memory", dest="memory_bytes", type=size, metavar="SIZE", help="default: 90%% of the machine's"
    )
    group.add_argument("--gpus", metavar="WHICH", help="`all`, or device numbers such as 0,1")
    group.add_argument("--allow-network", action="store_true", help="let a method that asks for it use the network")
    group.add_argument(
        "--secret", dest="secrets", action="append", metavar="NAME", help="let a method read this variable"
    )
    group.add_argument(
        "--weights", action="append", type=_named_folder, metavar="NAME=DIR", help="use a folder in place of a download"
    )


def add_verification(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--profile", choices=["quick", "paper"], help="the profile to run; default: quick")
    parser.add_argument(
        "--time-limit", type=duration, default=600, metavar="DURATION", help="for each fit; default: 10m"
    )
    add_machine(parser)


def options_of(args: argparse.Namespace) -> Options:
    given = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(Options)}
    given["weights"] = dict(given["weights"] or ())
    return Options(**{name: value for name, value in given.items() if value is not None})


def settings_of(args: argparse.Namespace, settings: Settings) -> Settings:
    return dataclasses.replace(settings, relbench3=args.relbench3 or settings.relbench3)
