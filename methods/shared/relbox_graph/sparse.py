"""Moving vectors along edges, without ever holding one vector for each edge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Edges:
    """Edges in ascending order of target, among `target_count` possible targets."""

    sources: np.ndarray
    targets: np.ndarray
    target_count: int

    @classmethod
    def distinct(cls, packed: np.ndarray, target_count: int) -> "Edges":
        """From numbers `target << 32 | source`, in any order and with repeats."""
        packed = np.sort(packed)
        packed = packed[np.diff(packed, prepend=-1) > 0]
        return cls(packed & 0xFFFFFFFF, packed >> 32, target_count)

    def __len__(self) -> int:
        return len(self.sources)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.targets, minlength=self.target_count)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.degrees) - self.degrees

    def into_first(self, count: int) -> "Edges":
        end = np.searchsorted(self.targets, count)
        return Edges(self.sources[:end], self.targets[:end], count)

    def reversed(self, source_count: int) -> "Edges":
        packed = np.sort(self.sources.astype(np.int64) << 32 | self.targets)
        return Edges(packed & 0xFFFFFFFF, packed >> 32, source_count)

    def aggregate(self, x: Tensor, mode: str = "sum") -> Tensor:
        """The sum, mean or max of each target's sources in `x`; zeros for a target without any."""
        if mode == "max":
            # On a GPU, the maximum has no backward pass in bfloat16.
            return self.bag(x.float(), mode).to(x.dtype) if x.is_cuda else self.bag(x, mode)
        total = _Sum.apply(x, self)
        if mode == "mean" and self.degrees.max(initial=0) > 1:
            return total / torch.from_numpy(self.degrees.clip(min=1)).to(total)[:, None]
        return total

    def bag(self, x: Tensor, mode: str) -> Tensor:
        sources, starts = (torch.from_numpy(each).to(x.device, torch.int64) for each in (self.sources, self.starts))
        return functional.embedding_bag(sources, x.contiguous(), starts, mode=mode)


class _Sum(torch.autograd.Function):
    """The gradient is the same sum over the reversed edges: faster than a scatter, and repeatable on a GPU too."""

    @staticmethod
    def forward(context: Any, x: Tensor, edges: Edges) -> Tensor:
        context.edges, context.source_count = edges, len(x)
        return edges.bag(x, "sum")

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.edges.reversed(context.source_count).bag(gradients[0], "sum"), None


def gather(*lookups: tuple[Tensor, np.ndarray]) -> Tensor:
    """The sum of `table[index]` over pairs of table and index."""
    tables = [table for table, _ in lookups]
    firsts = offsets([len(table) for table in tables])
    sources = np.stack([index + first for (_, index), first in zip(lookups, firsts, strict=False)], axis=1)
    edges = Edges(sources.ravel(), np.arange(len(sources)).repeat(len(lookups)), len(sources))
    return edges.aggregate(torch.cat(tables) if len(tables) > 1 else tables[0])


def offsets(sizes: Sequence[int]) -> np.ndarray:
    """Where each block starts when blocks of these sizes are laid end to end, and where the last one ends."""
    return np.cumsum([0, *sizes])
