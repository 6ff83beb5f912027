"""The numbers of a board. Seeds are averaged first, so that every task weighs the same."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relbox.boards.entrants import Entrant
from relbox.boards.runs import BoardRun
from relbox.boards.wording import count, listing
from relbox_sdk.metrics import METRICS

ANCHOR = "constant-global"
_REACH = 500
INTERVAL_TASKS = 5
"""With fewer, over 1% of resamples are one task repeated, and the interval's ends say nothing about the methods."""


@dataclass(frozen=True, kw_only=True)
class Score:
    """One method on one task, as the mean of its seeds."""

    task: str
    metric: str
    data_state: str
    method: str
    score: float
    low: float | None
    """The 95% interval from resampling entities: with several seeds, the mean of their bounds."""
    high: float | None
    seed_scores: tuple[float, ...]
    seed_sd: float | None
    default_score: float | None
    """None for a method that tries only one configuration on every task."""
    seconds: float | None
    runs: Sequence[BoardRun]

    @property
    def error(self) -> float:
        return METRICS[self.metric].error(self.score)


@dataclass(frozen=True, kw_only=True)
class BoardRow:
    board: str
    position: int
    method: str
    kind: str
    elo: float | None
    """None if there is nobody to compare with."""
    elo_low: float | None
    """The 95% interval from resampling tasks. None for too few tasks."""
    elo_high: float | None
    mean_rank: float
    mean_rank_best_seeds: float
    """With the method's best seed on every task, against the others' means."""
    mean_rank_worst_seeds: float
    win_rate: float | None
    normalised_score: float | None
    """1 for a task's best score and 0 for its worst, averaged over tasks."""
    seconds_per_task: float | None
    tasks: int
    runs: int
    tuned_better: int
    tuned_same: int
    tuned_worse: int
    profile: str
    version: str
    marks: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    rows: list[BoardRow]
    """Best first."""
    win_rates: np.ndarray
    """How often the method of each row beats that of each column, in the order of `rows`. A tie is half a win."""
    anchor: str | None
    """The entrant whose Elo is 1000. Without one, the mean Elo is."""

    def named(self, name: str) -> "Board":
        return replace(self, name=name, rows=[replace(row, board=name) for row in self.rows])

    @property
    def elo_range(self) -> tuple[float, float]:
        """What a picture shows. A resample with a clean sweep can put an interval's end thousands of points away."""
        ratings = [row.elo or 0 for row in self.rows]
        ends = [end for row in self.rows for end in (row.elo_low, row.elo_high) if end is not None] + ratings
        return max(min(ends), min(ratings) - _REACH), min(max(ends), max(ratings) + _REACH)

    @property
    def unbounded_gaps(self) -> list[int]:
        """Each index from which all methods lost every task to all those above. No finite Elo fits such a gap."""
        return [index for index in range(1, len(self.rows)) if (self.win_rates[:index, index:] == 1).all()]


def score_of(entrant: Entrant, task: str) -> Score:
    runs = entrant.finished[task]
    scores = tuple(run.test_score for run in runs if run.test_score is not None)
    return Score(
        task=task,
        metric=runs[0].metric,
        data_state=listing(run.data_state for run in runs),
        method=entrant.name,
        score=statistics.mean(scores),
        low=_mean([run.test_interval and run.test_interval[0] for run in runs]),
        high=_mean([run.test_interval and run.test_interval[1] for run in runs]),
        seed_scores=scores,
        seed_sd=statistics.stdev(scores) if len(scores) > 1 else None,
        default_score=_mean([run.default_test_score for run in runs]) if entrant.tunes else None,
        seconds=_mean([run.total_seconds for run in runs]),
        runs=runs,
    )


def _mean(values: Sequence[float | None]) -> float | None:
    """Exact, so that equal scores still tie whatever the number of seeds. None if any value is."""
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return None
    return known[0] if len(known) == 1 else statistics.mean(known)


def _wins(errors: np.ndarray, against: np.ndarray) -> np.ndarray:
    """Win rates over tasks, methods by methods, with zeros on the diagonal."""
    wins = (np.sign(against[None, :, :] - errors[:, None, :]) + 1).mean(axis=2) / 2
    np.fill_diagonal(wins, 0)
    return wins


