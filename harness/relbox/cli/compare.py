"""`relbox compare`."""

import argparse
import sys

from relbox.boards.pair_formats import WRITERS
from relbox.boards.runs import Note
from relbox.cli.arguments import add_data_state, given
from relbox.cli.leaderboard import add_board_arguments, add_format, print_notes
from relbox.core.settings import Settings
from relbox.workflows.compare import CompareRequest, compare_with


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a row of the leaderboard, or a variant's label")
    parser.add_argument("b", metavar="B", help="the row whose scores are subtracted from A's")
    add_format(parser, list(WRITERS))
    add_data_state(parser)
    add_board_arguments(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    pair = compare_with(CompareRequest(args.a, args.b, **given(args, CompareRequest)), settings)
    print_notes([Note(pair.verdict), *pair.notes], args.format)
    sys.stdout.write(WRITERS[args.format](pair))
    return 0
