"""`relbox reproduce`."""

import argparse

from relbox.cli import arguments
from relbox.core.console import printable
from relbox.core.options import Machine
from relbox.core.settings import Settings
from relbox.workflows.replay.comparison import Comparison
from relbox.workflows.replay.reproduce import Replay, reproduce


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN_ID", help="a run's id or its start, a file of `relbox export`, or a folder of runs"
    )
    arguments.add_results(parser)
    arguments.add_options(parser, Replay)
    arguments.add_data_state(parser)
    arguments.add_machine(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    replay, machine = Replay(**arguments.given(args, Replay)), Machine(**arguments.given(args, Machine))
    held = []
    for found in reproduce(args.run, args.results, replay, machine, arguments.settings_of(args, settings)):
        print(printable(f"refused: {found}" if isinstance(found, str) else _text(found)), flush=True)
        held.append(not isinstance(found, str) and found.within_tolerance)
    if len(held) > 1:
        print(f"{sum(held)} of {len(held)} runs hold.")
    return 0 if all(held) else 1


def _text(comparison: Comparison) -> str:
    record = comparison.record
    title = f"{record.name} on {record.task}, run {record.run_id}"
    if comparison.differences:
        side = "within" if comparison.within_tolerance else "beyond"
        verdict = f"different, {side} the tolerance of {comparison.tolerance:g}: {title}"
    else:
        sameness = "the stored predictions give the recorded scores"
        if comparison.refitted:
            sameness = f"the same {record.rows.test} test predictions"
        verdict = f"identical: {title}: {sameness}, {record.metric} {record.test_score:#.6g}"
    return "\n  ".join([verdict, *comparison.differences, *comparison.remarks])
