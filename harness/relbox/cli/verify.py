"""`relbox verify`."""

import argparse
import sys

from relbox.cli import arguments
from relbox.core.settings import Settings
from relbox.workflows.verify.command import verify_and_print


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD", help="a built-in name, a folder or an image")
    arguments.add_verification(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    return 0 if verify_and_print(args.method, arguments.options_of(args), settings, sys.stdout) else 1
