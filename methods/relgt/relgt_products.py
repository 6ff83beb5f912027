"""RelGT's large matrix products on a CPU, where they are nearly all of a step's time and memory.

In float32 torch multiplies with MKL, which runs at half the speed of oneDNN on AMD processors. These use oneDNN.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from relbox_graph.kernels import Dropout

_LARGE = 2**22
"""In multiplications. A smaller product takes less time than a call of oneDNN from Python."""
_IN_PARTS = 2**26
"""In multiplications. A smaller linear map is faster in one piece."""
_CACHED_ROWS = 1200
_CACHED_SCORES = 2**19
"""How many attention scores are computed together: few enough to stay in the processor's cache."""


def _takes_onednn(left: Tensor, right: Tensor) -> bool:
    large = left.shape[-2] * left.shape[-1] * right.shape[-2] >= _LARGE
    return large and left.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right.mT + bias`, for two matrices or two stacks of them."""
    if not _takes_onednn(left, right):
        return functional.linear(left, right, bias) if left.ndim == 2 else left @ right.mT
    if left.ndim == 2:
        dense = right if right.mT.is_contiguous() else right.contiguous()
        return torch.ops.mkldnn._linear_pointwise(left, dense, bias, "none", [], "")
    return torch.stack(list(map(_product, left, right)))


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    before: Callable[[Tensor], Tensor] = lambda x: x,
    dropout: Dropout | None = None,
) -> Tensor:
    """A linear map of `dropout(before(x))`. `before` has no parameters, and treats each row on its own."""
    if x.is_cuda or len(x) * weight.numel() < _IN_PARTS:
        return functional.linear(dropout(before(x)) if dropout else before(x), weight, bias)
    mask = None
    if dropout and dropout.training:
        mask, weight = dropout.mask(x.shape), weight * dropout.scale
    precision = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return _Linear.apply(x.to(precision), weight.to(precision), bias.to(precision), before, mask)


def normed_linear(x: Tensor, norm: nn.LayerNorm, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear map of `norm(x)`. The norm's own weight and bias are multiplied into the map's."""
    shift = functional.linear(norm.bias, weight, bias)
    return linear(x, weight * norm.weight, shift, before=lambda x: functional.layer_norm(x, x.shape[1:], eps=norm.eps))


class _Linear(torch.autograd.Function):
    """Works through the rows in parts that stay in the cache. The backward pass computes `before` again."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, before: Any, mask: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight, mask)
        context.before = before
        out = x.new_empty(len(x), len(weight))
        for rows in _parts(len(x)):
            out[rows] = _product(before(x[rows]) if mask is None else before(x[rows]) * mask[rows], weight, bias)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mask = context.saved_tensors
        of_x, exact = torch.empty_like(x), torch.promote_types(x.dtype, torch.float32)
        of_weight, of_bias = torch.zeros_like(weight, dtype=exact), torch.zeros(len(weight), dtype=exact)
        for rows in _parts(len(x)):
            source, gradient = x[rows].detach().requires_grad_(), gradients[0][rows]
            with torch.enable_grad():
                inputs = context.before(source)
                if mask is not None:
                    inputs = inputs * mask[rows].to(inputs.dtype)
            of_weight += _product(gradient.T, inputs.T)
            of_bias += gradient.sum(dim=0)
            (of_x[rows],) = torch.autograd.grad(inputs, source, _product(gradient, weight.T))
        return of_x, of_weight, of_bias, None, None


def _parts(count: int) -> list[slice]:
    return [slice(start, start + _CACHED_ROWS) for start in range(0, count, _CACHED_ROWS)]


def attention(packed: Tensor, dropout: Dropout) -> Tensor:
    """Self-attention, from (anchor, token, query/key/value, head, width) to (anchor, token, head, width)."""
    if dropout.training and not packed.is_cuda:
        # The CPU's fused kernel has no dropout, and torch's fallback keeps every score, in float32.
        return _Attention.apply(packed, dropout)
    rate = dropout.p if dropout.training else 0
    return functional.scaled_dot_product_attention(*packed.permute(2, 0, 3, 1, 4), dropout_p=rate).transpose(1, 2)


class _Attention(torch.autograd.Function):
    """Keeps only its input and its dropout masks. The backward pass computes the scores again."""

    @staticmethod
    def forward(context: Any, packed: Tensor, dropout: Dropout) -> Tensor:
        count, length, _, heads, _ = packed.shape
        context.size, context.scale = max(_CACHED_SCORES // (heads * length**2), 1), dropout.scale
        out, masks = torch.empty_like(packed[:, :, 0]), dropout.mask(torch.Size([count, heads, length, length]))
        for part, into, mask in zip(*(each.split(context.size) for each in (packed, out, masks)), strict=True):
            _, _, value, weights = _weigh(part)
            weights *= mask.flatten(0, 1)
            into.copy_(_by_token(_product(weights, value.mT), heads))
        context.save_for_backward(packed, masks)
        return out.mul_(context.scale)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        packed, masks = context.saved_tensors
        out, (heads, width) = torch.empty_like(packed), packed.shape[3:]
        parts = (each.split(context.size) for each in (packed, gradients[0], out, masks))
        for part, gradient, into, mask in zip(*parts, strict=True):
            query, key, value, weights = _weigh(part)
            gradient, mask = (
                gradient.transpose(1, 2).flatten(0, 1) * context.scale,
                mask.flatten(0, 1).to(weights.dtype),
            )
            of_weights = _product(gradient.contiguous(), value).mul_(mask)
            of_scores = torch._softmax_backward_data(of_weights, weights, -1, weights.dtype)
            into[:, :, 0] = _by_token(_product(of_scores, key.mT), heads) * width**-0.5
            into[:, :, 1] = _by_token(_product(query.mT, of_scores.mT).mT, heads)
            into[:, :, 2] = _by_token(_product(gradient.mT, weights.mul_(mask).mT).mT, heads)
        return out, None


def _weigh(packed: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Scaled queries, keys, values and attention weights, each with one matrix for every pair of anchor and head."""
    query, key, value = packed.permute(2, 0, 3, 1, 4).contiguous().flatten(1, 2)
    query = query * query.shape[-1] ** -0.5
    return query, key, value, _product(query, key).softmax(dim=-1)


def _by_token(x: Tensor, heads: int) -> Tensor:
    return x.unflatten(0, (-1, heads)).transpose(1, 2)
