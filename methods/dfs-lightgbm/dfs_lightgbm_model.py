"""LightGBM on deep feature synthesis, tuned over the depth and over LightGBM's own space."""

import functools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from relbox_dfs import FeatureModel
from relbox_dfs.reasons import explanations
from relbox_dfs.words import Wording
from relbox_sdk import Choice, Database, Explanation, Profile, Sampled, Table, Task
from relbox_tabular import boosting
from relbox_tabular.typing import Columns, as_floats, is_category

_PREDICTION_ROWS = 100_000
_EXPLAINED_VALUES = 10_000_000
"""How many effects, of a column on a row's output, are held at a time."""


def _space(*depths: int) -> Sampled:
    return Sampled({**boosting.PARAMETERS, "max_depth": Choice(depths)}, default={"max_depth": 2})


def _numbers(column: pa.ChunkedArray) -> np.ndarray:
    """A category counts as its position in the column's dictionary."""
    return as_floats(pa.chunked_array([column.combine_chunks().indices]) if is_category(column.type) else column)


class DfsLightGBM(FeatureModel):
    search_space = _space(2, 3, 4)
    profiles = {
        "quick": Profile(trials=5, space=_space(2, 3), settings={"prepared_depth": 3, "max_rows": 200_000}),
        "paper": Profile(trials=30, settings={"prepared_depth": 4}),
    }
    task_types = boosting.TASK_TYPES
    regression_metrics = ("mae", "rmse")
    parallel_trials = True
    incremental = True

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
        self.trees = boosting.BoostedTrees(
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
        matrices = (self.columns.matrix(part, np.float32) for part in self._parts(table, _PREDICTION_ROWS))
        return np.concatenate([self.trees.predict(matrix, self.context.threads) for matrix in matrices])

    def explain(self, task: Task, db: Database, table: Table) -> list[Explanation]:
        @functools.cache
        def wordings(predicted_class: int) -> list[Wording]:
            by_name = self.wordings(self.config["max_depth"], predicted_class)
            return [by_name[name] for name in self.columns.names]

        explained = []
        for part in self._parts(table, 1 + _EXPLAINED_VALUES // (len(self.columns.names) * task.kind.width(task))):
            matrix = self.columns.matrix(part, np.float32)
            bases, effects, classes = self.trees.effects(matrix, self.context.threads)
            values = np.column_stack([_numbers(part[name]) for name in self.columns.names])
            explained += explanations(wordings, values, bases, effects, classes)
        return explained

    def _parts(self, table: Table, size: int) -> Iterator[pa.Table]:
        for start in range(0, len(table), size):
            yield self.features(table, self.config["max_depth"], np.arange(start, min(start + size, len(table))))
