"""relboost: relbox's own system, which needs no tuning and no GPU."""

import numpy as np
from relboost_forecaster import Forecaster
from relboost_recommender import Recommender

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.steps import open_engine
from relbox_sdk import Database, Explanation, Profile, Split, System, Table, Task, TaskType


class RelBoost(System):
    task_types = tuple(TaskType)
    regression_metrics = ("mae", "rmse")
    incremental = True
    profiles = {
        "quick": Profile(settings={"max_examples": 200_000}),
        "paper": Profile(settings={"max_examples": 2_000_000}),
    }

    def run(
        self, task: Task, inner_split: Split, outer_split: Split, *, seed: int, time_limit: float | None = None
    ) -> np.ndarray:
        assert outer_split.test is not None
        engine = open_engine(self.context, outer_split.db, task, outer_split.train, outer_split.val)
        most = self.context.settings["max_examples"]
        self.model: Forecaster | Recommender
        if task.task_type == TaskType.RECOMMENDATION:
            self.model = Recommender(engine, most, seed)
        else:
            self.model = Forecaster(engine, inner_split, outer_split, most, seed)
        self.notes |= self.model.notes(engine.store)
        return self.model.predict(engine, outer_split.db, outer_split.test)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        return self.model.predict(self._engine(task, db), db, table)

    def explain(self, task: Task, db: Database, table: Table) -> list[Explanation]:
        return self.model.explain(self._engine(task, db), db, table)

    def _engine(self, task: Task, db: Database) -> FeatureEngine:
        assert self.context.split
        return open_engine(self.context, db, task, self.context.split.train, self.context.split.val)
