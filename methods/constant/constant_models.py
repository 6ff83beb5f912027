"""The two constants: the positive rate of a binary label or the median of a number, overall and for each entity."""

import numpy as np

from relbox_sdk import Database, Model, Profile, Table, Task


class GlobalConstant(Model):
    profiles = {"quick": Profile(), "paper": Profile()}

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
        self.learn(task, train_table.numpy(task.entity_col), train_table.numpy(task.target_col))

    def learn(self, task: Task, entities: np.ndarray, labels: np.ndarray) -> None:
        self.overall = float(np.mean(labels) if task.is_binary else np.median(labels))

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        return np.full(len(table), self.overall)


class PerEntityConstant(GlobalConstant):
    def learn(self, task: Task, entities: np.ndarray, labels: np.ndarray) -> None:
        super().learn(task, entities, labels)
        counts = np.bincount(entities)
        self.entities = np.flatnonzero(counts)
        counts = counts[self.entities]
        if task.is_binary:
            self.values = np.bincount(entities, labels)[self.entities] / counts
        else:
            ordered = labels[np.lexsort((labels, entities))]
            starts = np.cumsum(counts) - counts
            self.values = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        entities = table.numpy(task.entity_col)
        nearest = np.searchsorted(self.entities, entities).clip(max=len(self.entities) - 1)
        return np.where(self.entities[nearest] == entities, self.values[nearest], self.overall)
