import pytest
import torch
from relgt_products import attention, linear
from torch.nn import functional

from relbox_graph.kernels import Dropout


def assert_same(fast, plain, inputs, tolerance):
    """The outputs and their gradients agree, to a share of their largest value."""
    direction = torch.randn_like(plain)
    ours, theirs = ([out, *torch.autograd.grad(out, inputs, direction.to(out))] for out in (fast, plain))
    for one, other in zip(ours, theirs, strict=True):
        torch.testing.assert_close(one.float(), other, rtol=0, atol=tolerance * other.abs().max().item())


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-5), (True, 0.03)])
def test_a_large_linear_map_with_dropout_equals_the_plain_one(bfloat16, tolerance):
    torch.manual_seed(0)
    inputs = x, weight, bias = [torch.randn(shape, requires_grad=True) for shape in [(2500, 192), (160, 192), (160,)]]
    torch.manual_seed(1)
    with torch.autocast("cpu", enabled=bfloat16):
        fast = linear(x, weight, bias, before=functional.gelu, dropout=Dropout(0.3))
    torch.manual_seed(1)
    assert_same(fast, functional.linear(Dropout(0.3)(functional.gelu(x)), weight, bias), inputs, tolerance)


@pytest.mark.parametrize("length", [7, 260])
def test_attention_with_dropout_equals_the_plain_one(length):
    torch.manual_seed(0)
    packed = torch.randn(5, length, 3, 2, 64, requires_grad=True)
    query, key, value = packed.permute(2, 0, 3, 1, 4)
    torch.manual_seed(1)
    fast = attention(packed, Dropout(0.3))
    torch.manual_seed(1)
    plain = Dropout(0.3)((query @ key.mT / 8).softmax(dim=-1)) @ value
    assert_same(fast, plain.transpose(1, 2), [packed], 1e-5)
