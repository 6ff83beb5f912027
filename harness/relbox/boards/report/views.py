"""Every board that the page can show, ranked here, so that its script only draws and sorts."""

from itertools import product
from typing import Any

import numpy as np

from relbox.boards import formats
from relbox.boards.assembly import Leaderboard
from relbox.boards.ranking import Board, BoardRow
from relbox.boards.report.answers import answers, disagreement
from relbox.boards.report.details import public_note, score_details
from relbox.boards.runs import KIND_TITLES, PER_ENTITY, PER_EVENT, kinds_text
from relbox.boards.scores import Score
from relbox.boards.significance import critical_difference, sign_test_in_words
from relbox.boards.tuning import method_curve
from relbox.boards.wording import duration, range_text
from relbox_sdk.metrics import METRICS


class Views:
    """Views refer to scores by their place in `cells`, and `details` has each score's dialog in the same order."""

    def __init__(self, main: Leaderboard) -> None:
        self.cells: list[dict[str, Any]] = []
        self.details: list[dict[str, Any]] = []
        self.views: list[dict[str, Any]] = []
        self.verdicts: dict[str, str] = {}
        """By the numbers of tasks won and lost."""
        self.choices: list[tuple[str, str, str, int]] = []
        """Scope, database and kind, each empty for the default, and the place in `views` of what they select."""
        self.kinds: dict[str, str] = {}
        self._places: dict[tuple[Any, ...], int] = {}
        self._add_scope("", main)
        for each in main.apart:
            if each.name == "unsealed":
                self._add_scope(each.name, each)

    def _add_scope(self, scope: str, whole: Leaderboard) -> None:
        runs = whole.one_run_by_task
        kinds = [kind for kind in KIND_TITLES if whole.tasks_of([kind])]
        if PER_EVENT not in kinds:
            kinds.remove(PER_ENTITY)
        kinds += [each.name for each in whole.apart if "+" in each.name]
        self.kinds |= {kind: kinds_text(kind.split("+")).capitalize() for kind in kinds}
        places: dict[frozenset[str], int | None] = {frozenset(runs): self._add_view(whole)}
        for database, kind in product(["", *sorted({run.database for run in runs.values()})], ["", *kinds]):
            of_kind = whole.tasks_of(kind.split("+")) if kind else runs
            tasks = frozenset(task for task in of_kind if database in ("", runs[task].database))
            if tasks and tasks not in places:
                subset = whole.subset(tasks)
                places[tasks] = self._add_view(subset) if subset else None
            if (place := places.get(tasks)) is not None:
                self.choices.append((scope, database, kind, place))

    def _add_view(self, leaderboard: Leaderboard) -> int:
        metrics = [METRICS[score.metric] for score in next(iter(leaderboard.scores.values()))]
        boards = {"all": leaderboard.all}
        if len(leaderboard.distinct_boards) > 1:
            boards["models"] = leaderboard.models
        view = {
            "summary": formats.summary(leaderboard),
            "notes": [public_note(note, leaderboard.choices.folder) for note in leaderboard.notes],
            "apart": [(each.name, each.title, each.all.rows[0].method) for each in leaderboard.apart],
            "tasks": [
                (task, metric.title, metric.higher_is_better, leaderboard.one_run_by_task[task].per_event)
                for task, metric in zip(leaderboard.tasks, metrics, strict=True)
            ],
            "methods": {row.method: self._method(leaderboard, row) for row in leaderboard.all.rows},
            "boards": {name: self._board(leaderboard, board) for name, board in boards.items()},
        }
        self.views.append(view)
        return len(self.views) - 1

    def _method(self, leaderboard: Leaderboard, row: BoardRow) -> dict[str, Any]:
        """What is the same on both boards."""
        scores = leaderboard.scores[row.method]
        seconds = [score.seconds for score in scores if score.seconds is not None]
        spread = (min(seconds, default=None), max(seconds, default=None))
        return {
            "kind": row.kind,
            "cells": [self._cell(leaderboard, score) for score in scores],
            "seconds": [(value and round(value, 3), duration(value)) for value in (row.seconds_per_task, *spread)],
            "tuned": (row.tuned_better, row.tuned_same, row.tuned_worse),
            "curve": [round(gain, 2) for gain in method_curve(scores)],
        }

    def _cell(self, leaderboard: Leaderboard, score: Score) -> int:
        text = leaderboard.score_text(score)
        key = (score.method, text, *map(id, score.runs))
        if key not in self._places:
            self._places[key] = len(self.cells)
            cell = {
                "score": score.score,
                "text": text,
                "interval": score.low is not None and range_text(score.low, score.high),
                "spread": score.seed_sd is not None and f"± {score.seed_sd:.2g}, {len(score.runs)} seeds",
                "failed": score.failed_trials,
                "recorded": any(run.record for run in score.runs),
            }
            self.cells.append({name: value for name, value in cell.items() if value or name == "score"})
            self.details.append(score_details(leaderboard, score))
        return self._places[key]

    def _board(self, leaderboard: Leaderboard, board: Board) -> dict[str, Any]:
        rows, won = board.rows, board.tasks_won
        for pair in set(zip(won.ravel().tolist(), won.T.ravel().tolist(), strict=True)):
            self.verdicts["{}-{}".format(*pair)] = sign_test_in_words(*pair)
        by_task = list(zip(*(leaderboard.scores[row.method] for row in rows), strict=True))
        return {
            "answers": answers(leaderboard, board),
            "anchor": board.anchor,
            "rows": [_row(row) for row in rows],
            "eloRange": board.elo_range,
            "front": [row.method for row in board.best_for_their_time],
            "winRates": np.rint(100 * board.win_rates).astype(int).tolist(),
            "tasksWon": won.tolist(),
            "beaten": np.rint(100 * leaderboard.shares_beaten(board)).astype(int).tolist(),
            "standings": ["".join(_standings(cells)) for cells in by_task],
            "criticalDifference": len(rows) > 1 and round(critical_difference(len(rows), len(by_task)), 3),
            "disagreement": disagreement(board),
        }


def _row(row: BoardRow) -> dict[str, Any]:
    """Each figure as its value and its text."""
    cells = formats.board_cells(row)
    return {
        "method": row.method,
        "position": row.position,
        "marks": row.marks,
        "elo": (row.elo, cells["Elo"]),
        "interval": row.elo_low is not None and (row.elo_low, row.elo_high, cells["95% interval"]),
        "rank": (row.mean_rank, cells["Mean rank"]),
        "seeds": row.mean_rank_best_seeds < row.mean_rank_worst_seeds and cells["Over seeds"],
        "wins": (row.win_rate, cells["Win rate"]),
        "norm": (row.normalised_score, cells["Norm. score"]),
    }


def _standings(cells: tuple[Score, ...]) -> list[str]:
    """A letter for each score of a task: b if it is the best, c if its interval holds the best, and otherwise a dot."""
    best = min(cells, key=lambda cell: cell.error)
    close = [cell.low is not None and cell.high is not None and cell.low <= best.score <= cell.high for cell in cells]
    return ["b" if cell.error == best.error else "c" if near else "." for cell, near in zip(cells, close, strict=True)]
