"""`relbox init`."""

import argparse
import shlex
import sys
from pathlib import Path

from relbox.core.settings import Settings
from relbox.workflows.init import init


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a folder of tables; a CSV, Parquet, Excel, SQLite or DuckDB file; or postgresql://USER@HOST/DATABASE",
    )
    parser.add_argument(
        "--out", metavar="FOLDER", type=Path, help="where to write (default: beside the tables, or here)"
    )
    parser.add_argument(
        "--demo", action="store_true", help="write the demo database and its two tasks in that folder instead"
    )


def run(args: argparse.Namespace, settings: Settings) -> int:
    started = init(args.source, settings, out=args.out, demo=args.demo)
    for path in started.written:
        print(f"Wrote {path}")
    for problem in started.problems:
        print(f"To settle: {problem}", file=sys.stderr)
    if started.task in started.written:
        step = "Next" if args.demo else "Check each line marked GUESS, then"
        print(f"{step}: relbox check {shlex.quote(str(started.task))}")
    return 0
