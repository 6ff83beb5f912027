"""Each entity's mean label, pulled towards the overall mean. Replace it with your own method."""

import numpy as np

from relbox_sdk import Database, Float, Model, Sampled, Table, Task


class ShrunkMean(Model):
    search_space = Sampled({"strength": Float(0.1, 100.0, log=True)}, default={"strength": 1.0})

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
        # The database is in db.table_dict: each table has df, pkey_col, fkey_col_to_pkey_table and time_col.
        labels = train_table.df.groupby(task.entity_col)[task.target_col]
        strength = self.config["strength"]
        self.overall = train_table.df[task.target_col].mean()
        self.means = (labels.sum() + strength * self.overall) / (labels.count() + strength)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        return table.df[task.entity_col].map(self.means).fillna(self.overall).to_numpy()
