"""LightGBM on deep feature synthesis, tuned over the depth and over LightGBM's own space."""

import numpy as np

from relbox_dfs import FeatureModel
from relbox_sdk import Choice, Database, Profile, Sampled, Table, Task
from relbox_tabular import boosting
from relbox_tabular.typing import Columns, as_floats

_PREDICTION_ROWS = 100_000


def _space(*depths: int) -> Sampled:
    return Sampled({**boosting.PARAMETERS, "max_depth": Choice(depths)}, default={"max_depth": 2})


class DfsLightGBM(FeatureModel):
    search_space = _space(2, 3, 4)
    profiles = {
        "quick": Profile(trials=5, space=_space(2, 3), settings={"prepared_depth": 3, "max_rows": 200_000}),
        "paper": Profile(trials=30, settings={"prepared_depth": 4}),
    }
    parallel_trials = True

    def fit(
        self,
        task: Task,
        db: Database,
        train_table: Table,
        val_table: Table | None,
        *,
        seed: int,
        time_limit: float | None = None,
    ) -> None:
        size = len(train_table)
        limit = min(size, self.context.settings.get("max_rows", size))
        rows = np.sort(np.random.default_rng(seed).choice(size, limit, replace=False))
        features = self.features(train_table, self.config["max_depth"], rows)
        self.columns = Columns.learn(features)
        self.booster = boosting.train(
            task,
            # To LightGBM, `max_depth` would be the depth of a tree.
            {name: value for name, value in self.config.items() if name != "max_depth"},
            self.columns.matrix(features, np.float32),
            as_floats(train_table.arrow[task.target_col])[rows],
            categorical=self.columns.categorical_positions,
            seed=seed,
            threads=self.context.threads,
        )

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        predictions = np.empty(len(table))
        for start in range(0, len(table), _PREDICTION_ROWS):
            rows = np.arange(start, min(start + _PREDICTION_ROWS, len(table)))
            matrix = self.columns.matrix(self.features(table, self.config["max_depth"], rows), np.float32)
            predictions[rows] = self.booster.predict(matrix, num_threads=self.context.threads)
        return predictions
