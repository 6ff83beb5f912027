"""Which figures a leaderboard gets, and writing the report's folder."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from relbox.boards import formats
from relbox.boards.assembly import Leaderboard
from relbox.boards.report import figures
from relbox.boards.report.page import page
from relbox.boards.report.style import render
from relbox.boards.runs import KIND_TITLES
from relbox.core.files import atomic

PAGE = "index.html"
_FOR_EACH_BOARD = {
    "elo": figures.elo,
    "win-rates": figures.win_rates,
    "critical-difference": figures.critical_differences,
    "cost": figures.cost,
}
_FOR_ALL = {
    "scores": figures.scores,
    "tuning": figures.tuning,
    "tuning-curves": figures.tuning_curves,
    "runtimes": figures.runtimes,
}
_BOARD_FIGURE = re.compile(
    rf"({'|'.join(_FOR_EACH_BOARD)})-(({'|'.join(KIND_TITLES)}|unsealed)[-+])*(models|all)\.(png|svg)"
)


def _figures(main: Leaderboard, *, summary: bool) -> Iterator[tuple[str, partial]]:
    """By file name. A leaderboard apart gets only its Elo figures."""
    for leaderboard in (main, *main.apart):
        for board in leaderboard.distinct_boards:
            for subject, draw in _FOR_EACH_BOARD.items():
                if len(board.rows) > 1 and (subject == "elo" or (leaderboard is main and not summary)):
                    yield f"{subject}-{board.name}", partial(draw, board)
    if not summary:
        yield from ((subject, partial(draw, main)) for subject, draw in _FOR_ALL.items())


def write_report(leaderboard: Leaderboard, out: Path, *, summary: bool = False) -> list[Path]:
    """Write the text boards and the Elo figures, and unless `summary` the page and all other figures."""
    files = {
        "leaderboard.md": formats.markdown(leaderboard).encode(),
        "leaderboard.csv": formats.csv_table(leaderboard).encode(),
        "scores.csv": formats.csv_table(leaderboard, scores=True).encode(),
    }
    for name, drawing in _figures(leaderboard, summary=summary):
        files |= {f"{name}.{kind}": content for kind, content in render(drawing).items()}
    if not summary:
        files[PAGE] = page(leaderboard, {name: files[name] for name in files if name.endswith(".svg")}).encode()
    # A board that is gone must not leave its figures to be taken for current ones.
    for path in out.glob("*-*.*"):
        if _BOARD_FIGURE.fullmatch(path.name):
            path.unlink()
    for name, content in files.items():
        with atomic(out / name) as partial_file:
            partial_file.write_bytes(content)
    return [out / name for name in files]
