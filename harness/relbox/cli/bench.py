"""`relbox bench`."""

import argparse

from relbox.cli import arguments
from relbox.core.settings import Settings
from relbox.runtimes.registry import open_runtime
from relbox.workflows.bench.job import admit, make_job, run_job
from relbox.workflows.bench.summary import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("methods", nargs="+", metavar="METHOD", help="a built-in name, a folder or an image")
    arguments.add_selection(parser)
    arguments.add_results(parser)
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
    job = make_job(args.methods, args.suite, args.task, args.seed or [0], arguments.options_of(args), args.results)
    with open_runtime(job.options.runtime, arguments.settings_of(args, settings)) as runtime:
        methods = admit(job, runtime)
        if args.harness == "container" and runtime.name == "docker":
            from relbox.workflows.bench.in_container import run_contained

            return run_contained(job, methods, runtime, as_json=args.json)
        return report(run_job(job, methods, runtime), as_json=args.json)
