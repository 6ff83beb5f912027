"""The members of the ensemble that are trees or linear, and the screening that picks their features."""

import dataclasses
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
from relboost_examples import Examples, Scale, ranks
from relboost_network import NormalScores

_FEWEST_ROUNDS, _MOST_ROUNDS, _PATIENCE = 120, 1000, 40


def _parameters(examples: Examples, seed: int, threads: int) -> dict[str, Any]:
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


def _dataset(examples: Examples, targets: np.ndarray, start: float, **options: Any) -> lightgbm.Dataset:
    options |= {"init_score": np.full(len(targets), start), "weight": examples.weights}
    categorical = np.flatnonzero(examples.categorical).tolist()
    return lightgbm.Dataset(examples.matrix, targets, categorical_feature=categorical, **options)


def screen(examples: Examples, seed: int, threads: int) -> np.ndarray:
    """The columns, most useful first, for telling apart the entities of one period.

    What lifts all labels of a period is taken out first. Many features could memorise it, and none foresees it.
    """
    targets = ranks(examples.labels) / len(examples.labels)
    targets -= targets.mean()
    _, period = np.unique(examples.times // examples.horizon, return_inverse=True)
    targets -= (np.bincount(period, targets) / (np.bincount(period) + 30 * examples.copies))[period]
    parameters = _parameters(examples, seed, threads) | {"learning_rate": 0.06, "feature_fraction": 0.12}
    booster = lightgbm.train(parameters, _dataset(examples, targets, 0), 200, keep_training_booster=True)
    return np.argsort(-booster.feature_importance("gain"), kind="stable")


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
        self.scale = Scale(examples)
        parameters = _parameters(examples, seed, threads) | {"learning_rate": 0.04, "feature_fraction": 0.3}
        parameters |= {"objective": "binary", "metric": "auc"} if examples.binary else {"objective": "l1"}
        parameters |= {"lambda_l2": 10, **self._adapt(examples)}
        data = _dataset(examples, self._targets(examples), self.scale.start)
        self.booster = lightgbm.train(
            parameters,
            data,
            _MOST_ROUNDS if holdout else rounds,
            valid_sets=holdout and [_dataset(holdout, self._targets(holdout), self.scale.start, reference=data)],
            callbacks=holdout and [_stopping()],
        )

    @property
    def rounds(self) -> int:
        return max(_FEWEST_ROUNDS, self.booster.current_iteration())

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return self.scale.back(self._outputs(matrix))

    def _outputs(self, matrix: np.ndarray) -> np.ndarray:
        return self.scale.start + np.asarray(self.booster.predict(matrix, raw_score=True))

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
    """For regression: a linear median, which follows a long tail further than trees can, and trees on its errors."""

    def _adapt(self, examples: Examples) -> dict[str, Any]:
        self.columns = np.flatnonzero(~examples.categorical)[:40]
        numbers = np.ma.masked_invalid(examples.matrix[:, self.columns].astype(np.float64))
        self.fill, self.spread = np.ma.median(numbers, axis=0).filled(0), numbers.std(axis=0).filled(0) + 1e-9
        self.bounds = numbers.min(axis=0).filled(0), numbers.max(axis=0).filled(0) + self.spread
        inputs, labels = self._inputs(examples.matrix), examples.labels
        errors = np.abs(labels - np.median(labels))
        self.unit = errors.mean() or 1.0
        # Least squares, weighted again and again by the inverse of each error, converge on least absolute errors.
        weights = 1 / (errors + self.unit)
        for _ in range(12):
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
        return np.maximum(self._inputs(matrix) @ self.slopes, self.scale.low)

    def _targets(self, examples: Examples) -> np.ndarray:
        return (examples.labels - self._line(examples.matrix)) / self.unit

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return np.maximum(self._line(matrix) + self.unit * self._outputs(matrix), self.scale.low)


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
        typical = np.mean if examples.binary else np.median
        self.curve = [fitted[rows].mean() for rows in bins], np.sort([typical(examples.labels[rows]) for rows in bins])
        self.tilt = 0.01 * examples.binary

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        fitted = self.scores(matrix) @ self.slopes
        # The tilt keeps the order of scores where the curve is flat.
        return (1 - self.tilt) * np.interp(fitted, *self.curve) + self.tilt * (1 + np.tanh(fitted)) / 2


@dataclasses.dataclass
class Baseline:
    """One column as it is, such as the mean of the entity's past labels; where it is missing, the typical label."""

    typical: float
    column: int | None

    @classmethod
    def of(cls, examples: Examples, column: int | None = None) -> "Baseline":
        return cls(float((np.mean if examples.binary else np.median)(examples.labels)), column)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        values = np.full(len(matrix), np.nan) if self.column is None else matrix[:, self.column].astype(np.float64)
        return np.nan_to_num(values, nan=self.typical)
