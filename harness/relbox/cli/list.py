"""`relbox list`."""

import argparse
import json

from relbox.core.settings import Settings
from relbox.workflows.listing import built_ins

_TASK_LINE = "{:42}{:26}{:>9}{:>15}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace, settings: Settings) -> int:
    listed = built_ins()
    if args.json:
        print(json.dumps(listed))
        return 0
    suites = {name: f"{len(tasks)} tasks" for name, tasks in listed["suites"].items()}
    for title, rows in (("Methods", listed["methods"]), ("Suites", suites)):
        print(title, *(f"  {name:28}{text}" for name, text in rows.items()), "", sep="\n")
    print(_TASK_LINE.format("Tasks", "kind", "test rows", "database rows", "licence"))
    for name, task in listed["details"].items():
        kind = task["task_type"].removesuffix("_classification") + (", per-event" if task["per_event"] else "")
        test_rows = f"{task['test_rows']:,}" if task["test_rows"] else "-"
        print(_TASK_LINE.format(f"  {name}", kind, test_rows, f"{task['database_rows']:,}", task["licence"]))
    return 0
