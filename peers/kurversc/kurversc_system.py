"""KurveRSC through its own adapter for RelBench, whose objects have the attributes of relbox's."""

import dataclasses

import kurversc
import numpy as np

from relbox_sdk import Database, Profile, Split, System, Table, Task

_MEMORY = "4GB"


class KurveRSC(System):
    profiles = {"quick": Profile(settings={"search": False}), "paper": Profile(settings={"search": True})}
    takes_events = False
    incremental = True

    def run(
        self, task: Task, inner_split: Split, outer_split: Split, *, seed: int, time_limit: float | None = None
    ) -> np.ndarray:
        assert outer_split.test is not None
        problem = kurversc.relbench_problem_from_objects(
            task, outer_split.db, outer_split.train, outer_split.val, random_state=seed
        )
        plain = kurversc.GraphConfig(auto_annotate_features=False)
        self.result = kurversc.fit(
            **problem.fit_kwargs(),
            preselected_config=None if self.context.settings["search"] else plain,
            model_params={"thread_count": self.context.threads},
            duckdb_memory_limit=_MEMORY,
            random_state=seed,
        )
        # The adapter chooses columns by their values, so its choices are kept. Rows come anew with each step.
        origins = {id(table.df): name for name, table in outer_split.db.table_dict.items()}
        self.nodes = [
            (origins[id(node.source)], dataclasses.replace(node, source="", search_source=None))
            for node in (problem.parent_node, *problem.tables)
        ]
        self.relationships = problem.relationships
        return self.predict(task, outer_split.db, outer_split.test)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        entities, *others = (dataclasses.replace(node, source=db.table_dict[name].df) for name, node in self.nodes)
        anchors = kurversc.Labels(table.df, key=task.entity_col, timestamp=task.time_col)
        predicted = kurversc.predict(
            self.result, entities, anchors, tables=others, relationships=self.relationships, duckdb_memory_limit=_MEMORY
        )
        return predicted["prediction"].to_numpy()
