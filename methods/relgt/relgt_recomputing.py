"""Running a module twice instead of keeping its activations.

torch's own checkpoint takes seconds to import, and would count each batch twice in a BatchNorm's running statistics.
"""

from typing import Any

import torch
from torch import Tensor, nn


def recomputed(module: nn.Module, *inputs: Any) -> Tensor:
    """`module(*inputs)`, on a CPU. The inputs get no gradient, and the module must draw no random numbers."""
    return _Recomputed.apply(module, inputs, *module.parameters())


class _Recomputed(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(context: Any, module: nn.Module, inputs: tuple, *parameters: Tensor) -> Tensor:
        context.module, context.inputs = module, inputs
        return module(*inputs)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        spare_buffers = {name: buffer.clone() for name, buffer in context.module.named_buffers()}
        with torch.enable_grad():
            out = torch.func.functional_call(context.module, spare_buffers, context.inputs)
        return None, None, *torch.autograd.grad(out, list(context.module.parameters()), gradients)
