"""`relbox leaderboard`, and the options that `relbox report` shares with it."""

import argparse
import dataclasses
import sys
from pathlib import Path

from relbox.boards import Leaderboard, formats, leaderboard
from relbox.boards.comparable import MIXABLE, Choices
from relbox.boards.entrants import DEFAULT_FOLDER
from relbox.boards.runs import TASK_TYPES
from relbox.core.settings import Settings

WRITERS = {
    "table": formats.terminal,
    "markdown": formats.markdown,
    "csv": formats.csv_table,
    "json": formats.json_lines,
}


def add_board_arguments(parser: argparse.ArgumentParser) -> None:
    def repeated(
        group: argparse._ArgumentGroup, option: str, dest: str, metavar: str, text: str, kind: type = str
    ) -> None:
        group.add_argument(
            option, dest=dest, metavar=metavar, help=text, type=kind, action="extend", nargs="+", default=[]
        )

    group = parser.add_argument_group("what is read")
    group.add_argument("--results", metavar="DIR", type=Path, default=DEFAULT_FOLDER, help="default: results")
    repeated(group, "--import", "imports", "FILE", "add the runs in a RelArena results CSV", Path)
    group.add_argument("--paper", action="store_true", help="add the scores that the RelArena paper prints")

    group = parser.add_argument_group("subsets")
    repeated(group, "--method", "methods", "NAME", "only these methods")
    repeated(group, "--task", "tasks", "DATABASE/TASK", "exactly these tasks")
    repeated(group, "--database", "databases", "NAME", "only the tasks of these databases")
    group.add_argument("--task-type", choices=sorted(TASK_TYPES.values()), help="only the tasks of this type")
    repeated(group, "--seed", "seeds", "N", "only these seeds", int)
    group.add_argument(
        "--cover",
        choices=["most", "all", "shared"],
        help="rank on the tasks that most methods have finished (the default), on all, or on those that every one has",
    )

    group = parser.add_argument_group("where runs are not comparable")
    group.add_argument("--profile", metavar="NAME", help="default: the one with most scores")
    group.add_argument("--trials", metavar="N", type=int, help="the runs made with this trial budget")
    repeated(group, "--data", "data", "STATE", "a data state or the start of a fingerprint, for the tasks that have it")
    repeated(group, "--version", "versions", "VERSION", "the start of a method's version; default: its newest")
    group.add_argument(
        "--mix", choices=MIXABLE, action="extend", nargs="+", default=[], help="let runs that differ so share a board"
    )


def build(args: argparse.Namespace) -> Leaderboard:
    choices = {field.name: getattr(args, field.name) for field in dataclasses.fields(Choices)}
    return leaderboard(args.results, imports=args.imports, paper=args.paper, **choices)


def print_notes(board: Leaderboard) -> None:
    for note in board.notes:
        print(*note.lines(), sep="\n", file=sys.stderr)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=[*WRITERS, "relarena"], default="table", help="default: table")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="the same as --format json")
    parser.add_argument("--scores", action="store_true", help="give each task's scores, with intervals and run ids")
    add_board_arguments(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    board = build(args)
    if args.format not in ("table", "markdown"):
        print_notes(board)
    if args.format == "relarena":
        sys.stdout.write(formats.relarena_table(board))
    else:
        sys.stdout.write(WRITERS[args.format](board, scores=args.scores))
    return 0
