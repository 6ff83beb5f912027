"""`relbox export`."""

import argparse
from pathlib import Path

from relbox.cli import arguments
from relbox.core.settings import Settings
from relbox.workflows.replay.bundle import export_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_ID")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="for `relbox reproduce FILE`")
    arguments.add_results(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    export_run(args.results, args.run, args.out, settings)
    print(f"Wrote {args.out}. It holds no data and no weights.")
    return 0
