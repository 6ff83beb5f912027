"""The training loop of all graph methods: loss, optimiser, choice of checkpoint, and prediction."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from relbox_graph.draws import Anchors
from relbox_graph.kernels import mixed_precision
from relbox_graph.prepared import PreparedDatabase
from relbox_graph.targets import Target
from relbox_sdk import Task

Labelled = tuple[Anchors, pa.Array]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    batch_size: int
    epochs: int
    epoch_steps: int
    """The most steps in one epoch."""
    lr: float
    weight_decay: float = 0
    gradient_norm: float | None = None
    cpu_bfloat16: bool = False


class Trainer:
    """Trains with torch's `adam` function. The optimiser class is avoided because its imports take seconds."""

    def __init__(
        self, network: nn.Module, prepared: PreparedDatabase, target: Target, schedule: Schedule, device: str
    ) -> None:
        self.network, self.prepared, self.target = network, prepared, target
        self.schedule, self.device = schedule, device
        self._moments: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}

    def step(self, anchors: Anchors, labels: pa.Array) -> Tensor:
        with mixed_precision(self.device, on_cpu=self.schedule.cpu_bfloat16):
            outputs = self.network(self.prepared, anchors)
        loss = self.target.loss(outputs, labels)
        loss.backward()
        used = [parameter for parameter in self.network.parameters() if parameter.grad is not None]
        if self.schedule.gradient_norm:
            nn.utils.clip_grad_norm_(used, self.schedule.gradient_norm, foreach=True)
        for each in used:
            if each not in self._moments:
                self._moments[each] = torch.zeros_like(each), torch.zeros_like(each), each.new_zeros(())
        means, squares, steps = map(list, zip(*(self._moments[each] for each in used), strict=True))
        with torch.no_grad():
            adam(
                *(used, [each.grad for each in used], means, squares, [], steps),
                lr=self.schedule.lr,
                weight_decay=self.schedule.weight_decay,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                fused=True,
                amsgrad=False,
                maximize=False,
            )
        for each in used:
            each.grad = None
        return loss.detach()

    def run(
        self,
        task: Task,
        train: Labelled,
        val: Labelled | None,
        *,
        seed: int,
        deadline: float,
        progress: Callable[[int, int], None],
    ) -> int:
        """Leave the network at its best epoch on `val`, or else at its last, and return that epoch's number."""
        random = np.random.default_rng(seed)
        anchors, labels = train
        size, epochs = self.schedule.batch_size, self.schedule.epochs
        best_error, best_epoch, best_state = np.inf, 0, None
        for epoch in range(1, epochs + 1):
            started = time.monotonic()
            order = random.choice(len(anchors), min(len(anchors), size * self.schedule.epoch_steps), replace=False)
            self.network.train()
            losses = []
            for batch in np.split(order, range(size, len(order), size)):
                rows = np.resize(batch, max(len(batch), 2))  # BatchNorm needs at least two rows.
                drawn = Anchors.keyed(anchors.rows[rows], anchors.times[rows], int(random.integers(2**63)))
                losses.append(self.step(drawn, labels.take(rows)))
            line = f"Epoch {epoch}: loss {torch.stack(losses).mean():.4f}"
            if val:
                predictions = predict(self.network, self.prepared, self.target, val[0], size)
                metric = task.kind.metrics[task.metric]
                error = metric.error(metric(task.kind.labels(pa.chunked_array([val[1]])), predictions))
                line += f", validation error {error:.4g}"
                # An undefined error, as with labels of one class, counts as a tie.
                if not error > best_error:
                    best_error, best_epoch, best_state = error, epoch, copy.deepcopy(self.network.state_dict())
            print(line)
            progress(epoch, epochs)
            if 2 * time.monotonic() - started > deadline:
                break
        if best_state is None:
            return epoch
        self.network.load_state_dict(best_state)
        return best_epoch


@torch.no_grad()
def outputs_by_batch(network: nn.Module, prepared: PreparedDatabase, anchors: Anchors, size: int) -> Iterator[Any]:
    """Computes in float32. In bfloat16, rounding would make a prediction depend on the rest of its batch."""
    network.eval()
    for start in range(0, len(anchors), size):
        yield network(prepared, anchors[start : start + size])


def predict(network: nn.Module, prepared: PreparedDatabase, target: Target, anchors: Anchors, size: int) -> np.ndarray:
    return np.concatenate([target.predictions(each) for each in outputs_by_batch(network, prepared, anchors, size)])
