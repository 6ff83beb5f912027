"""Models that hand synthesised features to a TabPFN estimator, and the TabPFN-Rel recipe for them."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from relbox_dfs import FeatureModel
from relbox_sdk import Database, Grid, Profile, Table, Task, TaskType, Weights
from relbox_sdk.precision import origin_of
from relbox_tabpfn.contexts import Contexts, from_recent_pool
from relbox_tabular.typing import Columns

MOST_CLASSES = 10
"""TabPFN v2 and v2.5 tell no more apart. Rarer classes are merged into one, and then share its probability."""


class InContextModel(FeatureModel):
    """Configurations set `max_depth`; profiles set `prepared_depth`, `context_rows` and `estimators`.

    What such a model has learned is its context, so a saved one keeps that and builds its estimator again.
    """

    task_types = (TaskType.BINARY_CLASSIFICATION, TaskType.REGRESSION, TaskType.MULTICLASS_CLASSIFICATION)
    regression_metrics = ("mae", "rmse")
    incremental = True
    _estimator: Any = None

    @abc.abstractmethod
    def choose_contexts(self, task: Task, labelled: pa.Table, seed: int) -> Contexts: ...

    @abc.abstractmethod
    def new_estimator(self, task: Task, **options: Any) -> Any:
        """An unfitted classifier or regressor, with these constructor options."""

    def rows_per_call(self, frame: pd.DataFrame) -> int:
        """How many of these rows one call may predict. Every call reads the whole context again."""
        return len(frame)

    def frame(self, task: Task, db: Database, features: pa.Table, entities: pa.ChunkedArray) -> pd.DataFrame:
        """The estimator's input: floats, then categories with the context's vocabularies."""
        frame = pd.DataFrame(self.columns.matrix(features), columns=self.columns.names, copy=False)
        frame = frame.where(np.isfinite(frame))
        for name, vocabulary in self.columns.vocabularies.items():
            frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), vocabulary.to_pylist())
        return frame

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
        self.seed = seed
        self.contexts = self.choose_contexts(task, train_table.arrow, seed)
        labelled = train_table.arrow.take(self.contexts.rows)
        features = self.features(train_table, self.config["max_depth"], self.contexts.rows)
        self.columns = Columns.learn(features)
        self.inputs = self.frame(task, db, features, labelled[task.entity_col]).dropna(axis="columns", how="all")
        self.labels = labelled[task.target_col].to_numpy()
        if task.task_type == TaskType.REGRESSION:
            self.origin = origin_of(self.labels)
            self.labels = self.labels - self.origin
        elif task.task_type == TaskType.MULTICLASS_CLASSIFICATION:
            self.class_counts = np.bincount(train_table.numpy(task.target_col), minlength=task.num_classes) + 1
            places = np.argsort(np.argsort(-self.class_counts, kind="stable"))
            self.groups = np.minimum(places, MOST_CLASSES - 1)
            self.labels = self.groups[self.labels]
        self._estimator = self._fit_estimator(task)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        if self._estimator is None:
            self._estimator = self._fit_estimator(task)
        features = self.features(table, self.config["max_depth"])
        frame = self.frame(task, db, features, table.arrow[task.entity_col])[self.inputs.columns]
        step = self.rows_per_call(frame)
        predictions = np.empty((len(frame), *task.kind.shape(task)))
        for start in range(0, len(frame), step):
            predictions[start : start + step] = self.predict_rows(task, frame.iloc[start : start + step])
            self.context.progress(min(start + step, len(frame)), len(frame))
        return predictions

    def _fit_estimator(self, task: Task) -> Any:
        subsample = self.contexts.per_estimator
        estimator = self.new_estimator(
            task,
            n_estimators=self.context.settings["estimators"],
            random_state=self.seed,
            ignore_pretraining_limits=True,
            inference_config=None if subsample is None else {"SUBSAMPLE_SAMPLES": subsample},
        )
        return estimator.fit(self.inputs, self.labels)

    def predict_rows(self, task: Task, frame: pd.DataFrame) -> np.ndarray:
        if task.task_type == TaskType.REGRESSION:
            statistic = "median" if task.metric == "mae" else "mean"
            return np.asarray(self._estimator.predict(frame, output_type=statistic), np.float64) + self.origin
        # A context may lack classes, and hold only one.
        found = np.zeros((len(frame), MOST_CLASSES))
        found[:, self._estimator.classes_] = self._estimator.predict_proba(frame)
        if task.is_binary:
            return found[:, 1]
        within_group = self.class_counts / np.bincount(self.groups, self.class_counts)[self.groups]
        # The overall shares count as one more row of the context, so that no class has the probability zero.
        weights = len(self.labels) * found[:, self.groups] * within_group + self.class_counts / self.class_counts.sum()
        return weights / weights.sum(axis=1, keepdims=True)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_estimator": None}


class TabPFNRel(InContextModel):
    search_space = Grid([{"max_depth": depth} for depth in (2, 3, 4)])

    def choose_contexts(self, task: Task, labelled: pa.Table, seed: int) -> Contexts:
        size, estimators = self.context.settings["context_rows"], self.context.settings["estimators"]
        times = labelled[task.time_col].to_numpy()
        return from_recent_pool(times, size=size, pool_size=4 * size, estimators=estimators, seed=seed)


def tabpfn_rel_profiles(
    *, quick_rows: int, quick_estimators: int, weights: Sequence[Weights] = ()
) -> dict[str, Profile]:
    quick = {"prepared_depth": 2, "context_rows": quick_rows, "estimators": quick_estimators}
    paper = {"prepared_depth": 4, "context_rows": 100_000, "estimators": 8}
    return {
        "quick": Profile(trials=1, space=Grid([{"max_depth": 2}]), settings=quick, weights=weights),
        "paper": Profile(trials=3, settings=paper, weights=weights),
    }
