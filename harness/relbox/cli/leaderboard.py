"""`relbox leaderboard`, and the options that `relbox report` and `relbox compare` share with it."""

import argparse
import sys

from relbox.boards import formats
from relbox.boards.assembly import Leaderboard, leaderboard
from relbox.boards.choices import Choices, Conditions, Inputs, Subsets
from relbox.boards.runs import Note
from relbox.cli.arguments import add_options, given
from relbox.core.settings import Settings

WRITERS = {
    "table": formats.terminal,
    "markdown": formats.markdown,
    "latex": formats.latex,
    "csv": formats.csv_table,
    "json": formats.json_lines,
}


def add_board_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("what is read"), Inputs)
    add_options(parser.add_argument_group("subsets"), Subsets)
    add_options(parser.add_argument_group("where runs are not comparable"), Conditions)


def build(args: argparse.Namespace) -> Leaderboard:
    return leaderboard(**given(args, Choices))


def print_notes(notes: list[Note], output_format: str = "") -> None:
    """To standard error, unless the output holds them."""
    for note in [] if output_format in ("table", "markdown") else notes:
        print(*note.lines(), sep="\n", file=sys.stderr)


def add_format(parser: argparse.ArgumentParser, choices: list[str]) -> None:
    parser.add_argument("--format", choices=choices, default="table", help="default: table")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="the same as --format json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_format(parser, [*WRITERS, "relarena"])
    parser.add_argument("--scores", action="store_true", help="give each task's scores, with intervals and run ids")
    add_board_arguments(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    board = build(args)
    print_notes(board.all_notes, args.format)
    if args.format == "relarena":
        sys.stdout.write(formats.relarena_table(board))
    else:
        sys.stdout.write(WRITERS[args.format](board, scores=args.scores))
    return 0
