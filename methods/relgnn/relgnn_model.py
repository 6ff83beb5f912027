"""RelGNN's search space and its two kinds of final fit."""

from relgnn_layers import RouteLayer

from relbox_graph.model import GraphModel, paper_profile, quick_profile
from relbox_graph.passing import MessagePassing, halving
from relbox_graph.prepared import Layout
from relbox_sdk import Choice, Float, Grid, Refit, Sampled, Task

_DEFAULT = {
    "channels": 128,
    "num_model_layers": 2,
    "num_heads": 8,
    "aggr": "sum",
    "num_neighbors": 128,
    "subgraph_type": "directional",
    "lr": 0.005,
}
_QUICK = _DEFAULT | {"channels": 64, "num_heads": 4, "num_neighbors": 32, "lr": 0.0015}
_QUICK_SPACE = Grid([_QUICK | {"num_model_layers": depth} for depth in (2, 1, 4)])


class RelGNN(GraphModel):
    search_space = Sampled(
        {
            "channels": Choice([64, 128, 256]),
            "num_model_layers": Choice([1, 2, 4]),
            "num_heads": Choice([2, 4, 8, 16]),
            "aggr": Choice(["sum", "mean"]),
            "num_neighbors": Choice([64, 128, 256]),
            "subgraph_type": Choice(["directional", "bidirectional"]),
            "lr": Float(1e-3, 1e-2, log=True),
        },
        default=_DEFAULT,
    )
    profiles = {"quick": quick_profile(_QUICK_SPACE), "paper": paper_profile(10)}

    def build(self, layout: Layout, task: Task) -> MessagePassing:
        channels, heads, aggregation = (self.config[name] for name in ("channels", "num_heads", "aggr"))
        return MessagePassing(
            layout,
            task,
            [RouteLayer(layout.schema, channels, heads, aggregation) for _ in range(self.config["num_model_layers"])],
            channels=channels,
            fanouts=halving(self.config["num_neighbors"], 2),
            settings=self.context.settings,
            bidirectional=self.config["subgraph_type"] == "bidirectional",
        )


class EarlyStoppedRelGNN(RelGNN):
    refit = Refit.TRAIN_ONLY
