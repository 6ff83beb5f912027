"""Fitting the ensemble: the newest labels are held out to size and weigh its members, which then learn from all."""

from typing import Any

import numpy as np
from relboost_examples import Examples
from relboost_learners import Baseline, CorrectedLine, MonotoneTrees, Ridge, Trees, screen
from relboost_network import Network

STALENESS, PAST_LABELS = 0, 1
"""The two columns that every matrix starts with, and that screening never drops."""

_HELD_OUT_SHARE = 0.25
_FEWEST_LABELS = 30
_SMALL_TASK_LABELS = 5000
_RESAMPLES, _PICKS, _JUDGED_ROWS = 16, 4, 10_000
_UNREHEARSED_ROUNDS = 200
"""The boosters' rounds where the labels are too few to hold any out."""
_FINAL_ROUNDS_FACTOR = 1.25
"""The final fit has a third more labels than the rehearsal, so its trees can go on longer before they overfit."""
_NETWORKS = 3
"""The final fit averages this many networks, since one depends much on its seed."""
_HALF_TRUSTED_LABELS = 1000
"""A holdout of this size decides half of the weights. Its noise, and the doubt in it, fall with the square root."""
_NEAR_THE_BEST = 0.25
"""At full doubt, a learner whose error is within this share of the lowest may be the best one."""


def useful_columns(examples: Examples, labels: float, seed: int, threads: int) -> np.ndarray:
    """Keep more columns the more `labels` there are to learn from: about 60 for 300, and 170 for 400,000."""
    order = screen(examples, seed, threads)
    return np.append([STALENESS, PAST_LABELS], order[order > PAST_LABELS][: int(25 * labels**0.15)])


def split_by_time(examples: Examples) -> tuple[Examples, Examples] | None:
    """Earlier examples whose windows have closed, and the newest ones. None where either would say too little."""
    start = np.quantile(examples.times, 1 - _HELD_OUT_SHARE, method="lower")
    parts = examples.rows(examples.times <= start - examples.horizon), examples.rows(examples.times >= start)
    return parts if all(part.size >= _FEWEST_LABELS and np.ptp(part.labels) for part in parts) else None


class Ensemble:
    """`columns` picks the columns to use out of those of `examples`. Small tasks must bring all the candidates."""

    def __init__(self, examples: Examples, columns: np.ndarray, seed: int, threads: int) -> None:
        self.columns, self.seed, self.threads = columns, seed, threads
        second = MonotoneTrees if examples.binary else CorrectedLine
        self.trees = {"trees": Trees, "monotone trees" if examples.binary else "corrected line": second}
        self.weights = dict.fromkeys([*self.trees, "network", "ridge"], 0.25)
        self.rounded = not examples.binary and bool(np.all(examples.labels % 1 == 0))
        self.holdout_error: float | None = None
        rounds = (
            self._rehearse(*parts)
            if (parts := split_by_time(examples))
            else dict.fromkeys(self.trees, _UNREHEARSED_ROUNDS)
        )
        examples = examples.columns(columns)
        self.members = {
            name: self._fit(name, examples, _NETWORKS, rounds=rounds.get(name, 0))
            for name in dict.fromkeys(["trees", *self.weights])
        }

    def _fit(self, name: str, examples: Examples, repeats: int, **options: Any) -> Any:
        if name in self.trees:
            return self.trees[name](examples, 2 * self.seed + (name != "trees"), self.threads, **options)
        if name == "network":
            return Network(examples, self.seed, repeats)
        if name == "ridge":
            return Ridge(examples)
        return Baseline.of(examples, PAST_LABELS if name == "past labels" else None)

    def _rehearse(self, early: Examples, holdout: Examples) -> dict[str, int]:
        """Set the weights and the rounding. Return each booster's rounds for the final fit."""
        # On a small task, features that were screened with the holdout would flatter the members that lean on them.
        small = early.size < _SMALL_TASK_LABELS
        columns = useful_columns(early, early.size, self.seed, self.threads) if small else self.columns
        early, holdout = early.columns(columns), holdout.columns(columns)
        names = [*self.weights, "past labels", *([] if early.binary else ["constant"])]
        members = {name: self._fit(name, early, 1, holdout=holdout) for name in names}
        predictions = np.array([member.predict(holdout.matrix) for member in members.values()])
        weights = _weigh(predictions, holdout.columns(columns[:0]), np.random.default_rng(self.seed))
        # A holdout covers a few periods only. The smaller it is, the more weight goes evenly to the better learners.
        doubt = 1 / (1 + (holdout.size / _HALF_TRUSTED_LABELS) ** 0.5)
        errors = np.array([holdout.error(each) for each in predictions])
        near = np.isin(names, list(self.weights)) & (errors <= errors.min() * (1 + doubt * _NEAR_THE_BEST))
        weights = (1 - doubt) * weights + doubt * near / near.sum() if near.any() else weights
        self.weights = {name: float(weight) for name, weight in zip(names, weights, strict=True) if weight}
        blend = weights @ predictions
        self.rounded = self.rounded and holdout.error(blend.round()) <= holdout.error(blend)
        self.holdout_error = float(holdout.error(blend.round() if self.rounded else blend))
        return {name: int(_FINAL_ROUNDS_FACTOR * members[name].rounds) for name in self.trees}

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """`matrix` has the chosen columns only."""
        blend = np.sum([weight * self.members[name].predict(matrix) for name, weight in self.weights.items()], axis=0)
        return blend.round() if self.rounded else blend

    @property
    def gains(self) -> np.ndarray:
        return self.members["trees"].booster.feature_importance("gain")


def _weigh(predictions: np.ndarray, holdout: Examples, rng: np.random.Generator) -> np.ndarray:
    """Greedy ensemble selection (Caruana et al., 2004), averaged over random halves of the entities.

    Where the holdout cannot tell members apart they share the weight; one that is clearly worse gets none.
    """
    picks = np.zeros(len(predictions))
    entities, entity = np.unique(holdout.entities, return_inverse=True)
    for _ in range(_RESAMPLES):
        rows = np.argsort(rng.random(len(entities))[entity], kind="stable")[: min(len(entity) // 2, _JUDGED_ROWS)]
        part, candidates, total = holdout.rows(rows), predictions[:, rows], np.zeros(len(rows))
        for count in range(1, _PICKS + 1):
            best = np.argmin([part.error((total + candidate) / count) for candidate in candidates])
            total += candidates[best]
            picks[best] += 1
    return picks / picks.sum()
