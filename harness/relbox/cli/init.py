"""`relbox init`."""

import argparse
import shlex
import sys
from pathlib import Path

from relbox.core.settings import Settings
from relbox.workflows.init import init


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="holds CSV, TSV, Parquet, DuckDB or SQLite files")
    parser.add_argument("--demo", action="store_true", help="write the demo database and its two tasks there instead")


def run(args: argparse.Namespace, settings: Settings) -> int:
    started = init(args.folder, settings, demo=args.demo)
    for path in started.written:
        print(f"Wrote {path}")
    for problem in started.problems:
        print(f"To settle: {problem}", file=sys.stderr)
    if started.task in started.written:
        step = "Next" if args.demo else "Check each line marked GUESS, then"
        print(f"{step}: relbox check {shlex.quote(str(started.task))}")
    return 0
