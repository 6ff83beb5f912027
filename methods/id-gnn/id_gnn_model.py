"""ID-GNN (You et al., 2021) as RelBench uses it for recommendation, with ContextGNN's tower (Yuan et al., 2024)."""

import numpy as np
import pandas as pd
import pyarrow as pa
from id_gnn_network import ItemScorer, Ranking

from relbox_graph.model import GraphModel, paper_profile, quick_profile
from relbox_graph.prepared import Layout
from relbox_sdk import Choice, Database, Float, Grid, Sampled, Table, Task, TaskType

_DEFAULT = {"channels": 128, "hops": 4, "num_neighbors": 128, "lr": 0.005}
_QUICK = _DEFAULT | {"channels": 64, "num_neighbors": 32}


class IdGNN(GraphModel):
    task_types = (TaskType.RECOMMENDATION,)
    search_space = Sampled(
        {
            "channels": Choice([64, 128, 256]),
            "hops": Choice([2, 4]),
            "num_neighbors": Choice([64, 128, 256]),
            "lr": Float(1e-3, 1e-2, log=True),
        },
        default=_DEFAULT,
    )
    profiles = {
        "quick": quick_profile(Grid([_QUICK, _QUICK | {"hops": 2}, _QUICK | {"lr": 0.0015}]), popular_items=1024),
        "paper": paper_profile(4, popular_items=8192),
    }

    def new_target(self, task: Task, labels: pa.Array) -> Ranking:
        counts = pd.Series(np.bincount(labels.flatten().to_numpy()))
        self.popular = counts[counts > 0].nlargest(max(self.context.settings["popular_items"], task.k))
        return Ranking(task.k)

    def build(self, layout: Layout, task: Task) -> ItemScorer:
        return ItemScorer(layout, task, self.popular, self.config, self.context.settings)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        # In float32, the order of two items with nearly equal scores could depend on the rest of the batch.
        self.network.double()
        return super().predict(task, db, table)
