"""`relbox verify`."""

import argparse
import sys

from relbox.cli import arguments
from relbox.core.settings import Settings
from relbox.packaging.manifest import find_folder
from relbox.runtimes.registry import open_runtime
from relbox.workflows.verify.findings import report_findings
from relbox.workflows.verify.verify import verify


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD", help="a built-in name, a folder or an image")
    arguments.add_verification(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    find_folder(args.method)
    options = arguments.options_of(args)
    with open_runtime(options.runtime, settings) as runtime:
        return 0 if report_findings(verify(args.method, runtime, options), sys.stdout) else 1
