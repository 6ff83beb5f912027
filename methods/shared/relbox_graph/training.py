"""The training loop of all graph methods: loss, optimiser, choice of checkpoint, and prediction."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.adam import adam

from relbox_graph.draws import Anchors
from relbox_graph.kernels import mixed_precision
from relbox_graph.prepared import PreparedDatabase
from relbox_sdk import Task

Labelled = tuple[Anchors, np.ndarray]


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


@dataclass(frozen=True)
class Target:
    """How a network's output relates to the labels."""

    task: Task
    low: float = 0
    high: float = 1
    centre: float = 0
    scale: float = 1

    @classmethod
    def of(cls, task: Task, labels: np.ndarray, *, standardise: bool) -> "Target":
        if task.is_binary:
            return cls(task)
        low, median, high = map(float, np.percentile(labels, [2, 50, 98]))
        if not standardise:
            return cls(task, low, high)
        return cls(task, low, high, median, float(np.abs(labels.clip(low, high) - median).mean()) or 1.0)

    def loss(self, outputs: Tensor, labels: np.ndarray) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits if self.task.is_binary else functional.l1_loss
        return loss(outputs, torch.from_numpy((labels - self.centre) / self.scale).to(outputs))

    def predictions(self, outputs: Tensor) -> np.ndarray:
        outputs = outputs.cpu().double()
        values = outputs.sigmoid() if self.task.is_binary else outputs * self.scale + self.centre
        return values.clamp(self.low, self.high).numpy()

    def error(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        metric = self.task.kind.metrics[self.task.metric]
        return metric.error(metric(labels, predictions))


class Trainer:
    """Trains with torch's `adam` function. The optimiser class is avoided because its imports take seconds."""

    def __init__(
        self, network: nn.Module, prepared: PreparedDatabase, target: Target, schedule: Schedule, device: str
    ) -> None:
        self.network, self.prepared, self.target = network, prepared, target
        self.schedule, self.device = schedule, device
        self._moments: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}

    def step(self, anchors: Anchors, labels: np.ndarray) -> float:
        with mixed_precision(self.device, on_cpu=self.schedule.cpu_bfloat16):
            outputs = self.network(self.prepared, anchors)
        loss = self.target.loss(outputs.float(), labels)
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
        return loss.item()

    def run(
        self, train: Labelled, val: Labelled | None, *, seed: int, deadline: float, progress: Callable[[int, int], None]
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
                losses.append(self.step(drawn, labels[rows]))
            line = f"Epoch {epoch}: loss {np.mean(losses):.4f}"
            if val:
                error = self.target.error(predict(self.network, self.prepared, self.target, val[0], size), val[1])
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
def predict(
    network: nn.Module, prepared: PreparedDatabase, target: Target, anchors: Anchors, batch_size: int
) -> np.ndarray:
    """Computes in float32. In bfloat16, rounding would make a prediction depend on the rest of its batch."""
    network.eval()
    predictions = np.empty(len(anchors))
    for start in range(0, len(anchors), batch_size):
        batch = slice(start, start + batch_size)
        predictions[batch] = target.predictions(network(prepared, anchors[batch]))
    return predictions
