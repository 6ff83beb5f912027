"""`relbox bench`."""

import argparse

from relbox.cli import arguments
from relbox.core.options import Selection, Variant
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
    parser.add_argument(
        "--debug", action="store_true", help="run one fit in the foreground, where breakpoint() works; record nothing"
    )
    arguments.add_options(parser.add_argument_group("a variant, with its own row on boards"), Variant)
    arguments.add_budget(parser)
    arguments.add_machine(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    request = Benchmark(args.methods, **arguments.given(args, Benchmark))
    if args.debug:
        from relbox.workflows.bench.debug import debug

        return 0 if debug(request, settings) else 1
    return bench_and_print(request, settings, as_json=args.json, harness_in_container=args.harness == "container")
