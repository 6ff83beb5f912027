"""The two constants: a summary of the training labels, overall and for each entity."""

import numpy as np
from constant_summaries import Classes, Items, Number

from relbox_sdk import Database, Model, Profile, Table, Task, TaskType

_SUMMARIES: dict[TaskType, type[Number | Classes | Items]] = {
    TaskType.BINARY_CLASSIFICATION: Number,
    TaskType.REGRESSION: Number,
    TaskType.MULTICLASS_CLASSIFICATION: Classes,
    TaskType.RECOMMENDATION: Items,
}


class GlobalConstant(Model):
    task_types = tuple(_SUMMARIES)
    regression_metrics = ("mae", "rmse")
    profiles = {"quick": Profile(), "paper": Profile()}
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
        self.learn(task, train_table)

    def learn(self, task: Task, labels: Table) -> None:
        self.summary = _SUMMARIES[task.task_type](task, labels)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        return np.full((len(table), *np.shape(self.summary.overall)), self.summary.overall)


class PerEntityConstant(GlobalConstant):
    def learn(self, task: Task, labels: Table) -> None:
        super().learn(task, labels)
        self.summary.learn_entities(task, labels)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        return self.summary.of(table.numpy(task.entity_col))
