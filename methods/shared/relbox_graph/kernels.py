"""Numerical building blocks, and the choice of precision and of memory handling for the machine at hand."""

import ctypes
import os
import platform
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_MASK_PART = 2**18
"""How many elements of a dropout mask are drawn together: few enough to stay in the cache."""


def mixed_precision(device: str, *, on_cpu: bool = True) -> torch.autocast:
    """Compute in bfloat16 where the device has instructions for it. Parameters stay in float32."""
    kind = torch.device(device).type
    if kind == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = on_cpu and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(kind, torch.bfloat16, enabled=native)


def reuse_freed_memory() -> None:
    """Make glibc keep freed memory. By default each large tensor gets new pages, whose faults dominate a step."""
    # oneDNN keeps a kernel for each shape of matrix. Sampled shapes seldom recur, and the kernels pin freed memory.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


class Dropout(nn.Dropout):
    """Dropout whose mask, on a CPU, comes from NumPy's random bits. That is several times faster than torch's."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.p or x.is_cuda:
            return functional.dropout(x, self.p, self.training)
        return _Masked.apply(x, self.mask(x.shape), self.scale)

    @property
    def scale(self) -> float:
        return 1 / (1 - self.p)

    def mask(self, shape: torch.Size) -> Tensor:
        """One byte for each element: 1 where it is kept."""
        random, kept = np.random.SFC64(int(torch.randint(2**62, ()))), np.empty(shape.numel(), bool)
        for start in range(0, len(kept), _MASK_PART):
            part = kept[start : start + _MASK_PART]
            bits = random.random_raw(-(-len(part) // 4)).view(np.uint16)
            np.greater_equal(bits[: len(part)], round(self.p * 2**16), out=part)
        return torch.from_numpy(kept.view(np.uint8)).view(shape)


class _Masked(torch.autograd.Function):
    """`x * mask * scale`, keeping one byte an element for the backward pass."""

    @staticmethod
    def forward(context: Any, x: Tensor, mask: Tensor, scale: float) -> Tensor:
        context.save_for_backward(mask)
        context.scale = scale
        return mask.to(x.dtype).mul_(x).mul_(scale)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (mask,), (gradient,) = context.saved_tensors, gradients
        return mask.to(gradient.dtype).mul_(gradient).mul_(context.scale), None, None


class AgeEncoder(nn.Linear):
    """A linear map of the sinusoidal encoding of an age in days."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels)

    def forward(self, days: np.ndarray) -> Tensor:
        frequencies = torch.logspace(0, 1, self.in_features // 2, 1e-4, device=self.weight.device)
        angles = torch.from_numpy(days).to(self.weight)[:, None] * frequencies
        return super().forward(torch.cat([angles.sin(), angles.cos()], dim=1))
