"""`relbox report`."""

import argparse
from pathlib import Path

from relbox.cli.leaderboard import add_board_arguments, build, print_notes
from relbox.core.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="where the page and figures go")
    parser.add_argument("--summary", action="store_true", help="write only the text boards and the Elo figures")
    add_board_arguments(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    board = build(args)
    print_notes(board.all_notes)
    from relbox.boards.report.contents import write_report  # Help and refusals need not wait for matplotlib.

    *others, last = write_report(board, args.out, summary=args.summary)
    print(f"Wrote {last} and {len(others)} other files.")
    return 0
