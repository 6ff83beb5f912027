"""`relbox prepare`."""

import argparse

from relbox.cli import arguments
from relbox.core.options import Selection
from relbox.core.settings import Settings
from relbox.workflows.bench.request import Benchmark
from relbox.workflows.prepare import prepare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Pass `--gpus` if the runs will, because it chooses the image. Only a method that needs one uses it."
    )
    parser.add_argument("methods", nargs="+", metavar="METHOD", help="a built-in name, a folder or an image")
    arguments.add_options(parser, Selection, "suite", "tasks", "seeds", "relbench3")
    arguments.add_budget(parser)
    arguments.add_machine(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    return 0 if prepare(Benchmark(args.methods, **arguments.given(args, Benchmark)), settings) else 1
