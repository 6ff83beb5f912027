"""The numbers of a board. On each task every seed of a method plays every seed of each other, for one game in all."""

from dataclasses import dataclass, replace

import numpy as np

from relbox.boards import elo
from relbox.boards.entrants import Entrant
from relbox.boards.scores import Score, mean_if_known
from relbox.boards.wording import count
from relbox_sdk.metrics import METRICS

ANCHOR = "constant-global"
INTERVAL_TASKS = 5
"""With fewer, over 1% of resamples are one task repeated, and the interval's ends say nothing about the methods."""


@dataclass(frozen=True, kw_only=True)
class BoardRow:
    board: str
    position: int
    method: str
    kind: str
    elo: float | None
    """None if there is nobody to compare with."""
    elo_low: float | None
    """The 95% interval from resampling tasks and seeds. None for too few tasks."""
    elo_high: float | None
    mean_rank: float
    mean_rank_best_seeds: float
    """With the method's best seed on every task, against all seeds of the others."""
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
    sealed: bool


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    rows: list[BoardRow]
    """Best first."""
    win_rates: np.ndarray
    """How often the method of each row beats that of each column, in the order of `rows`. A tie is half a win."""
    tasks_won: np.ndarray
    """Likewise, the number of tasks on which it has the better mean score."""
    anchor: str | None
    """The entrant whose Elo is 1000. Without one, the mean Elo is."""

    def named(self, name: str) -> "Board":
        return replace(self, name=name, rows=[replace(row, board=name) for row in self.rows])

    @property
    def elo_range(self) -> tuple[float, float]:
        ends = [end for row in self.rows for end in (row.elo_low, row.elo, row.elo_high) if end is not None]
        return min(ends, default=0), max(ends, default=0)

    @property
    def swept(self) -> list[str]:
        """The best method of each group that lost every game to all the methods above it."""
        return [row.method for at, row in enumerate(self.rows) if at and self.win_rates[at:, :at].max() == 0]

    @property
    def best_for_their_time(self) -> list[BoardRow]:
        """The timed methods that no other beats in Elo or time without losing in the other, fastest first."""
        timed = [row for row in self.rows if row.seconds_per_task is not None]
        front: list[BoardRow] = []
        for row in sorted(timed, key=lambda row: (row.seconds_per_task, row.position)):
            tied = front and (row.position, row.seconds_per_task) == (front[-1].position, front[-1].seconds_per_task)
            if not front or tied or row.position < front[-1].position:
                front.append(row)
        return front


class _Games:
    """Every seed's result against every other on the same task. Arrays are tasks by methods by seeds."""

    def __init__(self, table: list[list[Score]]) -> None:
        by_task = list(zip(*table, strict=True))
        self.seeds = np.array([[len(cell.seed_scores) for cell in cells] for cells in by_task])
        most = self.seeds.max()
        self.weights = (np.arange(most) < self.seeds[:, :, None]) / self.seeds[:, :, None]
        # A method with fewer seeds repeats them, and the repeats have no weight.
        errors = np.array(
            [
                [[METRICS[cell.metric].error(score) for score in (cell.seed_scores * most)[:most]] for cell in cells]
                for cells in by_task
            ]
        ).reshape(len(by_task), -1)
        self.results = (np.sign(errors[:, None, :] - errors[:, :, None]) + 1) / 2

    def against_methods(self) -> np.ndarray:
        """Each seed's win rate against each other method, on a last axis, and 0 against its own."""
        tasks, size, most = self.weights.shape
        results = self.results.reshape(tasks, size, most, size, most)
        return np.einsum("tisju,tju->tisj", results, self.weights) * (1 - np.eye(size))[:, None, :]

    def resampled_wins(self) -> np.ndarray:
        """Wins over all opponents, as rounds by tasks by methods. Each round draws every method's seeds anew."""
        weights = self.weights[None]
        if self.seeds.max() > 1:
            drawn = np.random.default_rng(1).multinomial(self.seeds, self.weights, (elo.ROUNDS, *self.seeds.shape))
            weights = drawn / self.seeds[:, :, None]
        wins = (self.results @ weights.reshape(*weights.shape[:2], -1).transpose(1, 2, 0)).transpose(2, 0, 1)
        # Against itself a method wins half a game, which does not count.
        return (wins.reshape(weights.shape) * weights).sum(axis=3) - 0.5


