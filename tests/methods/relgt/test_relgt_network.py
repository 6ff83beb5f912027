import numpy as np
import pytest
import torch
from graph_samples import SMALL, GraphMethodChecks, assert_same_function, opened, redrawn, some_anchors, tangled
from relgt_encodings import StructureEncoder, TokenEncoder
from relgt_model import RelGT
from relgt_network import Block, GlobalBranch, LocalBranch
from relgt_recomputing import recomputed
from relgt_tokens import Tokeniser
from torch import nn
from torch.func import functional_call
from torch_geometric.nn import GINConv

from relbox_sdk import Context


class TestRelGT(GraphMethodChecks):
    method = RelGT


@pytest.fixture
def large(monkeypatch):
    """Every product takes the path of large ones."""
    for name, value in {"_IN_PARTS": 0, "_CACHED_ROWS": 7, "_CACHED_SCORES": 200}.items():
        monkeypatch.setattr(f"relgt_products.{name}", value)
    monkeypatch.setattr("relgt_encodings._RECOMPUTED_FROM", 0)


@pytest.fixture
def tokenised(tmp_path):
    prepared = opened(tangled(1), tmp_path)
    tokeniser = Tokeniser(prepared.graph, "user", 10, (100, 100))
    return prepared, tokeniser, tokeniser(some_anchors(1)), torch.randn(120, dtype=torch.float64)


def test_mixing_distinct_values_equals_mixing_each_tokens_five_encodings(tokenised, large):
    prepared, tokeniser, tokens, noise = tokenised
    encoder = redrawn(TokenEncoder(prepared.layout, SMALL | {"channels": 8}))
    nodes = [(number, row) for number, size in enumerate(prepared.graph.sizes.values()) for row in range(size)]
    tables, rows = np.array(nodes)[tokens.nodes].T
    cells = [
        encoder.row_encoders[number](prepared.cells[encoder.tables[number]], np.array([row]))
        for number, row in zip(tables, rows, strict=True)
    ]
    encodings = [encoder.table_vectors[tables], encoder.hop_vectors[tokens.hops], encoder.age_encoder(tokens.ages)]
    encodings += [torch.cat(cells), encoder.structure_encoder(noise, tokens)]
    joined = torch.cat([norm(x) for norm, x in zip(encoder.norms, encodings, strict=True)], dim=1)
    plain = encoder.out(encoder.mix(joined).relu())
    assert_same_function(encoder(prepared, tokeniser, tokens, noise), plain, encoder.parameters())


def test_a_recomputed_module_has_the_same_gradients_and_counts_its_batch_once(tokenised):
    *_, tokens, noise = tokenised
    encoder = redrawn(StructureEncoder(16)).train()
    assert_same_function(recomputed(encoder, noise, tokens), encoder(noise, tokens), encoder.parameters())
    assert encoder.blocks[0][1].num_batches_tracked == 2


def test_the_structure_encoding_is_pygs_gin_over_the_edges_of_every_copy(tokenised):
    *_, tokens, noise = tokenised
    encoder = redrawn(StructureEncoder(16)).train()
    copy, edge = np.nonzero(tokens.copies.targets[:, None] == tokens.edges.sources)
    edges = torch.tensor(np.stack([tokens.copies.sources[copy], tokens.edges.targets[edge]]))
    x = encoder.widen(noise[:, None])
    for epsilon, block in zip(encoder.epsilons, encoder.blocks, strict=True):
        x = x + block(functional_call(GINConv(nn.Identity(), train_eps=True), {"eps": epsilon}, (x, edges)))
    assert_same_function(encoder(noise, tokens), encoder.out(x), encoder.parameters())


@pytest.mark.parametrize("training", [True, False])
def test_a_block_attends_as_torchs_multi_head_attention(training, large):
    block, x = redrawn(Block(8, 5, 0 if training else 0.5)).train(training), torch.randn(15, 8, dtype=torch.float64)
    weights = {f"out_proj.{name}": value for name, value in block.out.named_parameters()}
    for name in ("weight", "bias"):
        weights[f"in_proj_{name}"] = torch.cat([getattr(each, name) for each in (block.query, block.key, block.value)])
    normed = block.attention_norm(x).view(3, 5, 8)
    attended, _ = functional_call(nn.MultiheadAttention(8, 4, batch_first=True), weights, (normed,) * 3)
    middle = x + attended.flatten(0, 1)
    assert_same_function(block(x), middle + block.feed(block.feed_norm(middle)), block.parameters())


def test_the_readout_equals_scoring_each_neighbour_together_with_the_entity():
    branch, tokens = redrawn(LocalBranch(8, 5, 1, 0.3)), torch.randn(15, 8, dtype=torch.float64)
    entity, neighbours = branch.layers(tokens).view(3, 5, 8).split([1, 4], dim=1)
    pairs = torch.cat([entity.expand(3, 4, 8), neighbours], dim=2)
    scores = pairs @ torch.cat([torch.randn_like(branch.score), branch.score]) + 0.7
    plain = entity[:, 0] + (scores.softmax(dim=1) * neighbours).sum(dim=1)
    assert_same_function(branch(tokens), plain, branch.parameters())


def test_weighting_centroids_by_their_members_equals_attending_to_every_node():
    branch, x = redrawn(GlobalBranch(8, 6, 0.5, entities=3, nodes=7)), torch.randn(3, 8, dtype=torch.float64)
    nodes = branch.centroids.repeat_interleave(branch.members, dim=0)
    query, key = branch.query(branch.project(x)).view(3, 4, 2), branch.key(nodes).view(7, 4, 2)
    weights = (torch.einsum("ahd,nhd->ahn", query, key) / 8**0.5).softmax(dim=2)
    plain = torch.einsum("ahn,nhd->ahd", weights, branch.value(nodes).view(7, 4, 2)).flatten(1)
    assert_same_function(branch(x, np.arange(3)), plain, branch.parameters())


def test_training_moves_centroids_by_moving_averages_and_reassigns_the_entities():
    torch.manual_seed(0)
    branch, x, rows = GlobalBranch(8, 6, 0, entities=10, nodes=40), torch.randn(5, 8), np.array([7, 2, 7, 0, 4])
    before = {name: value.clone() for name, value in branch.state_dict().items()}
    branch(x, rows)
    normed = nn.functional.batch_norm(branch.project(x), None, None, training=True).detach()
    nearest = (normed[:, None] - before["normed_centroids"]).norm(dim=2).argmin(dim=1)
    counts = (0.01 * nearest.bincount(minlength=6) + 1e-5) / (0.05 + 6e-5) * 0.05
    sums = (0.99 * before["sums"]).index_add(0, nearest, 0.01 * normed)
    expected = sums / counts[:, None] * (branch.norm.running_var + 1e-5).sqrt() + branch.norm.running_mean
    torch.testing.assert_close(branch.centroids, expected, rtol=1e-4, atol=1e-4)
    assert branch.assignments[[7, 2, 0, 4]].tolist() == nearest[[0, 1, 3, 4]].tolist()
    others = before["members"] - before["assignments"].bincount(minlength=6)
    assert torch.equal(branch.members, others + branch.assignments.bincount(minlength=6))


@pytest.mark.parametrize(("rows", "expected"), [(1_000_000, (256, 100, 3000)), (1_000_001, (1024, 10, 500))])
def test_the_papers_schedule_goes_by_the_number_of_training_rows(rows, expected):
    schedule = RelGT({}, Context(settings=RelGT.profiles["paper"].settings)).schedule(rows)
    assert (schedule.batch_size, schedule.epochs, schedule.epoch_steps) == expected
