"""`relbox list`."""

import argparse
import json

from relbox.core.settings import Settings
from relbox.workflows.listing import built_ins


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace, settings: Settings) -> int:
    listed = built_ins()
    if args.json:
        print(json.dumps(listed))
        return 0
    suites = {name: f"{len(tasks)} tasks" for name, tasks in listed["suites"].items()}
    tasks = {name: kind.replace("_", " ") for name, kind in listed["tasks"].items()}
    for title, rows in (("Methods", listed["methods"]), ("Suites", suites), ("Tasks", tasks)):
        print(title, *(f"  {name:28}{text}" for name, text in rows.items()), "", sep="\n")
    return 0
