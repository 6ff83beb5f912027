"""A small neural network on normal scores: smooth where trees are stepwise, so the two average well."""

import numpy as np
from relboost_examples import Examples
from scipy.special import ndtri

_LEVELS = (np.arange(100) + 0.5) / 100
_BATCH_ROWS = 256
_DROPOUT = 0.2
_LEARNING_RATE = 0.004
_WEIGHT_DECAY = 0.1


class NormalScores:
    """Numbers by their rank, as if normally distributed; frequent categories and missing values as 0 or 1."""

    def __init__(self, matrix: np.ndarray, categorical: np.ndarray) -> None:
        sample = matrix[:: len(matrix) // 10_000 + 1]
        self.curves: list[tuple[int, np.ndarray, np.ndarray]] = []
        self.categories: list[tuple[int, float]] = []
        self.gaps: list[int] = []
        for position, column in enumerate(sample.T):
            known = column[~np.isnan(column)]
            if categorical[position]:
                codes, counts = np.unique(known, return_counts=True)
                self.categories += [(position, code) for code in codes[counts > len(column) / 100]]
            elif len(known):
                knots, knot = np.unique(np.quantile(known, _LEVELS), return_inverse=True)
                self.curves.append((position, knots, np.bincount(knot, ndtri(_LEVELS)) / np.bincount(knot)))
                self.gaps += [position] * (0.02 < len(known) / len(column) < 0.98)
        self.centre, self.width = np.float32(0), matrix.shape[1]
        self.centre = self(sample).mean(axis=0)

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        columns = [np.zeros(len(matrix), np.float32)]
        for position, knots, scores in self.curves:
            column = matrix[:, position]
            columns.append(np.where(np.isnan(column), 0, np.interp(column, knots, scores)).astype(np.float32))
        columns += [matrix[:, position] == code for position, code in self.categories]
        columns += [np.isnan(matrix[:, position]) for position in self.gaps]
        return np.ascontiguousarray(np.array(columns, np.float32).T) - self.centre

    def by_column(self, parts: np.ndarray) -> np.ndarray:
        """Add up parts, whose last axis runs over the scores, for each column of the matrix."""
        owners = [0, *(each[0] for each in self.curves), *(each[0] for each in self.categories), *self.gaps]
        return parts @ np.eye(self.width)[owners]


class Network:
    """The average of a few networks with one hidden layer, trained with AdamW and dropout on the inputs."""

    def __init__(self, examples: Examples, seed: int, repeats: int) -> None:
        self.scores, self.scale = NormalScores(examples.matrix, examples.categorical), examples.scale()
        inputs, targets = self.scores(examples.matrix), self.scale.forward(examples.labels).astype(np.float32)
        rng = np.random.default_rng(seed)
        steps = int(np.clip(4 * examples.size**0.5, 60, 4000))
        self.members = []
        for _ in range(repeats):
            batches = rng.choice(len(inputs), (steps, _BATCH_ROWS), p=examples.weights / examples.weights.sum())
            self.members.append(self._train(inputs, targets, batches, rng))

    def _train(
        self, inputs: np.ndarray, targets: np.ndarray, batches: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        width, hidden = inputs.shape[1], 64
        first = rng.standard_normal((width, hidden), np.float32) / (2 * width**0.5)
        start = np.array(self.scale.start, np.float32)
        weights = [first, np.zeros(hidden, np.float32), np.zeros((hidden, *start.shape), np.float32), start.reshape(-1)]
        means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
        masks = ((rng.random((8 * _BATCH_ROWS, width)) > _DROPOUT) / (1 - _DROPOUT)).astype(np.float32)
        for step, rows in enumerate(batches, 1):
            batch = inputs[rows] * masks[rng.integers(7 * _BATCH_ROWS) :][:_BATCH_ROWS]
            active, output = _forward(weights, batch)
            slope = self.scale.slope(output, targets[rows])
            inner = slope.reshape(len(rows), -1) @ weights[2].reshape(hidden, -1).T * (active > 0)
            gradients = [batch.T @ inner, inner.sum(axis=0), (slope.T @ active).T, slope.sum(axis=0)]
            rate = _LEARNING_RATE * (1 - step / len(batches)) * min(1, step / 20)
            for weight, gradient, mean, square, decay in zip(
                weights, gradients, means, squares, (_WEIGHT_DECAY, 0) * 2, strict=True
            ):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                weight -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6) + decay * weight)
        return weights

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        # In float64, so that a row's prediction does not depend on how BLAS happens to block its batch.
        inputs = self.scores(matrix).astype(np.float64)
        return self.scale.back(np.mean([_forward(weights, inputs)[1] for weights in self.members], axis=0))

    def effects(self, matrix: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each hidden unit passes its inputs on at its mean slope between the average row and this one (DeepLIFT)."""
        inputs, starts, slopes = self.scores(matrix).astype(np.float64), [], []
        for first, bias, second, last in self.members:
            second, moved, resting = second.reshape(len(bias), -1), inputs @ first, np.maximum(bias, 0)
            passed = (np.maximum(moved + bias, 0) - resting) / np.where(moved == 0, 1, moved)
            starts.append(resting @ second + last)
            slopes.append((passed[:, None, :] * second.T) @ first.T)
        parts = self.scores.by_column(np.mean(slopes, axis=0) * inputs[:, None, :])
        return self.scale.effects(np.tile(np.mean(starts, axis=0), (len(matrix), 1)), parts, classes)


def _forward(weights: list[np.ndarray], inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    active = np.maximum(inputs @ weights[0] + weights[1], 0)
    return active, active @ weights[2] + weights[3]
