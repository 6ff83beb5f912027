"""A leaderboard as text: for a terminal, as Markdown, LaTeX, CSV or JSON lines, and in RelArena's schema."""

from collections.abc import Sequence
from typing import Any

from relbox.boards import documents
from relbox.boards.assembly import Leaderboard
from relbox.boards.documents import Best, Section
from relbox.boards.ranking import Board, BoardRow
from relbox.boards.relarena import relarena_rows
from relbox.boards.scores import Score
from relbox.boards.wording import MISSING, count, duration, listing, range_text
from relbox.core.errors import RelboxError
from relbox_sdk.metrics import METRICS

GRID_TASKS = 5
"""A terminal has room for the scores of so many tasks side by side."""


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
    return board.score_text(score) + score.spread_text


def _ordered_scores(board: Leaderboard) -> list[Score]:
    scores = (score for scores in board.scores.values() for score in scores)
    return sorted(scores, key=lambda score: (score.task, score.error, score.method))


def _run_ids(score: Score) -> list[str]:
    return [run.record.run_id if run.record else run.source for run in score.runs]


def score_cells(board: Leaderboard, score: Score) -> dict[str, str]:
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
        "Marks": count(score.failed_trials, "failed trial") if score.failed_trials else "",
    }


def _grid_cells(board: Leaderboard, method: str) -> dict[str, str]:
    headed = {f"{each.task}\n{METRICS[each.metric].title}": _with_spread(board, each) for each in board.scores[method]}
    return {"Method": method} | {heading.replace("/", "/\n", 1): text for heading, text in headed.items()}


def _sections(main: Leaderboard, *, scores: bool, grid: bool = True) -> list[Section]:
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


def terminal(board: Leaderboard, *, scores: bool = False) -> str:
    return documents.terminal(summary(board), _sections(board, scores=scores), board.all_notes)


def markdown(board: Leaderboard, *, scores: bool = False) -> str:
    return documents.markdown(summary(board), _sections(board, scores=scores), board.all_notes)


def latex(main: Leaderboard, *, scores: bool = False) -> str:
    """Without `scores`, each board is followed by a table with a line for each task, the best score in bold."""
    sections = _sections(main, scores=scores, grid=False)
    for board in () if scores else (main, *main.apart):
        by_task = zip(*(board.scores[row.method] for row in board.all.rows), strict=True)
        sections.append((_scores_title(board), [_task_cells(board, cells) for cells in by_task]))
    return documents.latex(summary(main), sections)


def _task_cells(board: Leaderboard, scores: Sequence[Score]) -> dict[str, str]:
    best = min(score.error for score in scores)
    # The space keeps a method that is called Task or Metric apart from those columns.
    texts = {f"{each.method} ": (Best if each.error == best else str)(_with_spread(board, each)) for each in scores}
    return {"Task": scores[0].task, "Metric": METRICS[scores[0].metric].title} | texts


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
    return documents.json_lines(_objects(board, scores=scores))


def csv_table(board: Leaderboard, *, scores: bool = False) -> str:
    return documents.csv_table(_objects(board, scores=scores))


def relarena_table(board: Leaderboard) -> str:
    """Every comparable run, also of methods and tasks that are not ranked, but no published figure."""
    runs = [(each.name, result) for each in board.entrants for result in each.results if result.source != "published"]
    if not runs:
        raise RelboxError("There are no runs to export: published figures have no trials.")
    return documents.csv_table([row for name, result in runs for row in relarena_rows(name, result)])
