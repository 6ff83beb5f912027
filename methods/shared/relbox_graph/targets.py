"""How a network's outputs become a loss and predictions, for each kind of label."""

import abc
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional

from relbox_sdk import Task, TaskType

_ORDINARY_SPREADS = (0.01, 200)
_ORDINARY_SPREADS_FROM_ZERO = 10
_CENTRING_ROUNDS = 200


class Target(abc.ABC):
    @abc.abstractmethod
    def loss(self, outputs: Any, labels: pa.Array) -> Tensor: ...

    @abc.abstractmethod
    def predictions(self, outputs: Any) -> np.ndarray: ...


class Probability(Target):
    def loss(self, outputs: Tensor, labels: pa.Array) -> Tensor:
        logits = outputs[:, 0].float()
        return functional.binary_cross_entropy_with_logits(logits, torch.tensor(labels.to_numpy()).to(logits))

    def predictions(self, outputs: Tensor) -> np.ndarray:
        return outputs[:, 0].cpu().double().sigmoid().numpy()


@dataclass(frozen=True)
class Classes(Target):
    log_shares: Tensor
    """Of each class in the training labels. They are added to the outputs, so that training starts from them."""

    def loss(self, outputs: Tensor, labels: pa.Array) -> Tensor:
        logits = outputs.float() + self.log_shares.to(outputs.device)
        return functional.cross_entropy(logits, torch.tensor(labels.to_numpy(), device=outputs.device))

    def predictions(self, outputs: Tensor) -> np.ndarray:
        return (outputs.cpu().double() + self.log_shares).softmax(dim=1).numpy()


@dataclass(frozen=True)
class Median(Target):
    """A prediction is `centre + scale * output`, kept between `low` and `high`."""

    low: float
    high: float
    centre: float = 0
    scale: float = 1

    def residuals(self, outputs: Tensor, labels: pa.Array) -> Tensor:
        values = outputs[:, 0].float()
        # The labels are scaled before they become float32, which would round away those far from zero.
        return values - torch.from_numpy((labels.to_numpy() - self.centre) / self.scale).to(values)

    def loss(self, outputs: Tensor, labels: pa.Array) -> Tensor:
        return self.residuals(outputs, labels).abs().mean()

    def predictions(self, outputs: Tensor) -> np.ndarray:
        return (outputs[:, 0].cpu().double().numpy() * self.scale + self.centre).clip(self.low, self.high)


class Mean(Median):
    def loss(self, outputs: Tensor, labels: pa.Array) -> Tensor:
        return self.residuals(outputs, labels).square().mean()

    def centred(self, outputs: Tensor, mean: float) -> "Mean":
        """This target, shifted until its predictions for `outputs` have the given mean."""
        target = self
        # A prediction at a limit does not follow the shift, so one round is not enough.
        for _ in range(_CENTRING_ROUNDS):
            target = replace(target, centre=target.centre + mean - float(target.predictions(outputs).mean()))
        return target


def output_width(task: Task) -> int:
    return task.num_classes if task.task_type == TaskType.MULTICLASS_CLASSIFICATION else 1


def target_for(task: Task, labels: np.ndarray, *, always_scale: bool) -> Target:
    """Without `always_scale`, a median is fitted to the labels as they are, if they are of an ordinary size."""
    if task.task_type == TaskType.BINARY_CLASSIFICATION:
        return Probability()
    if task.task_type == TaskType.MULTICLASS_CLASSIFICATION:
        counts = np.bincount(labels, minlength=task.num_classes) + 1
        return Classes(torch.from_numpy(np.log(counts / counts.sum())).float())
    if task.metric == "rmse":
        return Mean(float(labels.min()), float(labels.max()), float(labels.mean()), float(labels.std()) or 1.0)
    low, median, high = map(float, np.percentile(labels, [2, 50, 98]))
    spread = float(np.abs(labels.clip(low, high) - median).mean()) or 1.0
    smallest, largest = _ORDINARY_SPREADS
    if always_scale or not smallest <= spread <= largest or abs(median) > _ORDINARY_SPREADS_FROM_ZERO * spread:
        return Median(low, high, median, spread)
    return Median(low, high)
