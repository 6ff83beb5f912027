"""Fitting the ensemble: the newest labels are held out to size and weigh its members, which then learn from all."""

from typing import Any

import numpy as np
from relboost_examples import Examples
from relboost_learners import Constant, CorrectedLine, MonotoneTrees, PastLabels, Ridge, Trees
from relboost_network import Network
from relboost_screening import useful_columns

from relbox_sdk import TaskType

_TREES = {"trees": Trees, "monotone trees": MonotoneTrees, "corrected line": CorrectedLine}
_SIMPLE = {"ridge": Ridge, "past labels": PastLabels, "constant": Constant}
_MEMBERS: dict[TaskType, dict[str, float]] = {
    TaskType.BINARY_CLASSIFICATION: {"trees": 1, "monotone trees": 1, "network": 1, "ridge": 0.5, "past labels": 0},
    TaskType.REGRESSION: {
        "trees": 1,
        "corrected line": 1,
        "network": 1,
        "ridge": 0.5,
        "past labels": 0.4,
        "constant": 0,
    },
    TaskType.MULTICLASS_CLASSIFICATION: {"trees": 1, "network": 1, "constant": 0},
}
"""Each member's usual weight. One without any gets weight only where the holdout speaks for it."""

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
_NEAR_THE_BEST = 0.5
"""At full doubt, a member whose error is higher than the lowest by this share keeps 1/e of its usual weight."""
_LEAST_WEIGHT = 0.02


def split_by_time(examples: Examples) -> tuple[Examples, Examples] | None:
    """Earlier examples whose windows have closed, and the newest ones. None where either would say too little."""
    start = np.quantile(examples.times, 1 - _HELD_OUT_SHARE, method="lower")
    parts = examples.rows(examples.times <= start - examples.horizon), examples.rows(examples.times >= start)
    return parts if all(part.size >= _FEWEST_LABELS and np.ptp(part.labels) for part in parts) else None


class Ensemble:
    """`columns` picks the columns to use out of those of `examples`. Small tasks must bring all the candidates."""

    def __init__(self, examples: Examples, columns: np.ndarray, seed: int, threads: int) -> None:
        self.columns, self.seed, self.threads = columns, seed, threads
        self.weights = _shares(_MEMBERS[examples.task.task_type])
        self.rounded = examples.task.metric == "mae" and bool(np.all(examples.labels % 1 == 0))
        self.holdout_error: float | None = None
        rounds = (
            self._rehearse(*parts) if (parts := split_by_time(examples)) else dict.fromkeys(_TREES, _UNREHEARSED_ROUNDS)
        )
        examples = examples.columns(columns)
        self.members = {
            name: self._fit(name, examples, _NETWORKS, rounds=rounds.get(name, 0))
            for name in dict.fromkeys(["trees", *self.weights])
        }

    def _fit(self, name: str, examples: Examples, repeats: int, **options: Any) -> Any:
        if name in _TREES:
            return _TREES[name](examples, 2 * self.seed + (name != "trees"), self.threads, **options)
        return Network(examples, self.seed, repeats) if name == "network" else _SIMPLE[name](examples)

    def _rehearse(self, early: Examples, holdout: Examples) -> dict[str, int]:
        """Set the weights and the rounding. Return each booster's rounds for the final fit."""
        # On a small task, features that were screened with the holdout would flatter the members that lean on them.
        small = early.size < _SMALL_TASK_LABELS
        columns = useful_columns(early, early.size, self.seed, self.threads) if small else self.columns
        early, holdout = early.columns(columns), holdout.columns(columns)
        names, usual = zip(*_MEMBERS[early.task.task_type].items(), strict=True)
        members = {name: self._fit(name, early, 1, holdout=holdout) for name in names}
        predictions = np.array([member.predict(holdout.matrix) for member in members.values()])
        weights = _weigh(predictions, holdout.columns(columns[:0]), np.random.default_rng(self.seed))
        # The fewer labels and periods a holdout has, the more the members keep their usual weights. A period
        # that was unlike those before it favours the simplest member, and says little of the next.
        periods = 1 + np.ptp(holdout.times) // holdout.horizon
        doubt = max(1 / (1 + (holdout.size / _HALF_TRUSTED_LABELS) ** 0.5), periods**-0.5)
        errors = np.array([holdout.error(each) for each in predictions])
        excess = np.maximum(errors / max(errors[np.nonzero(usual)].min(), 1e-100) - 1, 0)
        near = np.array(usual) * np.exp(-excess / (doubt * _NEAR_THE_BEST))
        self.weights = _shares(dict(zip(names, (1 - doubt) * weights + doubt * near / near.sum(), strict=True)))
        blend = np.tensordot([self.weights.get(name, 0) for name in names], predictions, 1)
        self.rounded = self.rounded and holdout.error(blend.round()) <= holdout.error(blend)
        self.holdout_error = float(holdout.error(blend.round() if self.rounded else blend))
        return {name: int(_FINAL_ROUNDS_FACTOR * members[name].rounds) for name in names if name in _TREES}

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """`matrix` has the chosen columns only."""
        blend = np.sum([weight * self.members[name].predict(matrix) for name, weight in self.weights.items()], axis=0)
        return blend.round() if self.rounded else blend

    def effects(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: the prediction's base, each column's effect on it, and the class that they are about."""
        predictions = self.predict(matrix).reshape(len(matrix), -1)
        classes, effects = predictions.argmax(axis=1), np.zeros(matrix.shape)
        for name, weight in self.weights.items():
            effects += weight * self.members[name].effects(matrix, classes)[1]
        # What the effects leave is the members' blended base, and any rounding of the prediction.
        return predictions.max(axis=1) - effects.sum(axis=1), effects, classes

    @property
    def gains(self) -> np.ndarray:
        return self.members["trees"].booster.feature_importance("gain")


def _shares(weights: dict[str, float]) -> dict[str, float]:
    kept = {name: weight for name, weight in weights.items() if weight >= _LEAST_WEIGHT}
    return {name: float(weight / sum(kept.values())) for name, weight in kept.items()}


def _weigh(predictions: np.ndarray, holdout: Examples, rng: np.random.Generator) -> np.ndarray:
    """Greedy ensemble selection (Caruana et al., 2004), averaged over random halves of the entities.

    Where the holdout cannot tell members apart they share the weight; one that is clearly worse gets none.
    """
    picks = np.zeros(len(predictions))
    entities, entity = np.unique(holdout.entities, return_inverse=True)
    for _ in range(_RESAMPLES):
        rows = np.argsort(rng.random(len(entities))[entity], kind="stable")[: min(len(entity) // 2, _JUDGED_ROWS)]
        part, candidates, total = holdout.rows(rows), predictions[:, rows], np.zeros_like(predictions[0, rows])
        for count in range(1, _PICKS + 1):
            best = np.argmin([part.error((total + candidate) / count) for candidate in candidates])
            total += candidates[best]
            picks[best] += 1
    return picks / picks.sum()
