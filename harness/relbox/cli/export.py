"""`relbox export`."""

import argparse
import contextlib
from pathlib import Path

from relbox.cli import arguments
from relbox.core.files import check_writable
from relbox.core.settings import Settings
from relbox.records.store import find_run
from relbox.runtimes.docker import DockerRuntime
from relbox.workflows.replay.bundle import export_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_ID")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="for `relbox reproduce FILE`")
    arguments.add_results(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    folder = find_run(args.results, args.run)
    check_writable(args.out)
    with contextlib.closing(DockerRuntime(settings)) as runtime:
        export_run(folder, args.out, runtime)
    print(f"Wrote {args.out}. It holds no data and no weights.")
    return 0
