"""`relbox sweep`."""

import argparse
import signal

from relbox.cli import arguments
from relbox.core.options import Selection, Variant
from relbox.core.settings import Settings
from relbox.workflows.bench.request import Benchmark
from relbox.workflows.sweep import views
from relbox.workflows.sweep.request import Scheduling, make_groups
from relbox.workflows.sweep.survey import State
from relbox.workflows.sweep.sweep import survey_groups, sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "methods", nargs="+", metavar="METHOD", help="methods, or one TOML file; options given here replace the file's"
    )
    arguments.add_options(parser, Selection)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--dry-run", action="store_true", help="list what would run and what is done; start nothing")
    only.add_argument("--status", action="store_true", help="count the runs in each state; start nothing")
    parser.add_argument("--retry-failed", action="store_true", help="also repeat runs that the method itself failed")
    arguments.add_options(parser, Scheduling, "jobs")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each run")
    arguments.add_options(parser, Variant)
    arguments.add_budget(parser)
    arguments.add_machine(parser)
    group = parser.add_argument_group("Slurm")
    arguments.add_options(group, Scheduling, "slurm", "job_time", "sbatch", "gpu_sbatch")
    group.add_argument("--wait", action="store_true", help="return when the jobs have ended")


def run(args: argparse.Namespace, settings: Settings) -> int:
    given = arguments.given(args, Benchmark) | arguments.given(args, Scheduling)
    groups = make_groups(args.methods, given, settings, read_only=args.dry_run or args.status)
    if args.dry_run or args.status:
        statuses = survey_groups(groups)
    else:
        # Threads cannot be interrupted, so Ctrl-C ends the process at once. Nothing is lost, and the janitor tidies.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        statuses = sweep(groups, retry_failed=args.retry_failed, wait=args.wait)
    if args.json:
        print(views.json_lines(statuses, retry_failed=args.retry_failed))
    else:
        print(views.plan(statuses, retry_failed=args.retry_failed) if args.dry_run else views.status(statuses))
    good = (State.DONE, State.RUNNING, State.QUEUED)
    return 0 if args.dry_run or args.status or all(each.state in good for each in statuses) else 1
