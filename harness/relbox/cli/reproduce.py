"""`relbox reproduce`."""

import argparse
import contextlib
import dataclasses
from pathlib import Path

from relbox.cli import arguments
from relbox.core import archive
from relbox.core.console import printable
from relbox.core.errors import MethodError, RelboxError
from relbox.core.options import available_cpus
from relbox.core.settings import Settings
from relbox.records.record import Record
from relbox.records.store import find_run, read_record
from relbox.runtimes.registry import open_runtime
from relbox.workflows.replay import compare, inputs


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
    parser.add_argument("--time-limit", type=arguments.duration, metavar="DURATION", help="default: 24h")
    arguments.add_data_state(parser)
    arguments.add_machine(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    settings = arguments.settings_of(args, settings)
    exported = Path(args.run).is_file()
    with (
        archive.unpacked(Path(args.run), "a file of `relbox export`", settings)
        if exported
        else contextlib.nullcontext(find_run(args.results, args.run))
    ) as folder:
        record = read_record(folder)
        if record.status != "ok":
            raise RelboxError(f"Run {record.run_id} failed, so it has no result to reproduce: {record.error}")
        splits = inputs.recorded_data(record, args.results if exported else folder.parent, args.task, settings)
        comparison = compare.rescore(record, folder, splits)
        if args.mode == "scores" or comparison.differences:
            return _conclude(record, comparison, "the stored predictions give the recorded scores")
        options = dataclasses.replace(
            arguments.options_of(args),
            profile=record.profile,
            cpus=args.cpus or min(record.hardware.cpus, available_cpus()),
        )
        with open_runtime(args.runtime or record.runtime, settings) as runtime:
            if exported and runtime.name == "docker":
                from relbox.workflows.replay.bundle import load_image

                load_image(folder, runtime)
            method = inputs.recorded_method(record, runtime, options, args.method)
            try:
                comparison = compare.replay(
                    record,
                    folder,
                    splits,
                    method,
                    runtime,
                    options,
                    tolerance=args.tolerance,
                    with_trials=args.mode == "full",
                )
            except MethodError as error:
                raise RelboxError(f"{record.method} {error}") from None
    return _conclude(record, comparison, f"the same {record.rows.test} test predictions")


def _conclude(record: Record, comparison: compare.Comparison, sameness: str) -> int:
    title = f"{record.method} on {record.task}, run {record.run_id}"
    if not comparison.differences:
        print(printable(f"identical: {title}: {sameness}, {record.metric} {record.test_score:.6f}"))
        return 0
    side = "within" if comparison.within_tolerance else "beyond"
    lines = [f"different, {side} the tolerance of {comparison.tolerance:g}: {title}", *comparison.differences]
    print(printable("\n  ".join(lines)))
    return 0 if comparison.within_tolerance else 1
