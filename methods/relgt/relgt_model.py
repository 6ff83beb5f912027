"""The Relational Graph Transformer (Dwivedi et al., 2025): its grids and schedules, by the size of the task."""

from relgt_network import GraphTransformer

from relbox_graph.model import GraphModel, paper_profile, quick_profile
from relbox_graph.prepared import Layout
from relbox_graph.training import Schedule
from relbox_sdk import Grid, Refit, Tiered

_LARGE_ROWS = 1_000_000
_GRID = [{"num_layers": depth, "dropout": dropout} for depth in (4, 1, 8) for dropout in (0.3, 0.4, 0.5)]


class RelGT(GraphModel):
    search_space = Tiered([(100_000, Grid(_GRID)), (_LARGE_ROWS, Grid(_GRID[:3])), (None, Grid(_GRID[:1]))])
    refit = Refit.TRAIN_ONLY
    profiles = {
        "quick": quick_profile(
            1,
            Grid([{"num_layers": 1, "dropout": 0.3}]),
            channels=64,
            tokens=32,
            centroids=256,
            neighbour_limits=[1000, 100],
            learning_rate=1e-3,
            batch_size=128,
            epoch_steps=50,
            large_task={},
        ),
        "paper": paper_profile(
            9,
            channels=512,
            tokens=300,
            centroids=4096,
            neighbour_limits=[5000, 1000],
            learning_rate=1e-4,
            batch_size=256,
            epochs=100,
            epoch_steps=3000,
            large_task={"batch_size": 1024, "epochs": 10, "epoch_steps": 500},
        ),
    }

    def schedule(self, train_rows: int) -> Schedule:
        settings = self.context.settings
        steps = {name: settings[name] for name in ("batch_size", "epochs", "epoch_steps", "learning_rate")}
        if train_rows > _LARGE_ROWS:
            steps |= settings["large_task"]
        return Schedule(**steps, weight_decay=1e-5, gradient_norm=1)

    def build(self, layout: Layout, entity_table: str) -> GraphTransformer:
        return GraphTransformer(
            layout, entity_table, self.context.settings, depth=self.config["num_layers"], dropout=self.config["dropout"]
        )