def rank(name: str, entrants: list[Entrant], scores: dict[str, list[Score]]) -> Board:
    """`scores` has each entrant's scores on the same tasks in the same order."""
    if not entrants:
        return Board(name=name, rows=[], win_rates=np.zeros((0, 0)), tasks_won=np.zeros((0, 0)), anchor=None)
    size, table = len(entrants), [scores[entrant.name] for entrant in entrants]
    games = _Games(table)
    by_seed = games.against_methods()
    wins = (by_seed * games.weights[..., None]).sum(axis=2).mean(axis=0)
    ranks, seed_ranks = size - wins.sum(axis=1), size - by_seed.sum(axis=3)
    best_ranks, worst_ranks = seed_ranks.min(axis=2).mean(axis=0), seed_ranks.max(axis=2).mean(axis=0)
    errors = np.array([[cell.error for cell in cells] for cells in table])
    span = np.ptp(errors, axis=0)
    normalised = 1 - ((errors - errors.min(axis=0)) / np.where(span > 0, span, 1)).mean(axis=1)
    anchor = next((at for at, entrant in enumerate(entrants) if entrant.any_run.name == ANCHOR), None)
    ratings = _ratings(games, wins, anchor)
    firsts = [entrant.any_run for entrant in entrants]
    sealed = [all(cell.sealed for cell in cells) for cells in table]
    mixed_profiles = len({run.profile for run in firsts}) > 1
    # On a complete board Elo rises with the mean rank alone, so this is its order, free of the solver's noise.
    order = sorted(range(size), key=lambda at: (round(ranks[at], 9), -normalised[at], entrants[at].name))
    rows = []
    for at in order:
        entrant, cells = entrants[at], table[at]
        gains = [METRICS[c.metric].error(c.default_score) - c.error for c in cells if c.default_score is not None]
        rows.append(
            BoardRow(
                board=name,
                position=1 + int((ranks < ranks[at] - 1e-9).sum()),
                method=entrant.name,
                kind=firsts[at].kind,
                elo=ratings[at][0],
                elo_low=ratings[at][1],
                elo_high=ratings[at][2],
                mean_rank=_tidy(ranks[at]),
                mean_rank_best_seeds=_tidy(best_ranks[at]),
                mean_rank_worst_seeds=_tidy(worst_ranks[at]),
                win_rate=_tidy((size - ranks[at]) / (size - 1)) if size > 1 else None,
                normalised_score=_tidy(normalised[at]) if size > 1 else None,
                seconds_per_task=mean_if_known([cell.seconds for cell in cells]),
                tasks=len(cells),
                runs=sum(len(cell.runs) for cell in cells),
                tuned_better=sum(gain > 0 for gain in gains),
                tuned_same=sum(gain == 0 for gain in gains),
                tuned_worse=sum(gain < 0 for gain in gains),
                profile=firsts[at].profile,
                version=firsts[at].version,
                marks=_marks(entrant, cells, mixed_profiles=mixed_profiles, unsealed=any(sealed) and not sealed[at]),
                sealed=sealed[at],
            )
        )
    return Board(
        name=name,
        rows=rows,
        win_rates=wins[np.ix_(order, order)],
        tasks_won=(errors[order, None] < errors[None, order]).sum(axis=2),
        anchor=None if anchor is None else entrants[anchor].name,
    )


def _tidy(value: float) -> float:
    return round(float(value), 6)


def _ratings(games: _Games, wins: np.ndarray, anchor: int | None) -> list[list[float | None]]:
    """Each method's Elo and the ends of its interval."""
    tasks, size = games.seeds.shape
    if size == 1:
        return [[None] * 3]
    ratings = elo.ratings(wins.sum(axis=1) * tasks, tasks)
    columns = [ratings]
    if tasks >= INTERVAL_TASKS:
        low, high = elo.intervals(games.resampled_wins())
        columns += [np.minimum(low, ratings), np.maximum(high, ratings)]
    shift = 0 if anchor is None else elo.MEAN_RATING - ratings[anchor]
    return [[*line, None, None][:3] for line in (np.transpose(columns) + shift).round(1).tolist()]


def _marks(entrant: Entrant, cells: list[Score], *, mixed_profiles: bool, unsealed: bool) -> tuple[str, ...]:
    any_run, runs = entrant.any_run, [run for cell in cells for run in cell.runs]
    tasks = {cell.task for cell in cells}
    failed_trials = sum(run.failed_trials for run in runs)
    failed_runs = sum(run.test_score is None and run.task in tasks for run in entrant.results)
    marks = [
        ("system", any_run.kind == "system"),
        (any_run.source, any_run.source != "run"),
        (f"{any_run.profile} profile", mixed_profiles and any_run.source != "published"),
        (f"budget of {count(any_run.trial_budget, 'trial')}", any_run.custom_budget),
        ("unsealed", unsealed),
        ("older version", entrant.outdated),
        ("no isolation", any(run.unisolated for run in runs)),
        (count(failed_trials, "failed trial"), failed_trials),
        (count(failed_runs, "failed run"), failed_runs),
    ]
    return tuple(mark for mark, applies in marks if applies)
