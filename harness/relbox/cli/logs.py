"""`relbox logs`."""

import argparse
import json

from relbox.cli import arguments
from relbox.core.console import printable, say
from relbox.core.settings import Settings
from relbox.workflows.logs import read_logs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_ID", help="a run's id or its start")
    arguments.add_results(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object, with a key for each call")


def run(args: argparse.Namespace, settings: Settings) -> int:
    texts = read_logs(args.results, args.run)
    if args.json:
        print(json.dumps(texts))
    elif texts:
        print(printable("\n\n".join(f"== {title} ==\n{text.rstrip()}" for title, text in texts.items())))
    else:
        say("The method printed nothing in this run.")
    return 0
