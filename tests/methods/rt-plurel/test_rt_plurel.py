"""RT-PluRel on a CPU, with a tiny random network and text encoder. These test wiring, never accuracy."""

import dataclasses
import decimal
import inspect
import json
import math
import os
import signal
import string

import numpy as np
import pyarrow as pa
import pytest
import rt.model.net
import rt.train
import rt_training
import torch
import transformers
from rt_export import Phase, preprocess
from rt_plurel import NETWORK, TEXT_ENCODER, RTPluRel
from rt_recipe import CellContext, Recipe
from rt_scoring import Scorer
from toy_club import MEMBERS, TEST_DAY, club_split, club_task, day, label_table, prepared, with_table

from relbox_sdk import Context, Table

pytestmark = pytest.mark.filterwarnings("ignore:.*(pin_memory|flex_attention|_compile)")

SIZES = {"num_blocks": 2, "d_model": 32, "d_text": 16, "num_heads": 2, "d_ff": 32}
TINY = Recipe(
    sizes=(16, 32),
    widths=(4,),
    compile=False,
    batch_rows=8,
    train_batch_cells=256,
    score_batch_cells=320,
    steps=4,
    steps_between_checks=2,
    check_members=1,
    selection_members=1,
    test_members=2,
)
CONTEXT = CellContext(size=32, local_size=16, width=4, prefer_latest=True)


@pytest.fixture(autouse=True)
def uncompiled():
    torch.set_num_threads(1)
    with torch.compiler.set_stance("force_eager"):
        yield


