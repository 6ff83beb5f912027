import copy
import math

import numpy as np
import pyarrow as pa
import pytest
import torch
from graph_samples import context, database, labels, table, task, with_prepared
from torch import nn

from relbox_graph.draws import Anchors
from relbox_graph.model import GraphModel, paper_profile
from relbox_graph.targets import Median, Probability, target_for
from relbox_graph.training import Schedule, Trainer
from relbox_sdk import TaskType

ANCHORS = Anchors.keyed(np.arange(8), np.zeros(8, int), 0)
REGRESSION = task(TaskType.REGRESSION)
UNCLAMPED = Median(low=-100, high=100)


class Lookup(nn.Module):
    """One parameter for each entity. It remembers its batches, and runs out of memory on large ones."""

    def __init__(self, most_rows=math.inf):
        super().__init__()
        self.values, self.most_rows, self.batches = nn.Parameter(torch.zeros(200)), most_rows, []

    def forward(self, prepared, anchors):
        if len(anchors) > self.most_rows:
            raise torch.OutOfMemoryError
        self.batches.append((self.training, anchors))
        return self.values[torch.tensor(anchors.rows), None]


def run(network, val=None, deadline=math.inf, **changes):
    schedule = Schedule(**{"batch_size": 8, "epochs": 6, "epoch_steps": 9, "lr": 1.0} | changes)
    trainer = Trainer(network, None, UNCLAMPED, schedule, "cpu")
    return trainer.run(
        REGRESSION, (ANCHORS, pa.array([50.0] * 8)), val, seed=0, deadline=deadline, progress=lambda *_: None
    )


def fit(tmp_path, network, val=None, **changes):
    class Method(GraphModel):
        def build(self, layout, task):
            return network

    settings = paper_profile(0, epochs=1, **changes).settings
    model = Method({"lr": 0.1}, context(tmp_path, settings))
    db = with_prepared(database(user=table({"id": range(200)})), tmp_path)
    model.fit(task(), db, labels(range(200)), val, seed=0)
    return model


def test_steps_are_those_of_torchs_adam_with_clipping_and_decay():
    ours = Lookup()
    ours.values.data.normal_()
    theirs, targets = copy.deepcopy(ours), np.arange(8) % 2.0
    schedule = Schedule(batch_size=8, epochs=1, epoch_steps=1, lr=0.1, weight_decay=0.1, gradient_norm=0.05)
    trainer = Trainer(ours, None, Probability(), schedule, "cpu")
    optimiser = torch.optim.Adam(theirs.parameters(), lr=0.1, weight_decay=0.1)
    for _ in range(5):
        trainer.step(ANCHORS, pa.array(targets))
        optimiser.zero_grad()
        nn.BCEWithLogitsLoss()(theirs(None, ANCHORS)[:, 0], torch.tensor(targets).float()).backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.05)
        optimiser.step()
    torch.testing.assert_close(ours.values, theirs.values)


def test_the_best_epoch_is_restored_and_a_tie_goes_to_the_later():
    network = Lookup()
    assert run(network, (ANCHORS, pa.array([3.2] * 8))) == 3  # Each step of Adam moves the values by 1.
    assert network.values[0].item() == pytest.approx(3, abs=1e-3)
    untouched = Anchors.keyed(np.array([100]), np.zeros(1, int), 0)
    assert run(Lookup(), (untouched, pa.array([1.0]))) == 6


def test_without_validation_the_last_epoch_is_kept_unless_time_runs_out():
    assert run(Lookup()) == 6
    assert run(Lookup(), deadline=0) == 1


def test_an_epoch_stops_at_its_step_cap_and_draws_new_keys():
    network = Lookup()
    run(network, batch_size=3, epoch_steps=2, epochs=3)
    assert [len(anchors) for _, anchors in network.batches] == [3] * 6
    assert len({key for _, anchors in network.batches for key in anchors.keys}) == 18


def test_regression_is_clamped_in_prediction_and_not_in_the_loss():
    target = target_for(REGRESSION, np.arange(101.0), always_scale=False)
    assert target.predictions(torch.tensor([[-5.0], [40], [500]])).tolist() == [2, 40, 98]
    assert target.loss(torch.tensor([[500.0]]), pa.array([100.0])).item() == 400


def test_running_out_of_device_memory_halves_the_batch_and_is_recorded(tmp_path):
    assert fit(tmp_path, Lookup(most_rows=100)).notes["retried_with_batch_size"] == 64
    with pytest.raises(torch.OutOfMemoryError):
        fit(tmp_path, Lookup(most_rows=15))


def test_checkpoints_are_scored_on_a_bounded_sample_of_the_validation_rows(tmp_path):
    network = Lookup()
    fit(tmp_path, network, labels(range(200)), checkpoint_rows=20)
    (scored,) = (anchors.rows for training, anchors in network.batches if not training)
    assert len(scored) == 20
    assert np.ptp(scored) > 100
