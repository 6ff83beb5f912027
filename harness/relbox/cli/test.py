"""`relbox test`."""

import argparse

from relbox.core.settings import Settings
from relbox.workflows.authoring.environment import run_tests


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD", help="a built-in name or a method folder")
    parser.add_argument(
        "pytest_arguments", nargs=argparse.REMAINDER, metavar="...", help="for pytest; by default the method's folder"
    )


def run(args: argparse.Namespace, settings: Settings) -> int:
    return 0 if run_tests(args.method, args.pytest_arguments, settings) else 1
