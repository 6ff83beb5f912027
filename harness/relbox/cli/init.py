"""`relbox init`."""

import argparse
import shlex
import sys
from pathlib import Path

from relbox.core.settings import Settings
from relbox.sources.user import DEMO_TASKS, write_demo
from relbox.sources.user.draft.writing import write_draft


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="holds CSV, TSV, Parquet, DuckDB or SQLite files")
    parser.add_argument("--demo", action="store_true", help="write the demo database and its two tasks there instead")


def run(args: argparse.Namespace, settings: Settings) -> int:
    if args.demo:
        written, problems = write_demo(args.folder), list[str]()
        task, step = args.folder / f"{DEMO_TASKS[0]}.yaml", "Next"
    else:
        written, problems = write_draft(args.folder, settings.cache)
        task, step = args.folder / "task.yaml", "Check each line marked GUESS, then"
    for path in written:
        print(f"Wrote {path}")
    for problem in problems:
        print(f"To settle: {problem}", file=sys.stderr)
    if task in written:
        print(f"{step}: relbox check {shlex.quote(str(task))}")
    return 0
