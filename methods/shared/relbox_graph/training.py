"""The training loop of all graph methods: loss, optimiser, choice of checkpoint, and prediction."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.adam import adam

from relbox_graph.draws import Anchors
from relbox_graph.kernels import mixed_precision
from relbox_graph.prepared import Prepared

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

    binary: bool
    low: float = 0
    high: float = 1
    centre: float = 0
    scale: float = 1

    @classmethod
    def of(cls, labels: np.ndarray, *, binary: bool, standardise: bool) -> "Target":
        if binary:
            return cls(binary)
        low, median, high = map(float, np.percentile(labels, [2, 50, 98]))
        if not standardise:
            return cls(binary, low, high)
        return cls(binary, low, high, median, float(np.abs(labels.clip(low, high) - median).mean()) or 1.0)

    def loss(self, outputs: Tensor, labels: np.ndarray) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits if self.binary else functional.l1_loss
        return loss(outputs, torch.from_numpy((labels - self.centre) / self.scale).to(outputs))

    def predictions(self, outputs: Tensor) -> np.ndarray:
        outputs = outputs.cpu().double()
        values = outputs.sigmoid() if self.binary else outputs * self.scale + self.centre
        return values.clamp(self.low, self.high).numpy()

    def score(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """ROC AUC, or minus the mean absolute error. With one class only, every checkpoint ties."""
        if not self.binary:
            return -float(np.abs(predictions - labels).mean())
        positives = labels.sum()
        wins = pd.Series(predictions).rank().to_numpy() @ labels - positives * (positives + 1) / 2
        return float(wins / max(positives * (len(labels) - positives), 1))


class Trainer:
    """Steps of Adam. They call torch's function, because its optimiser class imports the compiler, in seconds."""

    def __init__(self, network: nn.Module, prepared: Prepared, target: Target, schedule: Schedule, device: str) -> None:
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
        best_score, best_epoch, best_state = -np.inf, 0, None
        for epoch in range(1, epochs + 1):
            started = time.monotonic()
            order = random.choice(len(anchors), min(len(anchors), size * self.schedule.epoch_steps), replace=False)
            self.network.train()
            losses = []
            for batch in np.split(order, range(size, len(order), size)):
                rows = np.resize(batch, max(len(batch), 2))  # BatchNorm needs two.
                drawn = Anchors.keyed(anchors.rows[rows], anchors.times[rows], int(random.integers(2**63)))
                losses.append(self.step(drawn, labels[rows]))
            line = f"Epoch {epoch}: loss {np.mean(losses):.4f}"
            if val:
                score = self.target.score(predict(self.network, self.prepared, self.target, val[0], size), val[1])
                line += f", validation {abs(score):.4f}"
                if score >= best_score:
                    best_score, best_epoch, best_state = score, epoch, copy.deepcopy(self.network.state_dict())
            print(line)
            progress(epoch, epochs)
            if 2 * time.monotonic() - started > deadline:
                break
        if best_state is None:
            return epoch
        self.network.load_state_dict(best_state)
        return best_epoch


@torch.no_grad()
def predict(network: nn.Module, prepared: Prepared, target: Target, anchors: Anchors, batch_size: int) -> np.ndarray:
    """In float32: the rounding of bfloat16 would let the rest of a batch show in an anchor's prediction."""
    network.eval()
    predictions = np.empty(len(anchors))
    for start in range(0, len(anchors), batch_size):
        batch = slice(start, start + batch_size)
        predictions[batch] = target.predictions(network(prepared, anchors[batch]))
    return predictions
