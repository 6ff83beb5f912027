"""LightGBM on the anchor time and the entity table's columns: the baseline that follows no link."""

import numpy as np
import pyarrow as pa

from relbox_sdk import Database, Model, Profile, Sampled, Table, Task
from relbox_sdk.children import appended
from relbox_tabular import boosting
from relbox_tabular.typing import Columns, as_floats, is_category, is_quantity


class LightGBM(Model):
    search_space = Sampled(boosting.PARAMETERS)
    profiles = {"quick": Profile(trials=5, settings={"max_rows": 500_000}), "paper": Profile(trials=30)}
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
        rows = train_table.arrow
        limit = self.context.settings.get("max_rows", len(rows))
        if len(rows) > limit:
            rows = rows.take(np.sort(np.random.default_rng(seed).choice(len(rows), limit, replace=False)))
        table = db.table_dict[task.entity_table]
        entities = _attributes(table)
        in_training = np.bincount(rows[task.entity_col].to_numpy(), minlength=len(table)) > 0
        self.columns = Columns.learn(entities.filter(in_training) if entities.num_columns else entities)
        self.context.cache["entities"] = self.columns.matrix(entities).ravel()
        self.trees = boosting.BoostedTrees(
            task,
            self.config,
            self._matrix(task, db, rows),
            as_floats(rows[task.target_col]),
            categorical=[1 + position for position in self.columns.categorical_positions],
            seed=seed,
            threads=self.context.threads,
        )

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        return self.trees.predict(self._matrix(task, db, table.arrow), self.context.threads)

    def _matrix(self, task: Task, db: Database, rows: pa.Table) -> np.ndarray:
        """Each entity is turned into numbers once, so that its text is never copied for each of its labels."""
        table, width = db.table_dict[task.entity_table], len(self.columns.names)
        encoded = self.context.cache.get("entities", np.empty(0))
        if len(encoded) < len(table) * width:
            new = self.columns.matrix(_attributes(table, start=len(encoded) // width))
            encoded = self.context.cache["entities"] = appended(encoded, new.ravel())
        attributes = encoded.reshape(len(table), width)[rows[task.entity_col].to_numpy()]
        return np.column_stack([as_floats(rows[task.time_col]), attributes])


def _attributes(entities: Table, start: int = 0) -> pa.Table:
    keys = {entities.pkey_col, *entities.fkey_col_to_pkey_table}
    usable = [field.name for field in entities.schema if is_quantity(field.type) or is_category(field.type)]
    return entities.read([name for name in usable if name not in keys], start=start)
