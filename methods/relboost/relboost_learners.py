"""The members of the ensemble that are trees or linear.

Beside `predict`, each member has `effects`, which splits its predictions into bases and an effect of each column.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
from relboost_examples import PAST_LABELS, Examples, ranks
from relboost_network import NormalScores

from relbox_tabular.effects import through_curve, tree_parts

_FEWEST_ROUNDS, _MOST_ROUNDS, _PATIENCE = 120, 1000, 40
_FEW_ROWS = 100
"""Predicting this few takes less time than waking a second thread."""


def tree_parameters(examples: Examples, seed: int, threads: int) -> dict[str, Any]:
    return {
        "seed": seed,
        "num_threads": threads,
        "verbosity": -1,
        "deterministic": True,
        "force_col_wise": True,
        "max_bin": 63,
        "bin_construct_sample_cnt": 20_000,
        "extra_trees": True,
        "num_leaves": int(np.clip(examples.size**0.5 / 14, 8, 96)),
        "min_data_in_leaf": int(examples.copies * np.clip(examples.size / 30, 3, 40)),
        "bagging_fraction": 0.6,
        "bagging_freq": 1,
    }


def tree_dataset(examples: Examples, targets: np.ndarray, start: Any, **options: Any) -> lightgbm.Dataset:
    options |= {"init_score": np.full((len(targets), *np.shape(start)), start), "weight": examples.weights}
    categorical = np.flatnonzero(examples.categorical).tolist()
    return lightgbm.Dataset(examples.matrix, targets, categorical_feature=categorical, **options)


def _stopping() -> Callable[[Any], None]:
    """Early stopping that overlooks the first rounds, in which a small holdout's best score is luck."""
    stop = lightgbm.early_stopping(_PATIENCE, verbose=False)

    def check(state: Any) -> None:
        if state.iteration >= _FEWEST_ROUNDS:
            stop(dataclasses.replace(state, begin_iteration=_FEWEST_ROUNDS))

    return check


