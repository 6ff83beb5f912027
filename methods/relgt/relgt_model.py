"""The Relational Graph Transformer (Dwivedi et al., 2025): its grids and schedules, by the size of the task."""

from dataclasses import replace

from relgt_network import GraphTransformer

from relbox_graph.model import GraphModel, paper_profile, quick_profile
from relbox_graph.prepared import Layout
from relbox_graph.training import Schedule
from relbox_sdk import Grid, Refit, Task, Tiered

_LARGE_ROWS = 1_000_000
_GRID = [{"num_layers": depth, "dropout": dropout} for depth in (4, 1, 8) for dropout in (0.3, 0.4, 0.5)]


class RelGT(GraphModel):
    search_space = Tiered([(100_000, Grid(_GRID)), (_LARGE_ROWS, Grid(_GRID[:3])), (None, Grid(_GRID[:1]))])
    refit = Refit.TRAIN_ONLY
    profiles = {
        "quick": quick_profile(
            Grid([config for config in _GRID if config["num_layers"] == 1]),
            channels=64,
            tokens=32,
            centroids=256,
            neighbour_limits=[1000, 100],
            lr=1e-3,
            large_task={},
        ),
        "paper": paper_profile(
            9,
            channels=512,
            tokens=300,
            centroids=4096,
            neighbour_limits=[5000, 1000],
            lr=1e-4,
            batch_size=256,
            epochs=100,
            epoch_steps=3000,
            large_task={"batch_size": 1024, "epochs": 10, "epoch_steps": 500},
        ),
    }

    def schedule(self, train_rows: int) -> Schedule:
        schedule = replace(super().schedule(train_rows), weight_decay=1e-5, gradient_norm=1)
        return replace(schedule, **self.context.settings["large_task"]) if train_rows > _LARGE_ROWS else schedule

    def build(self, layout: Layout, task: Task) -> GraphTransformer:
        return GraphTransformer(
            layout, task, self.context.settings, depth=self.config["num_layers"], dropout=self.config["dropout"]
        )
