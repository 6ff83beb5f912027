"""`relbox build`."""

import argparse

from relbox.cli import arguments
from relbox.core.options import Machine
from relbox.core.settings import Settings
from relbox.workflows.build import build


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("methods", nargs="*", metavar="METHOD", help="a built-in name or a method folder")
    parser.add_argument("--harness", action="store_true", help="build the harness's own image, for Compose")
    parser.add_argument("--flavour", choices=["cpu", "cuda"], default="cpu", help="the build of torch; default: cpu")
    arguments.add_options(parser, Machine, "runtime")


def run(args: argparse.Namespace, settings: Settings) -> int:
    for name in build(args.methods, args.flavour, args.runtime, settings, harness=args.harness):
        print(name)
    return 0