class Trees:
    """Boosted, extremely randomised trees. Given a `holdout`, they stop when it no longer improves."""

    def __init__(
        self, examples: Examples, seed: int, threads: int, holdout: Examples | None = None, rounds: int = 250
    ) -> None:
        self.scale, self.threads = examples.scale(), threads
        parameters = tree_parameters(examples, seed, threads) | {"learning_rate": 0.04, "feature_fraction": 0.3}
        parameters |= {**self.scale.objective, "lambda_l2": 10, **self._adapt(examples)}
        data = tree_dataset(examples, self._targets(examples), self.scale.start)
        self.booster = lightgbm.train(
            parameters,
            data,
            _MOST_ROUNDS if holdout else rounds,
            valid_sets=holdout and [tree_dataset(holdout, self._targets(holdout), self.scale.start, reference=data)],
            callbacks=holdout and [_stopping()],
        )

    @property
    def rounds(self) -> int:
        return max(_FEWEST_ROUNDS, self.booster.current_iteration())

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return self.scale.back(self._outputs(matrix))

    def effects(self, matrix: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start, parts = tree_parts(self.booster, matrix, self.threads)
        return self.scale.effects(self.scale.start + start, parts, classes)

    def _outputs(self, matrix: np.ndarray) -> np.ndarray:
        threads = self.threads if len(matrix) > _FEW_ROWS else 1
        return self.scale.start + np.asarray(self.booster.predict(matrix, raw_score=True, num_threads=threads))

    def _adapt(self, examples: Examples) -> dict[str, Any]:
        return {}

    def _targets(self, examples: Examples) -> np.ndarray:
        return self.scale.forward(examples.labels)


class MonotoneTrees(Trees):
    """For classification: a feature that clearly moves with the label may act in that direction only."""

    def _adapt(self, examples: Examples) -> dict[str, Any]:
        sample = examples.rows(slice(None, None, len(examples.labels) // 10_000 + 1))
        directions = []
        for column, categorical in zip(sample.matrix.T, sample.categorical, strict=True):
            known = ~np.isnan(column)
            order, labels = ranks(column[known]), sample.labels[known]
            varies = known.sum() >= 50 and not categorical and np.ptp(order) and np.ptp(labels)
            correlation = np.corrcoef(order, labels)[0, 1] if varies else 0
            directions.append(int(np.sign(correlation)) if abs(correlation) > 0.1 else 0)
        return {"monotone_constraints": directions}


class CorrectedLine(Trees):
    """For regression: a line, which follows a long tail further than trees can, and trees on its errors."""

    def _adapt(self, examples: Examples) -> dict[str, Any]:
        self.low, self.columns = examples.labels.min(), np.flatnonzero(~examples.categorical)[:40]
        numbers = np.ma.masked_invalid(examples.matrix[:, self.columns].astype(np.float64))
        self.fill, self.spread = np.ma.median(numbers, axis=0).filled(0), numbers.std(axis=0).filled(0)
        self.spread[self.spread == 0] = 1
        self.bounds = numbers.min(axis=0).filled(0), numbers.max(axis=0).filled(0) + self.spread
        inputs, labels = self._inputs(examples.matrix), examples.labels
        errors = np.abs(labels - np.median(labels))
        self.unit = errors.mean() or 1.0
        # Least squares, weighted again and again by the inverse of each error, converge on least absolute errors.
        for_median = examples.task.metric == "mae"
        weights = 1 / (errors + self.unit) if for_median else np.ones(len(labels))
        for _ in range(12 if for_median else 1):
            weighted = inputs.T * (weights * examples.weights)
            gram = weighted @ inputs
            ridge = (0.03 + 5 / examples.size) * (np.diag(gram) - gram[0] ** 2 / gram[0, 0]) + 1e-9 * gram[0, 0]
            self.slopes = np.linalg.solve(gram + np.diag(ridge), weighted @ labels)
            weights = 1 / np.maximum(np.abs(labels - inputs @ self.slopes), 0.1 * self.unit)
        return {}

    def _inputs(self, matrix: np.ndarray) -> np.ndarray:
        numbers = np.nan_to_num((np.clip(matrix[:, self.columns], *self.bounds) - self.fill) / self.spread)
        return np.column_stack([np.ones(len(matrix)), numbers])

    def _line(self, matrix: np.ndarray) -> np.ndarray:
        return self._floored(self._inputs(matrix) @ self.slopes)

    def _floored(self, predictions: np.ndarray) -> np.ndarray:
        return np.maximum(predictions, self.low)

    def _targets(self, examples: Examples) -> np.ndarray:
        return (examples.labels - self._line(examples.matrix)) / self.unit

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return self._floored(self._line(matrix) + self.unit * self._outputs(matrix))

    def effects(self, matrix: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        terms = self._inputs(matrix) * self.slopes
        base, along_line = through_curve(self._floored, terms[:, 0], terms[:, 1:])
        start, parts = (self.unit * each[:, 0] for each in tree_parts(self.booster, matrix, self.threads))
        parts[:, self.columns] += along_line
        return through_curve(self._floored, base + start, parts)


class Ridge:
    """A strongly shrunk linear score of normal scores, mapped to the typical label of the examples that have it."""

    def __init__(self, examples: Examples) -> None:
        self.scores = NormalScores(examples.matrix, examples.categorical)
        inputs, targets = self.scores(examples.matrix), ranks(examples.labels) / len(examples.labels)
        weighted = inputs.T * (examples.weights / len(inputs)).astype(np.float32)
        gram = weighted @ inputs + (0.3 + 300 / examples.size) * np.eye(inputs.shape[1])
        self.slopes = np.linalg.solve(gram, weighted @ (targets - 0.5).astype(np.float32))
        fitted = inputs @ self.slopes
        bins = np.array_split(np.argsort(fitted), min(len(fitted), int(np.clip(examples.size / 40, 2, 20))))
        typical = examples.scale().typical
        self.curve = [fitted[rows].mean() for rows in bins], np.sort([typical(examples.labels[rows]) for rows in bins])
        self.tilt = 0.01 * examples.task.is_binary

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return self._label(self.scores(matrix) @ self.slopes)

    def effects(self, matrix: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = self.scores.by_column(self.scores(matrix) * self.slopes)
        return through_curve(self._label, np.zeros(len(matrix)), parts)

    def _label(self, fitted: np.ndarray) -> np.ndarray:
        # The tilt keeps the order of scores where the curve is flat.
        return (1 - self.tilt) * np.interp(fitted, *self.curve) + self.tilt * (1 + np.tanh(fitted)) / 2


class Constant:
    def __init__(self, examples: Examples) -> None:
        self.typical = examples.scale().typical(examples.labels)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return np.full((len(matrix), *np.shape(self.typical)), self.typical)

    def effects(self, matrix: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.atleast_1d(self.typical)[classes], np.zeros(matrix.shape)


class PastLabels(Constant):
    """The mean of the entity's past labels, or the typical label where it has none."""

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return np.nan_to_num(matrix[:, PAST_LABELS].astype(np.float64), nan=self.typical)

    def effects(self, matrix: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bases, effects = super().effects(matrix, classes)
        effects[:, PAST_LABELS] = self.predict(matrix) - bases
        return bases, effects
