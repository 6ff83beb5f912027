"""LightGBM's search space, and training one configuration of it."""

from collections.abc import Mapping, Sequence
from typing import Any

import lightgbm
import numpy as np

from relbox_sdk import Choice, Constant, Float, Int, Task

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
# Up to here a second thread gains nothing.
_SMALL_CELLS = 500_000


def train(
    task: Task,
    config: Mapping[str, Any],
    matrix: np.ndarray,
    labels: np.ndarray,
    *,
    categorical: Sequence[int],
    seed: int,
    threads: int,
) -> lightgbm.Booster:
    # Row-wise histograms are faster on one thread, but their sums depend on the number of threads.
    small = matrix.size <= _SMALL_CELLS
    parameters = {
        "objective": "binary" if task.is_binary else "regression_l1",
        "seed": seed,
        "num_threads": 1 if small else threads,
        "verbosity": -1,
        # Left alone, LightGBM picks its histogram layout by timing both, and the sums differ in their last bits.
        "deterministic": True,
        "force_row_wise" if small else "force_col_wise": True,
        **config,
    }
    rounds = parameters.pop("n_estimators", 100)
    dataset = lightgbm.Dataset(matrix, labels, categorical_feature=list(categorical))
    # Keeping the training booster saves writing the model as text and parsing it again.
    return lightgbm.train(parameters, dataset, num_boost_round=rounds, keep_training_booster=True)
