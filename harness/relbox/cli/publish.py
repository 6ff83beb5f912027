"""`relbox publish`."""

import argparse

from relbox.cli import arguments
from relbox.core.settings import Settings
from relbox.workflows.authoring.publish import publish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD", help="a built-in name, a folder or a local image")
    parser.add_argument("repository", metavar="REPOSITORY", help="such as registry.example.org/me/method, or with :TAG")
    arguments.add_verification(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    print(publish(args.method, args.repository, arguments.options_of(args), settings))
    return 0
