"""`relbox reproduce`."""

import argparse

from relbox.cli import arguments
from relbox.core.console import printable
from relbox.core.options import Budget
from relbox.core.settings import Settings
from relbox.workflows.replay.reproduce import Request, reproduce


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_ID", help="a run's id or its start, or a file of `relbox export`")
    arguments.add_results(parser)
    parser.add_argument(
        "--mode",
        choices=["full", "refit", "scores"],
        default="full",
        help="replay everything (the default), replay the final fits only, or only score the stored predictions",
    )
    parser.add_argument(
        "--tolerance", type=float, default=0.001, help="for a score: absolute in AUC, relative in MAE; default: 0.001"
    )
    parser.add_argument("--task", metavar="FILE", help="where the task's YAML file is now")
    parser.add_argument("--method", help="a folder or built-in name with the recorded code, in place of the image")
    arguments.add_options(parser, Budget, "time_limit")
    arguments.add_data_state(parser)
    arguments.add_machine(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    given = {name: getattr(args, name) for name in ("run", "results", "mode", "tolerance", "task", "method")}
    comparison = reproduce(Request(**given, options=arguments.options_of(args)), arguments.settings_of(args, settings))
    record = comparison.record
    sameness = f"the same {record.rows.test} test predictions"
    if args.mode == "scores":
        sameness = "the stored predictions give the recorded scores"
    title = f"{record.method} on {record.task}, run {record.run_id}"
    if not comparison.differences:
        print(printable(f"identical: {title}: {sameness}, {record.metric} {record.test_score:.6f}"))
        return 0
    side = "within" if comparison.within_tolerance else "beyond"
    lines = [f"different, {side} the tolerance of {comparison.tolerance:g}: {title}", *comparison.differences]
    print(printable("\n  ".join(lines)))
    return 0 if comparison.within_tolerance else 1
