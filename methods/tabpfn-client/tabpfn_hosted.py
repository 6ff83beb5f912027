"""TabPFN-Rel on Prior Labs' hosted model, which also reads the entity's text."""

import sys
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import tabpfn_service

from relbox_sdk import Database, Needs, Secret, Task, TaskType, types
from relbox_tabpfn.model import TabPFNRel, tabpfn_rel_profiles


class TabPFNRelClient(TabPFNRel):
    needs = Needs(
        network="Prior Labs (api.priorlabs.ai and its cloud storage), or TABPFN_CLIENT_API_URL if that is set",
        secrets=[
            Secret(name="TABPFN_TOKEN", advice="Create one at https://platform.priorlabs.ai/account/api-keys."),
            Secret(name="TABPFN_CLIENT_API_URL", advice="Set it to use another server.", required=False),
        ],
    )
    profiles = tabpfn_rel_profiles(quick_rows=10_000, quick_estimators=8)
    text_columns: list[str] | None = None

    def frame(self, task: Task, db: Database, features: pa.Table, entities: pa.ChunkedArray) -> pd.DataFrame:
        frame = super().frame(task, db, features, entities)
        table = db.table_dict[task.entity_table]
        if self.text_columns is None:
            self.text_columns = [
                each.name for each in table.schema if types.is_text(each.type) or types.is_list(each.type)
            ]
        # Each entity's text is decoded once. A copy for each label could pass the 2 GB of an Arrow string array.
        asked, rows = np.unique(entities.to_numpy(), return_inverse=True)
        is_asked, texts = np.bincount(asked, minlength=len(table)) > 0, {}
        for name in self.text_columns:
            # Newer data lacks a column that has become all null.
            cells = table.read([name])[0].filter(is_asked) if name in table.schema.names else pa.nulls(len(asked))
            texts[f"{name}__raw_text"] = np.array(list(map(str, cells.to_pylist())), object)[rows]
        return frame.astype(dict.fromkeys(self.columns.vocabularies, object)).assign(**texts)

    def new_estimator(self, task: Task, **options: Any) -> Any:
        # The client checks the limits on the whole upload itself, but not this one.
        limit, _ = tabpfn_service.limits()
        rows, columns = self.contexts.size, self.inputs.shape[1]
        if rows * columns > limit.train_set_max_cells:
            raise ValueError(
                f"The TabPFN service takes {limit.train_set_max_cells} cells a context, and this one has {rows} rows "
                f"of {columns} columns. Use the quick profile, or tabpfn-rel-local."
            )
        client = tabpfn_service.connect()
        estimator = client.TabPFNRegressor if task.task_type == TaskType.REGRESSION else client.TabPFNClassifier
        return estimator.create_default_for_version(tabpfn_service.VERSION, **options)

    def rows_per_call(self, frame: pd.DataFrame) -> int:
        limit, most_bytes = tabpfn_service.limits()
        strings = frame.select_dtypes(object)
        # An upper bound, so that a run of long texts fits too. A kilobyte is left for the frame's index.
        row_bytes = 8 * frame.shape[1] + sum(max(map(sys.getsizeof, strings[name])) for name in strings)
        return max(
            1,
            min(
                limit.test_set_max_rows,
                limit.test_set_max_cells // frame.shape[1],
                limit.predict_row_pairs_budget // self.contexts.size,
                (most_bytes - 1024) // row_bytes,
            ),
        )
