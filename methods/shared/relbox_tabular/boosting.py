"""LightGBM's search space, and one configuration of it trained for a task."""

from collections.abc import Mapping, Sequence
from typing import Any

import lightgbm
import numpy as np

from relbox_sdk import Choice, Constant, Float, Int, Task, TaskType
from relbox_sdk.precision import origin_of
from relbox_tabular.effects import sigmoid, through_curve, through_softmax, tree_parts

PARAMETERS: Mapping[str, Float | Int | Choice | Constant] = {
    "n_estimators": Int(50, 1000, log=True),
    "learning_rate": Float(0.005, 0.1, log=True),
    "feature_fraction": Float(0.4, 1.0),
    "bagging_fraction": Float(0.7, 1.0),
    "bagging_freq": Constant(1),
    "num_leaves": Int(2, 200, log=True),
    "min_data_in_leaf": Int(1, 64, log=True),
    "extra_trees": Choice([False, True]),
    "min_data_per_group": Int(2, 100, log=True),
    "cat_l2": Float(0.005, 2.0, log=True),
    "cat_smooth": Float(0.001, 100.0, log=True),
    "max_cat_to_onehot": Int(8, 100, log=True),
    "lambda_l1": Float(0.0001, 1.0),
    "lambda_l2": Float(0.0001, 2.0),
}
TASK_TYPES = (TaskType.BINARY_CLASSIFICATION, TaskType.REGRESSION, TaskType.MULTICLASS_CLASSIFICATION)
_OBJECTIVES: Mapping[str, Mapping[str, Any]] = {
    "roc_auc": {"objective": "binary"},
    "mae": {"objective": "regression_l1"},
    "rmse": {"objective": "regression"},
    # A rare class has a tiny second derivative, and without a cap its steps diverge.
    "log_loss": {"objective": "multiclass", "max_delta_step": 2.0},
}
# Up to here a second thread gains nothing.
_SMALL_CELLS = 500_000
_FEW_CELLS = 10_000
"""Predicting this little takes less time than waking a second thread."""


class BoostedTrees:
    """Trees whose objective follows `task.metric`: a probability, the median, the mean, or one for each class."""

    def __init__(
        self,
        task: Task,
        config: Mapping[str, Any],
        matrix: np.ndarray,
        labels: np.ndarray,
        *,
        categorical: Sequence[int],
        seed: int,
        threads: int,
    ) -> None:
        self.task_type = task.task_type
        self.origin, self.unit, self.lowest = 0.0, 1.0, -np.inf
        if task.task_type == TaskType.REGRESSION:
            # LightGBM keeps labels in float32, and its penalties are in their units. A power of two divides exactly.
            self.origin = origin_of(labels)
            self.unit = 2.0 ** np.frexp(np.abs(labels - np.median(labels)).mean())[1]
            if task.metric == "rmse" and labels.min() >= 0:
                self.lowest = 0.0
        # Row-wise histograms are faster on one thread, but their sums depend on the number of threads.
        small = matrix.size <= _SMALL_CELLS
        parameters = {
            **_OBJECTIVES[task.metric],
            "num_class": task.num_classes if task.task_type == TaskType.MULTICLASS_CLASSIFICATION else 1,
            "seed": seed,
            "num_threads": 1 if small else threads,
            "verbosity": -1,
            # Left alone, LightGBM picks its histogram layout by timing both, and the sums differ in their last bits.
            "deterministic": True,
            "force_row_wise" if small else "force_col_wise": True,
            **config,
        }
        rounds = parameters.pop("n_estimators", 100)
        dataset = lightgbm.Dataset(matrix, (labels - self.origin) / self.unit, categorical_feature=list(categorical))
        # Keeping the training booster saves writing the model as text and parsing it again.
        self.booster = lightgbm.train(parameters, dataset, num_boost_round=rounds, keep_training_booster=True)

    def predict(self, matrix: np.ndarray, threads: int) -> np.ndarray:
        outputs = np.asarray(self.booster.predict(matrix, num_threads=threads if matrix.size > _FEW_CELLS else 1))
        return self._in_label_units(outputs) if self.task_type == TaskType.REGRESSION else outputs

    def effects(self, matrix: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: the prediction's base, each column's effect on it, and the class that they are about."""
        start, parts = tree_parts(self.booster, matrix, threads)
        classes = np.argmax(start + parts.sum(axis=2), axis=1)
        if self.task_type == TaskType.MULTICLASS_CLASSIFICATION:
            return *through_softmax(start, parts, classes), classes
        curve = self._in_label_units if self.task_type == TaskType.REGRESSION else sigmoid
        return *through_curve(curve, start[:, 0], parts[:, 0]), classes

    def _in_label_units(self, outputs: np.ndarray) -> np.ndarray:
        return np.maximum(outputs * self.unit + self.origin, self.lowest)
