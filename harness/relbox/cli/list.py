"""`relbox list`."""

import argparse
import json

from relbox.core.settings import Settings
from relbox.packaging.manifest import built_in_methods
from relbox.sources.suites import SUITES, TASK_TYPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace, settings: Settings) -> int:
    methods = {name: method.summary for name, method in built_in_methods().items()}
    if args.json:
        print(json.dumps({"methods": methods, "suites": SUITES, "tasks": TASK_TYPES}))
        return 0
    suites = {name: f"{len(tasks)} tasks" for name, tasks in SUITES.items()}
    tasks = {name: kind.replace("_", " ") for name, kind in TASK_TYPES.items()}
    for title, rows in (("Methods", methods), ("Suites", suites), ("Tasks", tasks)):
        print(title, *(f"  {name:28}{text}" for name, text in rows.items()), "", sep="\n")
    return 0
