"""LightGBM on the anchor time and the entity table's columns: the baseline that follows no link."""

import numpy as np
import pyarrow as pa

from relbox_sdk import Database, Model, Profile, Sampled, Table, Task
from relbox_tabular import boosting
from relbox_tabular.typing import Columns, as_floats


class LightGBM(Model):
    search_space = Sampled(boosting.PARAMETERS)
    profiles = {"quick": Profile(trials=5, settings={"max_rows": 500_000}), "paper": Profile(trials=30)}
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
        rows = train_table.arrow
        limit = self.context.settings.get("max_rows", len(rows))
        if len(rows) > limit:
            rows = rows.take(np.sort(np.random.default_rng(seed).choice(len(rows), limit, replace=False)))
        features = _features(task, db, rows)
        self.columns = Columns.learn(features)
        self.booster = boosting.train(
            task,
            self.config,
            self.columns.matrix(features),
            as_floats(rows[task.target_col]),
            categorical=self.columns.categorical_positions,
            seed=seed,
            threads=self.context.threads,
        )

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        matrix = self.columns.matrix(_features(task, db, table.arrow))
        return np.asarray(self.booster.predict(matrix, num_threads=self.context.threads))


def _features(task: Task, db: Database, rows: pa.Table) -> pa.Table:
    entities = db.table_dict[task.entity_table]
    keys = {entities.pkey_col, *entities.fkey_col_to_pkey_table}
    attributes = entities.read([name for name in entities.schema.names if name not in keys])
    columns = {f"entity.{name}": attributes[name].take(rows[task.entity_col]) for name in attributes.column_names}
    return pa.table({"anchor": rows[task.time_col], **columns})