def rank(name: str, entrants: list[Entrant], scores: dict[str, list[Score]]) -> Board:
    """`scores` has each entrant's scores on the same tasks in the same order."""
    if not entrants:
        return Board(name=name, rows=[], win_rates=np.zeros((0, 0)), anchor=None)
    table = [scores[entrant.name] for entrant in entrants]
    errors = np.array([[cell.error for cell in cells] for cells in table])
    by_seed = [[[METRICS[cell.metric].error(score) for score in cell.seed_scores] for cell in cells] for cells in table]
    best, worst = (np.array([list(map(pick, cells)) for cells in by_seed]) for pick in (min, max))
    size, wins = len(entrants), _wins(errors, errors)
    ranks, best_ranks, worst_ranks = (size - _wins(each, errors).sum(axis=1) for each in (errors, best, worst))
    span = np.ptp(errors, axis=0)
    normalised = 1 - ((errors - errors.min(axis=0)) / np.where(span > 0, span, 1)).mean(axis=1)
    anchor = next((entrant.name for entrant in entrants if entrant.any_run.method == ANCHOR), None)
    elo = _elo(table, anchor) if size > 1 else {}
    # On a complete board Elo rises with the mean rank alone, so this is its order, free of the solver's noise.
    order = sorted(range(size), key=lambda at: (round(ranks[at], 9), -normalised[at], entrants[at].name))
    rows = []
    for at in order:
        entrant, cells = entrants[at], table[at]
        rating, low, high = elo.get(entrant.name, (None, None, None))
        gains = [METRICS[c.metric].error(c.default_score) - c.error for c in cells if c.default_score is not None]
        rows.append(
            BoardRow(
                board=name,
                position=1 + int((ranks < ranks[at] - 1e-9).sum()),
                method=entrant.name,
                kind=entrant.any_run.kind,
                elo=rating,
                elo_low=low,
                elo_high=high,
                mean_rank=_tidy(ranks[at]),
                mean_rank_best_seeds=_tidy(best_ranks[at]),
                mean_rank_worst_seeds=_tidy(worst_ranks[at]),
                win_rate=_tidy((size - ranks[at]) / (size - 1)) if size > 1 else None,
                normalised_score=_tidy(normalised[at]) if size > 1 else None,
                seconds_per_task=_mean([cell.seconds for cell in cells]),
                tasks=len(cells),
                runs=sum(len(cell.runs) for cell in cells),
                tuned_better=sum(gain > 0 for gain in gains),
                tuned_same=sum(gain == 0 for gain in gains),
                tuned_worse=sum(gain < 0 for gain in gains),
                profile=entrant.any_run.profile,
                version=entrant.any_run.version,
                marks=_marks(entrant, cells, mixed=len({other.any_run.profile for other in entrants}) > 1),
            )
        )
    return Board(name=name, rows=rows, win_rates=wins[np.ix_(order, order)], anchor=anchor)


def _tidy(value: float) -> float:
    return round(float(value), 6)


def _elo(table: list[list[Score]], anchor: str | None) -> dict[str, tuple[float, float | None, float | None]]:
    # These take longer to import than all else takes to run, and only a board of several methods needs them.
    import pandas as pd
    from bencheval.evaluator import BenchmarkEvaluator

    errors = [(cell.method, cell.task, cell.error) for cells in table for cell in cells]
    frame = pd.DataFrame(errors, columns=["method", "task", "metric_error"])
    intervals = len(table[0]) >= INTERVAL_TASKS
    ratings = BenchmarkEvaluator().compute_elo(frame, calibration_framework=anchor, include_quantiles=intervals)
    if not intervals:
        return {method: (elo, None, None) for method, elo in ratings["elo"].items()}
    return {
        method: (elo, round(elo - below, 1), round(elo + above, 1))
        for method, elo, below, above in ratings[["elo", "elo-", "elo+"]].itertuples()
    }


def _marks(entrant: Entrant, cells: list[Score], *, mixed: bool) -> tuple[str, ...]:
    any_run, runs = entrant.any_run, [run for cell in cells for run in cell.runs]
    tasks = {cell.task for cell in cells}
    failed_trials = sum(run.failed_trials for run in runs)
    failed_runs = sum(run.test_score is None and run.task in tasks for run in entrant.results)
    marks = [
        ("system", any_run.kind == "system"),
        (any_run.source, any_run.source != "run"),
        (f"{any_run.profile} profile", mixed and any_run.source != "published"),
        (f"budget of {count(any_run.trial_budget, 'trial')}", any_run.custom_budget),
        ("older version", entrant.outdated),
        ("no isolation", any(run.unisolated for run in runs)),
        (count(failed_trials, "failed trial"), failed_trials),
        (count(failed_runs, "failed run"), failed_runs),
    ]
    return tuple(mark for mark, applies in marks if applies)
