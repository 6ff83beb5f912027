"""A leaderboard as text: for a terminal, as Markdown, CSV or JSON lines, and in RelArena's schema."""

import json
import re
import textwrap
from typing import Any

from tabulate import tabulate

from relbox.boards.assembly import Leaderboard
from relbox.boards.ranking import Board, BoardRow, Score
from relbox.boards.relarena import relarena_rows
from relbox.boards.wording import MISSING, count, duration, listing, one_line, score_text
from relbox.core.errors import RelboxError
from relbox.core.spreadsheets import csv_text
from relbox_sdk.metrics import METRICS

TITLES = {"models": "Models", "all": "Models and systems"}
GRID_TASKS = 5
"""A terminal has room for the scores of so many tasks side by side."""
_TEXT_COLUMNS = {"Method", "Marks", "Task", "Metric", "Runs"}
Table = list[dict[str, str]]


def summary(board: Leaderboard) -> str:
    runs = board.runs
    return (
        f"{count(len(board.all.rows), 'method')} on {count(len(board.tasks), 'task')}, {count(len(runs), 'run')}. "
        f"Profile: {listing(run.profile for run in runs)}. Data: {listing(run.data_state for run in runs)}."
    )


def board_cells(row: BoardRow) -> dict[str, str]:
    """A row as people read it, by column heading."""
    spread = row.mean_rank_best_seeds, row.mean_rank_worst_seeds
    return {
        "#": str(row.position),
        "Method": row.method,
        "Elo": _number(row.elo, ".0f"),
        "95% interval": MISSING if row.elo_low is None else f"{row.elo_low:.0f} to {row.elo_high:.0f}",
        "Mean rank": f"{row.mean_rank:.2f}",
        "Over seeds": "{:.2f} to {:.2f}".format(*spread) if row.runs > row.tasks else MISSING,
        "Win rate": _number(row.win_rate, ".0%"),
        "Norm. score": _number(row.normalised_score, ".3f"),
        "Time/task": duration(row.seconds_per_task),
        "Marks": ", ".join(row.marks),
    }


def _number(value: float | None, spec: str) -> str:
    return MISSING if value is None else format(value, spec)


def _with_spread(score: Score) -> str:
    return score_text(score.score) + ("" if score.seed_sd is None else f" ± {score.seed_sd:.2g}")


def _ordered_scores(board: Leaderboard) -> list[Score]:
    scores = (score for scores in board.scores.values() for score in scores)
    return sorted(scores, key=lambda score: (score.task, score.error, score.method))


def _run_ids(score: Score) -> list[str]:
    return [run.record.run_id if run.record else run.source for run in score.runs]


def score_cells(score: Score) -> dict[str, str]:
    failed = sum(run.failed_trials for run in score.runs)
    return {
        "Task": score.task,
        "Metric": METRICS[score.metric].title,
        "Method": score.method,
        "Score": _with_spread(score),
        "95% interval": MISSING if score.low is None else f"{score_text(score.low)} to {score_text(score.high)}",
        "Seeds": str(len(score.runs)),
        "Default": score_text(score.default_score),
        "Time": duration(score.seconds),
        "Runs": listing(_run_ids(score), limit=1),
        "Marks": count(failed, "failed trial") if failed else "",
    }


def _grid_cells(method: str, scores: list[Score]) -> dict[str, str]:
    headed = {f"{score.task}\n{METRICS[score.metric].title}": _with_spread(score) for score in scores}
    return {"Method": method} | {heading.replace("/", "/\n", 1): text for heading, text in headed.items()}


def _sections(board: Leaderboard, *, scores: bool) -> list[tuple[str, Table]]:
    sections = [(_title(each), [board_cells(row) for row in each.rows]) for each in board.distinct_boards]
    spread = " (mean ± standard deviation over seeds)" if len(board.runs) > len(board.tasks) * len(board.scores) else ""
    if scores:
        sections.append((f"Test scores{spread}", [score_cells(score) for score in _ordered_scores(board)]))
    elif len(board.tasks) <= GRID_TASKS:
        grid = [_grid_cells(row.method, board.scores[row.method]) for row in board.all.rows]
        sections.append((f"Test scores{spread}", grid))
    return sections


def _title(board: Board) -> str:
    return TITLES[board.name] + (f" (Elo of {board.anchor} = 1000)" if board.anchor and len(board.rows) > 1 else "")


def _table(rows: Table, *, markdown: bool) -> str:
    columns = [name for name in rows[0] if any(row[name] not in ("", MISSING) for row in rows)]
    escape = _markdown_text if markdown else one_line
    return tabulate(
        [[escape(row[name]) for name in columns] for row in rows],
        headers=[(" " if markdown else "\n").join(map(escape, name.split("\n"))) for name in columns],
        tablefmt="pipe" if markdown else "simple",
        colalign=["left" if name in _TEXT_COLUMNS else "right" for name in columns],
        disable_numparse=True,
    )


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text))


def terminal(board: Leaderboard, *, scores: bool = False) -> str:
    parts = [one_line(summary(board))]
    parts += [f"{one_line(title)}\n{_table(rows, markdown=False)}" for title, rows in _sections(board, scores=scores)]
    lines = []
    for note in board.notes:
        text, *command = note.lines()
        lines += [textwrap.fill(text, 110, subsequent_indent="  ", break_on_hyphens=False), *command]
    return "\n\n".join([*parts, "\n".join(["Notes", *lines])] if lines else parts) + "\n"


def markdown(board: Leaderboard, *, scores: bool = False) -> str:
    parts = [_markdown_text(summary(board))]
    for title, rows in _sections(board, scores=scores):
        parts += [f"## {_markdown_text(title)}", _table(rows, markdown=True)]
    parts += ["## Notes"] if board.notes else []
    for note in board.notes:
        parts += [f"- {_markdown_text(note.text)}", *([f"      {one_line(note.command)}"] if note.command else [])]
    return "\n\n".join(parts) + "\n"


def _objects(board: Leaderboard, *, scores: bool) -> list[dict[str, Any]]:
    if not scores:
        return [vars(row) for row in board.models.rows + board.all.rows]
    marks = {row.method: row.marks for row in board.all.rows}
    return [vars(score) | {"runs": _run_ids(score), "marks": marks[score.method]} for score in _ordered_scores(board)]


def json_lines(board: Leaderboard, *, scores: bool = False) -> str:
    return "".join(json.dumps(each) + "\n" for each in _objects(board, scores=scores))


def csv_table(board: Leaderboard, *, scores: bool = False) -> str:
    return _csv(_objects(board, scores=scores))


def relarena_table(board: Leaderboard) -> str:
    """Every comparable run, also of methods and tasks that are not ranked, but no published figure."""
    runs = [(each.name, result) for each in board.entrants for result in each.results if result.source != "published"]
    if not runs:
        raise RelboxError("There are no runs to export: published figures have no trials.")
    return _csv([row for name, result in runs for row in relarena_rows(name, result)])


def _csv(rows: list[dict[str, Any]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return csv_text([columns, *([_csv_cell(row.get(name)) for name in columns] for row in rows)])


def _csv_cell(value: Any) -> Any:
    return "; ".join(map(str, value)) if isinstance(value, tuple | list) else value
