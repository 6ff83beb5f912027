"""`relbox lock`."""

import argparse

from relbox.core.settings import Settings
from relbox.workflows.authoring.environment import lock


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD", help="a method folder with a requirements.in")


def run(args: argparse.Namespace, settings: Settings) -> int:
    for path in lock(args.method, settings):
        print(f"Wrote {path}")
    return 0
