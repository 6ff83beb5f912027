import numpy as np
import pytest
import torch
from graph_samples import assert_same_function
from torch_geometric.nn import PositionalEncoding
from torch_geometric.utils import scatter

from relbox_graph.kernels import AgeEncoder, Dropout
from relbox_graph.sparse import Edges, gather


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_aggregation_matches_a_scatter(mode):
    random = np.random.default_rng(0)
    edges = Edges(random.integers(7, size=30), np.sort(random.choice([1, 2, 5, 6], 30)), 9)
    x = torch.randn(10, 3, dtype=torch.float64, requires_grad=True)
    plain = scatter(x[edges.sources], torch.tensor(edges.targets), dim_size=9, reduce=mode)
    assert_same_function(edges.aggregate(x, mode), plain, [x])


def test_gather_adds_up_lookups():
    first, second = (torch.randn(size, 3, dtype=torch.float64, requires_grad=True) for size in (4, 2))
    one, other = np.array([3, 3, 0]), np.array([1, 0, 1])
    assert_same_function(gather((first, one), (second, other)), first[one] + second[other], [first, second])


def test_dropout_drops_its_share_scales_the_rest_and_follows_the_seed():
    x, dropout = torch.ones(301, 333, requires_grad=True), Dropout(0.2)
    torch.manual_seed(0)
    out, later = dropout(x), dropout(x)
    assert out.unique().tolist() == [0, 1.25]
    assert (out == 0).float().mean().item() == pytest.approx(0.2, abs=0.005)
    assert torch.equal(torch.autograd.grad(out.sum(), x)[0], out)
    torch.manual_seed(0)
    assert torch.equal(dropout(x), out)
    assert not torch.equal(later, out)
    assert torch.equal(dropout.eval()(x), x)


def test_ages_are_encoded_as_pyg_encodes_positions():
    encoder, ages = AgeEncoder(16), np.array([0, 0.5, 7000])
    plain = PositionalEncoding(16)(torch.tensor(ages).float()) @ encoder.weight.T + encoder.bias
    torch.testing.assert_close(encoder(ages), plain)