@pytest.fixture
def dense_attention(monkeypatch):
    """The same attention with a backward pass on the CPU, so that the library's own training loop can run."""

    def attend(query, key, value, block_mask, scale):
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, block_mask[:, None], scale=scale)

    monkeypatch.setattr(rt.model.net, "_make_block_mask", lambda mask, **sizes: mask)
    monkeypatch.setattr(rt.model.net, "flex_attention", attend)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    torch.manual_seed(0)
    network, encoder = tmp_path_factory.mktemp("network"), tmp_path_factory.mktemp("encoder")
    model = rt.model.RelationalTransformer(**SIZES, compile=False, materialize_attn_masks=True)
    for matrix in (parameter for parameter in model.parameters() if parameter.ndim == 2):
        torch.nn.init.normal_(matrix, std=0.2)
    rt.model.save_model(model.state_dict(), network / "model.safetensors")
    (network / "config.json").write_text(json.dumps({"model": SIZES}))

    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(encoder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(encoder)
    return {NETWORK.name: network, TEXT_ENCODER.name: encoder}


@pytest.fixture
def phase_of(weights, tmp_path_factory):
    def build(task, split, **options):
        folder = tmp_path_factory.mktemp("prepared")
        phase = Phase(task, dataclasses.replace(split, prepared=folder))
        preprocess(phase, folder, embedder=weights[TEXT_ENCODER.name], device="cpu", **options)
        return phase

    return build


@pytest.fixture
def scorer_of(weights, phase_of):
    def build(task, split, **options):
        return Scorer(phase_of(task, split, **options), weights[NETWORK.name], TINY, device="cpu", workers=0)

    return build


def test_the_paper_compares_sixty_contexts_with_size_varying_fastest():
    contexts = Recipe().contexts()
    assert len(set(contexts)) == 60
    assert [dataclasses.astuple(context) for context in contexts[3:5]] == [(1024, 128, 16, True), (128, 128, 16, False)]


@pytest.mark.parametrize("binary", [True, False])
def test_the_placeholder_test_label_changes_no_prediction(scorer_of, binary):
    task = club_task(binary)
    split = club_split(task, outer=True)
    zeros, ones = (scorer_of(task, split, placeholder=label).predict(CONTEXT) for label in (0.0, 1.0))
    assert len(set(zeros)) > MEMBERS
    np.testing.assert_array_equal(zeros, ones)
    assert ((zeros > 0) & (zeros < 1)).all() if binary else 40 < zeros.mean() < 160


def test_fitted_labels_reach_predictions_and_validation_labels_do_not(scorer_of):
    task = club_task()
    split = club_split(task, outer=False)

    def predict_with_flipped(part):
        rows = getattr(split, part).arrow
        flipped = rows.set_column(2, "outcome", pa.array(1 - rows["outcome"].to_numpy()))
        return scorer_of(task, dataclasses.replace(split, **{part: label_table(flipped, part)})).predict(CONTEXT)

    plain = scorer_of(task, split).predict(CONTEXT)
    np.testing.assert_array_equal(predict_with_flipped("val"), plain)
    assert not np.allclose(predict_with_flipped("train"), plain)


def test_rows_dated_on_the_cutoff_are_seen(scorer_of):
    task = club_task()
    split = club_split(task, outer=True)
    guests = pa.table({"member": range(MEMBERS), "at": pa.array([day(TEST_DAY)] * MEMBERS, pa.timestamp("ns"))})

    def predict(counts):
        rows = guests.append_column("count", pa.array(counts))
        table = Table(rows, fkey_col_to_pkey_table={"member": "members"}, time_col="at")
        scorer = scorer_of(task, with_table(split, "guests", table))
        return scorer.predict(CellContext(size=128, local_size=128, width=64, prefer_latest=True))

    assert not np.allclose(predict(np.arange(MEMBERS))[:MEMBERS], predict(-np.arange(MEMBERS))[:MEMBERS])


def test_predictions_follow_the_callers_row_order(scorer_of):
    task = club_task()
    split = club_split(task, outer=True)
    order = np.random.default_rng(0).permutation(len(split.test))
    shuffled = dataclasses.replace(split, test=label_table(split.test.arrow.take(order), "test"))
    expected = scorer_of(task, split).predict(CONTEXT)[order]
    np.testing.assert_array_equal(scorer_of(task, shuffled).predict(CONTEXT), expected)


@pytest.mark.parametrize("binary", [True, False])
def test_a_network_that_reads_the_answer_scores_perfectly_in_every_context(scorer_of, binary):
    """Outputs arrive shuffled, in batches and standardised; each must come back to its own row and scale."""

    def read_target(batch, sizes, device, task):
        return dict.fromkeys(sizes, (batch["number_values"].squeeze(-1) * batch["is_targets"]).sum(dim=1))

    task = club_task(binary)
    scorer = scorer_of(task, club_split(task, outer=False))
    scorer.network.predict = read_target
    errors = scorer.context_errors()
    assert list(errors) == TINY.contexts()
    assert max(errors.values()) <= (0 if binary else 0.05)  # The cells are bfloat16.


def test_tables_that_the_converter_would_abort_on_are_read(scorer_of):
    task = club_task()
    keys = {f"member{i}": "members" for i in range(7)}
    odd = pa.table(
        {
            **dict.fromkeys(keys, pa.array(range(MEMBERS))),
            "ratio": [math.inf, math.nan, *range(MEMBERS - 2)],
            "price": [decimal.Decimal(i) / 4 for i in range(MEMBERS)],
            "address": [{"zip": i} for i in range(MEMBERS)],
            "tags": [["a", str(i)] for i in range(MEMBERS)],
        }
    )
    split = club_split(task, outer=True)
    for name, rows in {"task": odd, "in/out": odd, "empty": odd.slice(0, 0)}.items():
        split = with_table(split, name, Table(rows, fkey_col_to_pkey_table=keys))
    assert np.isfinite(scorer_of(task, split).predict(CONTEXT)).all()


@pytest.mark.parametrize("profile", ["quick", "paper"])
def test_each_profiles_arguments_bind_to_the_librarys_training(weights, tmp_path, monkeypatch, profile):
    signature, calls = inspect.signature(rt.train.main), []

    def bind(**arguments):
        calls.append(signature.bind(**arguments).arguments)
        raise StopIteration

    monkeypatch.setattr(rt.train, "main", bind)
    recipe = Recipe(**RTPluRel.profiles[profile].settings)
    arguments = Phase(club_task(), club_split(club_task(), outer=False)), weights[NETWORK.name], tmp_path, recipe
    with pytest.raises(StopIteration):
        rt_training.choose_step(*arguments, seed=0, workers=0)
    with pytest.raises(StopIteration):
        rt_training.retrain(*arguments, steps=7, seed=0, workers=0)
    assert [call["total_steps"] for call in calls] == [recipe.steps, 7]
    assert all(call["wandb_disabled"] for call in calls)


@pytest.mark.parametrize(("binary", "best_step"), [(True, 2), (False, 4), (True, 0)])
def test_a_run_retrains_for_the_best_step_scaled_to_the_union(
    weights, tmp_path, monkeypatch, dense_attention, scorer_of, binary, best_step
):
    # Two contexts are scored at each of the steps 0, 2 and 4.
    merits = iter(np.repeat([step == best_step for step in (0, 2, 4)], 2))
    monkeypatch.setattr("rt.train._train.metric_for", lambda *_: ("", float(next(merits) == binary)))
    task = club_task(binary)
    system = RTPluRel(context=Context(settings=dataclasses.asdict(TINY), weights=weights))
    inner = prepared(system, task, club_split(task, outer=False), tmp_path / "inner")
    outer = prepared(system, task, club_split(task, outer=True), tmp_path / "outer")

    predictions = system.run(task, inner, outer, seed=0)

    assert (system.notes["best_step"], system.notes["refit_steps"]) == (best_step, best_step * 6 // 4)
    untrained = scorer_of(task, outer).predict(CellContext(**system.notes["context"]))
    assert np.array_equal(predictions, untrained) == (best_step == 0)
    np.testing.assert_allclose(predictions, untrained, atol=0.2 if binary else 10)


def test_training_that_a_signal_cut_short_is_an_error(weights, tmp_path, monkeypatch, dense_attention, phase_of):
    monkeypatch.setattr("rt.train.swa.SwaState.update", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    phase = phase_of(club_task(), club_split(club_task(), outer=True))
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(InterruptedError, match="step 1"):
        rt_training.retrain(phase, weights[NETWORK.name], tmp_path, TINY, steps=3, seed=0, workers=0)
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_gpu_machine_without_a_compiler_is_told_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="neither gcc nor clang"):
        RTPluRel(context=Context(device="cuda")).prepare(club_task(), club_split(club_task(), outer=False), tmp_path)
