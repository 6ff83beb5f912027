"""`relbox sweep`."""

import argparse
import dataclasses
import signal
from pathlib import Path

from relbox.cli import arguments
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.workflows.bench.job import make_job
from relbox.workflows.sweep import views
from relbox.workflows.sweep.file import Values, overlay, read_sweep
from relbox.workflows.sweep.groups import Cluster, Group
from relbox.workflows.sweep.survey import State
from relbox.workflows.sweep.sweep import look, sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "methods", nargs="+", metavar="METHOD", help="methods, or one TOML file; options given here replace the file's"
    )
    arguments.add_selection(parser)
    arguments.add_results(parser)
    parser.set_defaults(results=None)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--dry-run", action="store_true", help="list what would run and what is done; start nothing")
    only.add_argument("--status", action="store_true", help="count the runs in each state; start nothing")
    parser.add_argument("--retry-failed", action="store_true", help="also repeat runs that the method itself failed")
    parser.add_argument("--jobs", type=int, metavar="N", help="runs at a time, in equal shares of this machine")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each run")
    arguments.add_budget(parser)
    arguments.add_machine(parser)
    group = parser.add_argument_group("Slurm")
    group.add_argument("--slurm", action="store_true", help="submit a job for each run; the runtime is then apptainer")
    group.add_argument("--wait", action="store_true", help="return when the jobs have ended")
    group.add_argument(
        "--job-time", type=arguments.duration, metavar="DURATION", help="for each job; a longer run is requeued"
    )
    for name, jobs in (("--sbatch", "every job"), ("--gpu-sbatch", "the jobs that use a GPU")):
        group.add_argument(name, action="append", type=_option, metavar="NAME=VALUE", help=f"an option for {jobs}")


def run(args: argparse.Namespace, settings: Settings) -> int:
    given = {name: value for name, value in vars(args).items() if value is not None and value is not False}
    given = {name: value for name, value in given.items() if value != []}
    described: list[Values] = [{}]
    if any(text.lower().endswith(".toml") for text in args.methods):
        if len(args.methods) > 1:
            raise RelboxError("Give either methods or one sweep file.")
        described = read_sweep(Path(given.pop("methods")[0]))
    groups = [_group(argparse.Namespace(**vars(args) | overlay(each, given)), settings) for each in described]
    if args.dry_run or args.status:
        standings = look(groups)
    else:
        # Threads cannot be interrupted, so Ctrl-C ends the process at once. Nothing is lost, and the janitor tidies.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        standings = sweep(groups, retry_failed=args.retry_failed, wait=args.wait)
    if args.json:
        print(views.json_lines(standings, retry_failed=args.retry_failed))
    else:
        print(views.plan(standings, retry_failed=args.retry_failed) if args.dry_run else views.status(standings))
    good = (State.DONE, State.RUNNING, State.QUEUED)
    return 0 if args.dry_run or args.status or all(each.state in good for each in standings) else 1


def _option(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name, value


def _group(args: argparse.Namespace, settings: Settings) -> Group:
    cluster, parallel = None, 1 if args.jobs is None else args.jobs
    if args.slurm:
        common, gpu = (
            {name.removeprefix("--").replace("_", "-"): value for name, value in pairs or ()}
            for pairs in (args.sbatch, args.gpu_sbatch)
        )
        cluster = Cluster(cpus=args.cpus, job_seconds=args.job_time, sbatch=common, gpu_sbatch=gpu)
        args.cpus, args.runtime = None, args.runtime or "apptainer"
    elif args.sbatch or args.gpu_sbatch or args.job_time:
        raise RelboxError("Slurm's options were given without `--slurm`; add it, or leave them out.")
    options, results = arguments.options_of(args), args.results or Path("results")
    seeds = [0] if args.seed is None else args.seed
    job = make_job(args.methods, args.suite, args.task, seeds, options, results, read_only=args.dry_run or args.status)
    job = dataclasses.replace(job, bars=job.bars and not cluster)
    return Group(job=job, settings=arguments.settings_of(args, settings), parallel=parallel, cluster=cluster)
