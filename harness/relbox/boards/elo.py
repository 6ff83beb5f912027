"""Elo ratings: a Bradley-Terry fit to a board on which every method has met every other on every task."""

import math

import numpy as np

MEAN_RATING = 1000
ROUNDS = 100
_POINTS = 400 / math.log(10)


def ratings(wins: np.ndarray, tasks: int) -> np.ndarray:
    """From each method's wins over all opponents and tasks. The mean rating is 1000."""
    return _fit(wins[None], tasks, _imaginary_tasks(wins[None], tasks))[0]


def intervals(task_wins: np.ndarray) -> np.ndarray:
    """The lower and upper ends of the 95% intervals, from resampling tasks as bencheval does.

    `task_wins` is rounds by tasks by methods, so that each round can have its own resample of the seeds.
    """
    tasks, random = task_wins.shape[1], np.random.default_rng(0)
    counts = np.array([np.bincount(random.choice(tasks, size=tasks), minlength=tasks) for _ in range(ROUNDS)])
    wins = (counts[:, :, None] * task_wins).sum(axis=1)
    # The imaginary task is drawn like a real one, or a sweep would have an interval of no width. It is never left out.
    imaginary = _imaginary_tasks(wins, tasks) * random.poisson(size=ROUNDS).clip(min=0.5)
    return np.quantile(_fit(wins, tasks, imaginary), [0.025, 0.975], axis=0)


def _imaginary_tasks(wins: np.ndarray, tasks: int) -> np.ndarray:
    """For each line of `wins`, the weight of an added task on which all methods tie.

    Where one group loses every game to the rest, no finite rating fits, and the weight is 1. It falls to 0 as that
    group's real wins reach what one tied task would give it. Without that slope, a first win would lower its rating.
    """
    size = wins.shape[1]
    lowest = np.arange(1, size)
    against_the_rest = np.sort(wins).cumsum(axis=1)[:, :-1] - tasks * lowest * (lowest - 1) / 2
    return (1 - against_the_rest / (lowest * (size - lowest) / 2)).max(axis=1).clip(0, 1)


def _fit(wins: np.ndarray, tasks: int, imaginary: np.ndarray) -> np.ndarray:
    """Newton's method, for all lines of `wins` at once."""
    size = wins.shape[1]
    # Each method also ties with itself, which spares leaving the diagonal out.
    observed = (wins + imaginary[:, None] * (size - 1) / 2) / (tasks + imaginary[:, None]) + 0.5
    strengths = np.zeros(wins.shape)
    for _ in range(100):
        chances = 1 / (1 + np.exp(strengths[:, None, :] - strengths[:, :, None]))
        slopes = chances * (1 - chances)
        # Adding 1 throughout keeps the mean strength at 0, which the games leave open.
        curvature = np.eye(size) * slopes.sum(axis=2, keepdims=True) - slopes + 1
        step = np.linalg.solve(curvature, (observed - chances.sum(axis=2))[:, :, None])[:, :, 0]
        strengths += step
        if np.abs(step).max() < 1e-8:
            break
    return MEAN_RATING + _POINTS * strengths
