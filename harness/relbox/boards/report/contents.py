"""Which figures a leaderboard gets, what each says, and writing the report's folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from relbox.boards import Leaderboard, formats
from relbox.boards.ranking import Board
from relbox.boards.report import figures
from relbox.boards.report.page import Picture, page
from relbox.boards.report.style import render
from relbox.core.files import atomic

PAGE = "index.html"
CAPTIONS = {
    "elo": (
        "Elo",
        "400 points ahead means winning ten tasks for each one lost. Whiskers are 95% intervals from resampling "
        "five or more tasks; an arrow runs off the scale. Systems are hatched.",
    ),
    "win-rates": ("Head to head", "How often the row's method beats the column's. A tie is half a win."),
    "critical-difference": (
        "Which gaps are real",
        "A bar joins methods whose mean ranks the Nemenyi test cannot tell apart at the 5% level.",
    ),
    "cost": (
        "Quality against cost",
        "Up and to the left is better. No method is both faster and better than one on the dashed line.",
    ),
    "tuning": (
        "Tuned against default",
        "The test score of the configuration chosen on validation, against that of the method's default.",
    ),
    "runtimes": (
        "Runtime",
        "The least, quartiles, median and most over tasks, for a whole run: every trial, refit and prediction, and "
        "preprocessing where it was recorded.",
    ),
    "scores": ("Scores", "Each method's test score on each task."),
}


@dataclass(frozen=True)
class _Planned:
    subject: str
    board: str | None
    """None for a figure that is the same on both boards."""
    draw: partial

    @property
    def name(self) -> str:
        return f"{self.subject}-{self.board}" if self.board else self.subject


def _plan(leaderboard: Leaderboard) -> Iterator[_Planned]:
    for board in leaderboard.distinct_boards:
        yield from _board_plan(board)
    rows = leaderboard.all.rows
    if tuned := [row for row in rows if row.tuned_better + row.tuned_same + row.tuned_worse]:
        yield _Planned("tuning", None, partial(figures.tuning, tuned))
    if timed := [row for row in rows if row.seconds_per_task is not None]:
        yield _Planned("runtimes", None, partial(figures.runtimes, leaderboard, timed))
    yield _Planned("scores", None, partial(figures.scores, leaderboard))


def _board_plan(board: Board) -> Iterator[_Planned]:
    if len(board.rows) < 2:
        return
    yield _Planned("elo", board.name, partial(figures.elo, board))
    yield _Planned("win-rates", board.name, partial(figures.win_rates, board))
    yield _Planned("critical-difference", board.name, partial(figures.critical_differences, board))
    if len(timed := [row for row in board.rows if row.seconds_per_task is not None]) > 1:
        yield _Planned("cost", board.name, partial(figures.cost, timed))


def write_report(leaderboard: Leaderboard, out: Path, *, summary: bool = False) -> list[Path]:
    """Write the text boards and the Elo figures, and unless `summary` the page and all other figures."""
    files = {
        "leaderboard.md": formats.markdown(leaderboard).encode(),
        "leaderboard.csv": formats.csv_table(leaderboard).encode(),
        "scores.csv": formats.csv_table(leaderboard, scores=True).encode(),
    }
    pictures = []
    for planned in _plan(leaderboard):
        if not summary or planned.subject == "elo":
            rendered = render(planned.draw)
            files |= {f"{planned.name}.{kind}": content for kind, content in rendered.items()}
            title, caption = CAPTIONS[planned.subject]
            pictures.append(Picture(planned.name, planned.board, title, caption, rendered["svg"], rendered["png"]))
    if not summary:
        files[PAGE] = page(leaderboard, pictures).encode()
    # A board that is gone must not leave its figures to be taken for current ones.
    for subject, board, kind in product(CAPTIONS, formats.TITLES, ("png", "svg")):
        (out / f"{subject}-{board}.{kind}").unlink(missing_ok=True)
    for name, content in files.items():
        with atomic(out / name) as partial_file:
            partial_file.write_bytes(content)
    return [out / name for name in files]
