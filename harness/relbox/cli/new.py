"""`relbox new`."""

import argparse
import shlex
from pathlib import Path

from relbox.core.settings import Settings
from relbox.workflows.authoring.new import write_new_method


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder; it names the method")


def run(args: argparse.Namespace, settings: Settings) -> int:
    name, quoted = write_new_method(args.folder), shlex.quote(str(args.folder))
    print(f"Wrote the method {name}. Edit {args.folder / 'model.py'}, then:")
    print(f"  relbox test {quoted}\n  relbox bench {quoted}\n  relbox publish {quoted} REPOSITORY")
    return 0
