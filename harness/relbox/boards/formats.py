"""A leaderboard as text: for a terminal, as Markdown, LaTeX, CSV or JSON lines, and in RelArena's schema."""

import json
import re
import textwrap
from collections.abc import Collection
from typing import Any, Literal

from relbox.boards.assembly import Leaderboard
from relbox.boards.ranking import Board, BoardRow
from relbox.boards.relarena import relarena_rows
from relbox.boards.scores import Score
from relbox.boards.wording import MISSING, count, duration, listing, one_line, range_text
from relbox.core.errors import RelboxError
from relbox.core.spreadsheets import csv_text
from relbox_sdk.metrics import METRICS

GRID_TASKS = 5
"""A terminal has room for the scores of so many tasks side by side."""
LATEX_ESCAPES = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # At the start of a row, these would be read as options of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
_TEXT_COLUMNS = {"Method", "Marks", "Task", "Metric", "Runs"}
Table = list[dict[str, str]]
Style = Literal["table", "markdown", "latex"]


def summary(board: Leaderboard) -> str:
    runs = board.runs
    return (
        f"{count(len(board.all.rows), 'method')} on {count(len(board.tasks), 'task')}, {count(len(runs), 'run')}. "
        f"Profile: {listing(run.profile for run in runs)}. Data: {listing(run.data_state for run in runs)}."
        + (" Sealed." if all(run.sealed for run in runs) else "")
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


def _with_spread(board: Leaderboard, score: Score) -> str:
    return board.score_text(score) + ("" if score.seed_sd is None else f" ± {score.seed_sd:.2g}")


def _ordered_scores(board: Leaderboard) -> list[Score]:
    scores = (score for scores in board.scores.values() for score in scores)
    return sorted(scores, key=lambda score: (score.task, score.error, score.method))


def _run_ids(score: Score) -> list[str]:
    return [run.record.run_id if run.record else run.source for run in score.runs]


def score_cells(board: Leaderboard, score: Score) -> dict[str, str]:
    failed = sum(run.failed_trials for run in score.runs)
    return {
        "Task": score.task,
        "Metric": METRICS[score.metric].title,
        "Method": score.method,
        "Score": _with_spread(board, score),
        "95% interval": range_text(score.low, score.high),
        "Seeds": str(len(score.runs)),
        "Default": board.score_texts[score.task][score.default_score],
        "Time": duration(score.seconds),
        "Runs": listing(_run_ids(score), limit=1),
        "Marks": count(failed, "failed trial") if failed else "",
    }


def _grid_cells(board: Leaderboard, method: str) -> dict[str, str]:
    headed = {f"{each.task}\n{METRICS[each.metric].title}": _with_spread(board, each) for each in board.scores[method]}
    return {"Method": method} | {heading.replace("/", "/\n", 1): text for heading, text in headed.items()}


def _sections(main: Leaderboard, *, scores: bool, grid: bool = True) -> list[tuple[str, Table]]:
    sections = []
    for board in (main, *main.apart):
        sections += [(_title(board, each), [board_cells(row) for row in each.rows]) for each in board.distinct_boards]
        if scores:
            sections.append((_scores_title(board), [score_cells(board, score) for score in _ordered_scores(board)]))
        elif grid and len(board.tasks) <= GRID_TASKS:
            sections.append((_scores_title(board), [_grid_cells(board, row.method) for row in board.all.rows]))
    return sections


def _heading(board: Leaderboard, text: str) -> str:
    return f"{board.title}: {text[0].lower()}{text[1:]}" if board.title else text


def _title(leaderboard: Leaderboard, board: Board) -> str:
    title = "Models" if board is leaderboard.models else "Models and systems"
    tasks = f" on {count(len(leaderboard.tasks), 'task')}" if leaderboard.title else ""
    anchor = f" (Elo of {board.anchor} = 1000)" if board.anchor and len(board.rows) > 1 else ""
    return _heading(leaderboard, title + tasks + anchor)


def _scores_title(board: Leaderboard) -> str:
    spread = " (mean ± standard deviation over seeds)" if len(board.runs) > len(board.tasks) * len(board.scores) else ""
    return _heading(board, f"Test scores{spread}")


def table(rows: Table, style: Style, left: Collection[str] = _TEXT_COLUMNS) -> str:
    """Rows by column heading, escaped, and without the columns that are empty. Those in `left` are aligned left."""
    columns = [name for name in rows[0] if any(row[name] not in ("", MISSING) for row in rows)]
    escape = {"table": one_line, "markdown": _markdown_text, "latex": _latex_text}[style]
    lines = [[escape(row[name]) for name in columns] for row in rows]
    if style == "latex":
        return _tabular(columns, lines, left)
    from tabulate import tabulate  # The other formats need not wait for it.

    return tabulate(
        lines,
        headers=[(" " if style == "markdown" else "\n").join(map(escape, name.split("\n"))) for name in columns],
        tablefmt="pipe" if style == "markdown" else "simple",
        colalign=["left" if name in left else "right" for name in columns],
        disable_numparse=True,
    )


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text))


