"""Heterogeneous GraphSAGE, the baseline of RelBench (Robinson et al., 2024; Hamilton et al., 2017)."""

from relbox_graph.model import GraphModel, paper_profile, quick_profile
from relbox_graph.passing import MessagePassing, halving
from relbox_graph.prepared import Layout
from relbox_graph.sage import SageLayer
from relbox_sdk import Choice, Float, Grid, Sampled, Task

_DEFAULT = {"channels": 128, "num_layers": 2, "aggr": "sum", "num_neighbors": 128, "lr": 0.005}
_QUICK = _DEFAULT | {"channels": 64, "num_neighbors": 32}
_QUICK_SPACE = Grid([_QUICK | {"aggr": aggr} for aggr in ("sum", "mean", "max")])


class GraphSAGE(GraphModel):
    search_space = Sampled(
        {
            "channels": Choice([64, 128, 256]),
            "num_layers": Choice([2, 3]),
            "aggr": Choice(["mean", "sum", "max"]),
            "num_neighbors": Choice([64, 128, 256]),
            "lr": Float(1e-3, 1e-2, log=True),
        },
        default=_DEFAULT,
    )
    profiles = {"quick": quick_profile(_QUICK_SPACE), "paper": paper_profile(4)}

    def build(self, layout: Layout, task: Task) -> MessagePassing:
        channels, depth = self.config["channels"], self.config["num_layers"]
        return MessagePassing(
            layout,
            task,
            [SageLayer(layout.schema, channels, self.config["aggr"]) for _ in range(depth)],
            channels=channels,
            fanouts=halving(self.config["num_neighbors"], depth),
            settings=self.context.settings,
        )
