"""`relbox bench`."""

import argparse

from relbox.cli import arguments
from relbox.core.options import Selection
from relbox.core.settings import Settings
from relbox.workflows.bench.request import Benchmark, bench_and_print


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("methods", nargs="+", metavar="METHOD", help="a built-in name, a folder or an image")
    arguments.add_options(parser, Selection)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each run")
    parser.add_argument(
        "--harness",
        choices=["host", "container"],
        default="host",
        help="with the docker runtime, `container` runs the harness in its own image too",
    )
    arguments.add_budget(parser)
    arguments.add_machine(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    request = Benchmark(args.methods, **arguments.given(args, Benchmark))
    return bench_and_print(request, settings, as_json=args.json, harness_in_container=args.harness == "container")
