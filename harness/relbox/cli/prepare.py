"""`relbox prepare`."""

import argparse
from pathlib import Path

from relbox.cli import arguments
from relbox.core.console import say
from relbox.core.errors import MethodError
from relbox.core.settings import Settings
from relbox.runtimes.registry import open_runtime
from relbox.workflows.bench.job import admit, make_job
from relbox.workflows.sweep.preparation import prepare_task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "No GPU is used. Pass `--gpus` if the runs will, because it chooses the image."
    parser.add_argument("methods", nargs="+", metavar="METHOD", help="a built-in name, a folder or an image")
    arguments.add_selection(parser)
    arguments.add_budget(parser)
    arguments.add_machine(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    job = make_job(args.methods, args.suite, args.task, [0], arguments.options_of(args), Path(), read_only=True)
    status = 0
    with open_runtime(job.options.runtime, arguments.settings_of(args, settings)) as runtime:
        for method in admit(job, runtime, prepare_only=True):
            for task in job.tasks:
                try:
                    prepare_task(job, method, task, runtime)
                except MethodError as error:
                    say(f"FAILED: {error}")
                    status = 1
    return status