def terminal(board: Leaderboard, *, scores: bool = False) -> str:
    parts = [one_line(summary(board))]
    parts += [f"{one_line(title)}\n{table(rows, 'table')}" for title, rows in _sections(board, scores=scores)]
    lines = []
    for note in board.all_notes:
        text, *command = note.lines()
        lines += [textwrap.fill(text, 110, subsequent_indent="  ", break_on_hyphens=False), *command]
    return "\n\n".join([*parts, "\n".join(["Notes", *lines])] if lines else parts) + "\n"


def markdown(board: Leaderboard, *, scores: bool = False) -> str:
    parts = [_markdown_text(summary(board))]
    for title, rows in _sections(board, scores=scores):
        parts += [f"## {_markdown_text(title)}", table(rows, "markdown")]
    parts += ["## Notes"] if board.all_notes else []
    for note in board.all_notes:
        parts += [f"- {_markdown_text(note.text)}", *([f"      {one_line(note.command)}"] if note.command else [])]
    return "\n\n".join(parts) + "\n"


def latex(main: Leaderboard, *, scores: bool = False) -> str:
    """Each table as a `tabular` under a comment. Without `scores`, a line holds a task's scores, the best in bold."""
    tables = [(title, table(rows, "latex")) for title, rows in _sections(main, scores=scores, grid=False)]
    for board in () if scores else (main, *main.apart):
        methods, lines = [row.method for row in board.all.rows], []
        for cells in zip(*(board.scores[method] for method in methods), strict=True):
            best = min(cell.error for cell in cells)
            texts = [(_latex_text(_with_spread(board, cell)), cell.error == best) for cell in cells]
            names = map(_latex_text, (cells[0].task, METRICS[cells[0].metric].title))
            lines.append([*names, *(rf"\textbf{{{text}}}" if bold else text for text, bold in texts)])
        tables.append((_scores_title(board), _tabular(["Task", "Metric", *methods], lines, _TEXT_COLUMNS)))
    top = f"% {one_line(summary(main))} Needs \\usepackage{{booktabs}}.\n"
    return top + "".join(f"\n% {one_line(title)}\n{text}\n" for title, text in tables)


def _tabular(columns: list[str], lines: list[list[str]], left: Collection[str]) -> str:
    header, *body = (" & ".join(cells) + r" \\" for cells in [list(map(_latex_text, columns)), *lines])
    alignment = "".join("l" if name in left else "r" for name in columns)
    top = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*top, *body, r"\bottomrule", r"\end{tabular}"])


def _latex_text(text: str) -> str:
    return "".join(LATEX_ESCAPES.get(letter, letter) for letter in one_line(text))


def _objects(main: Leaderboard, *, scores: bool) -> list[dict[str, Any]]:
    boards = [main, *main.apart]
    if not scores:
        return [vars(row) for board in boards for row in board.models.rows + board.all.rows]
    objects: dict[tuple[str, str, bool], dict[str, Any]] = {}
    for board in boards:
        marks = {row.method: row.marks for row in board.all.rows}
        for score in _ordered_scores(board):
            values = vars(score) | {"runs": _run_ids(score), "marks": marks[score.method]}
            objects.setdefault((score.task, score.method, score.sealed), values)
    return list(objects.values())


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
