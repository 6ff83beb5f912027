"""RT-PluRel on a CPU, with a tiny random network and text encoder. These test wiring, never accuracy."""

import dataclasses
import datetime
import decimal
import inspect
import math
import os
import pickle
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
from rt_checkpoints import write_network
from rt_export import Phase, export
from rt_plurel import NETWORK, TEXT_ENCODER, RTPluRel
from rt_recipe import CellContext, Recipe
from rt_scoring import Scorer
from rt_text import TextEmbedder
from toy_club import MEMBERS, TEST_DAY, VAL_DAY, club_split, club_task, day, label_table, with_table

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
def uncompiled(request):
    torch.set_num_threads(1)
    with torch.compiler.set_stance("default" if "cuda" in request.fixturenames else "force_eager"):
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
    network, encoder = tmp_path_factory.mktemp("network"), tmp_path_factory.mktemp("encoder")
    write_network(network, SIZES, 0.2)

    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(encoder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(encoder)
    return {NETWORK.name: network, TEXT_ENCODER.name: encoder}


def phase(task, split, folder):
    if split.test is None:
        return Phase(task, split.db, split.train, split.val, folder)
    return Phase(task, split.db, split.train_and_val, split.test, folder)


@pytest.fixture(scope="module")
def phase_of(weights, tmp_path_factory):
    embedder = TextEmbedder(weights[TEXT_ENCODER.name], "cpu")

    def build(task, split, **options):
        built = phase(task, split, tmp_path_factory.mktemp("export"))
        export(built, embedder, **options)
        return built

    return build


@pytest.fixture
def scorer(weights):
    return Scorer(weights[NETWORK.name], TINY, device="cpu", workers=0)


@pytest.fixture
def predict(scorer, phase_of):
    return lambda task, split, context=CONTEXT, **options: scorer.predict(phase_of(task, split, **options), context)


def test_the_paper_compares_sixty_contexts_with_size_varying_fastest():
    contexts = Recipe().contexts()
    assert len(set(contexts)) == 60
    assert [dataclasses.astuple(context) for context in contexts[3:5]] == [(1024, 128, 16, True), (128, 128, 16, False)]


@pytest.mark.parametrize("binary", [True, False])
def test_the_placeholder_test_label_changes_no_prediction(predict, binary):
    task = club_task(binary)
    split = club_split(task, outer=True)
    zeros, ones = (predict(task, split, placeholder=label) for label in (0.0, 1.0))
    assert len(set(zeros)) > MEMBERS
    np.testing.assert_array_equal(zeros, ones)
    assert ((zeros > 0) & (zeros < 1)).all() if binary else 40 < zeros.mean() < 160


def test_fitted_labels_reach_predictions_and_validation_labels_do_not(predict):
    task = club_task()
    split = club_split(task, outer=False)

    def predict_with_flipped(part):
        rows = getattr(split, part).arrow
        flipped = rows.set_column(2, "outcome", pa.array(1 - rows["outcome"].to_numpy()))
        return predict(task, dataclasses.replace(split, **{part: label_table(flipped, part)}))

    plain = predict(task, split)
    np.testing.assert_array_equal(predict_with_flipped("val"), plain)
    assert not np.allclose(predict_with_flipped("train"), plain)


def test_rows_dated_on_the_cutoff_are_seen(predict):
    task = club_task()
    split = club_split(task, outer=True)
    guests = pa.table({"member": range(MEMBERS), "at": pa.array([day(TEST_DAY)] * MEMBERS, pa.timestamp("ns"))})

    def with_counts(counts):
        rows = guests.append_column("count", pa.array(counts))
        table = Table(rows, fkey_col_to_pkey_table={"member": "members"}, time_col="at")
        return predict(
            task,
            with_table(split, "guests", table),
            CellContext(size=128, local_size=128, width=64, prefer_latest=True),
        )

    assert not np.allclose(with_counts(np.arange(MEMBERS))[:MEMBERS], with_counts(-np.arange(MEMBERS))[:MEMBERS])


def test_predictions_follow_the_callers_row_order(predict):
    task = club_task()
    split = club_split(task, outer=True)
    order = np.random.default_rng(0).permutation(len(split.test))
    shuffled = dataclasses.replace(split, test=label_table(split.test.arrow.take(order), "test"))
    expected = predict(task, split)[order]
    np.testing.assert_array_equal(predict(task, shuffled), expected)


@pytest.mark.parametrize("binary", [True, False])
def test_a_network_that_reads_the_answer_scores_perfectly_in_every_context(scorer, phase_of, binary):
    """Outputs arrive shuffled, in batches and standardised; each must come back to its own row and scale."""

    def read_target(batch, sizes, device, task):
        return dict.fromkeys(sizes, (batch["number_values"].squeeze(-1) * batch["is_targets"]).sum(dim=1))

    task = club_task(binary)
    scorer.network.predict = read_target
    errors = scorer.context_errors(phase_of(task, club_split(task, outer=False)))
    assert list(errors) == TINY.contexts()
    assert max(errors.values()) <= (0 if binary else 0.05)  # The cells are bfloat16.


def test_tables_that_the_converter_would_abort_on_are_read(predict):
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
    assert np.isfinite(predict(task, split)).all()


@pytest.mark.parametrize("profile", ["quick", "paper"])
def test_each_profiles_arguments_bind_to_the_librarys_training(weights, tmp_path, monkeypatch, profile):
    signature, calls = inspect.signature(rt.train.main), []

    def bind(**arguments):
        calls.append(signature.bind(**arguments).arguments)
        raise StopIteration

    monkeypatch.setattr(rt.train, "main", bind)
    recipe = Recipe(**RTPluRel.profiles[profile].settings)
    arguments = (
        phase(club_task(), club_split(club_task(), outer=False), tmp_path),
        weights[NETWORK.name],
        tmp_path,
        recipe,
    )
    with pytest.raises(StopIteration):
        rt_training.choose_step(*arguments, seed=0, workers=0)
    with pytest.raises(StopIteration):
        rt_training.retrain(*arguments, steps=7, seed=0, workers=0)
    assert [call["total_steps"] for call in calls] == [recipe.steps, 7]
    assert all(call["wandb_disabled"] for call in calls)


@pytest.mark.parametrize(("binary", "best_step"), [(True, 2), (False, 4), (True, 0)])
def test_a_run_retrains_for_the_best_step_scaled_to_the_union(
    weights, monkeypatch, dense_attention, predict, binary, best_step
):
    # Two contexts are scored at each of the steps 0, 2 and 4.
    merits = iter(np.repeat([step == best_step for step in (0, 2, 4)], 2))
    monkeypatch.setattr("rt.train._train.metric_for", lambda *_: ("", float(next(merits) == binary)))
    task = club_task(binary)
    system = RTPluRel(context=Context(settings=dataclasses.asdict(TINY), weights=weights))
    inner, outer = club_split(task, outer=False), club_split(task, outer=True)

    predictions = system.run(task, inner, outer, seed=0)

    assert (system.notes["best_step"], system.notes["refit_steps"]) == (best_step, best_step * 6 // 4)
    untrained = predict(task, outer, CellContext(**system.notes["context"]))
    assert np.array_equal(predictions, untrained) == (best_step == 0)
    np.testing.assert_allclose(predictions, untrained, atol=0.2 if binary else 10)


def test_running_out_of_device_memory_halves_the_cells_of_a_pass_and_is_recorded(weights, dense_attention, monkeypatch):
    train, most_cells, task = rt.train.main, 128, club_task()

    def on_a_small_device(**arguments):
        if arguments["tokens_per_gpu"] > most_cells:
            raise torch.OutOfMemoryError
        train(**arguments)

    def run():
        system = RTPluRel(context=Context(settings=dataclasses.asdict(TINY), weights=weights))
        system.run(task, club_split(task, outer=False), club_split(task, outer=True), seed=0)
        return system.notes

    monkeypatch.setattr(rt.train, "main", on_a_small_device)
    assert run()["retried_with_batch_cells"] == 128
    most_cells = 16
    with pytest.raises(torch.OutOfMemoryError):
        run()


def test_a_later_step_equals_a_saved_system_and_embeds_only_new_strings(weights, dense_attention, monkeypatch):
    task = dataclasses.replace(club_task(), history="rolling")
    outer = club_split(task, outer=True)
    first, later = (label_table(outer.test.arrow.slice(start, MEMBERS), "test") for start in (0, MEMBERS))
    context = Context(settings=dataclasses.asdict(TINY), weights=weights)
    system = RTPluRel(context=context)
    system.run(task, club_split(task, outer=False), dataclasses.replace(outer, test=first), seed=0)
    members = outer.db.table_dict["members"]
    newcomer = pa.Table.from_pylist([{"id": MEMBERS, "motto": "just joined"}], members.schema)
    step = with_table(outer, "members", members.grown(newcomer))
    db = dataclasses.replace(step.db, cutoff=day(TEST_DAY + 10))
    system.context = dataclasses.replace(context, split=step)
    saved = pickle.loads(pickle.dumps(system))
    saved.context = dataclasses.replace(system.context, cache={})
    expected = saved.predict(task, db, later)
    embedded, encoder = [], context.cache["embedder"]._encoder
    encode = encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda texts, **options: embedded.extend(texts) or encode(texts, **options))
    np.testing.assert_allclose(system.predict(task, db, later), expected, atol=1e-6)
    assert embedded == ["just joined"]


def test_in_rolling_validation_a_label_reaches_later_anchors_and_not_those_of_its_own_time(predict):
    task = dataclasses.replace(club_task(), history="rolling")
    split = dataclasses.replace(club_split(task, outer=False), db=club_split(task, outer=True).db)
    rows = split.val.arrow
    flipped = label_table(rows.set_column(2, "outcome", pa.array(1 - rows["outcome"].to_numpy())), "val")
    plain, changed = predict(task, split), predict(task, dataclasses.replace(split, val=flipped))
    np.testing.assert_array_equal(changed[:MEMBERS], plain[:MEMBERS])
    assert not np.allclose(changed[MEMBERS:], plain[MEMBERS:])


def test_labels_whose_windows_are_open_at_a_later_anchor_are_not_exported(tmp_path):
    task = dataclasses.replace(club_task(), timedelta=datetime.timedelta(days=15))
    fitted = phase(task, club_split(task, outer=True), tmp_path).fitted
    assert fitted["at"].unique().to_pylist() == [day(10), day(30), day(50)]


def test_a_row_half_a_second_after_an_anchor_is_hidden(predict):
    task = dataclasses.replace(club_task(), history="rolling")
    split = dataclasses.replace(club_split(task, outer=False), db=club_split(task, outer=True).db)
    times = pa.array([day(VAL_DAY) + datetime.timedelta(seconds=0.5)] * MEMBERS, pa.timestamp("ns"))

    def with_counts(counts):
        rows = pa.table({"member": range(MEMBERS), "at": times, "count": counts})
        table = Table(rows, fkey_col_to_pkey_table={"member": "members"}, time_col="at")
        wide = CellContext(size=128, local_size=128, width=64, prefer_latest=True)
        return predict(task, with_table(split, "guests", table), wide)

    one, other = with_counts(np.arange(MEMBERS)), with_counts(-np.arange(MEMBERS))
    np.testing.assert_array_equal(one[:MEMBERS], other[:MEMBERS])
    assert not np.allclose(one[MEMBERS:], other[MEMBERS:])


def test_the_mean_is_trained_with_the_squared_error(weights, tmp_path, dense_attention, phase_of, monkeypatch):
    calls, squared = [], torch.nn.functional.mse_loss
    monkeypatch.setattr(
        torch.nn.functional, "mse_loss", lambda *a, **options: calls.append(1) or squared(*a, **options)
    )
    task = dataclasses.replace(club_task(binary=False), metric="rmse")
    inner = phase_of(task, club_split(task, outer=False))
    rt_training.choose_step(inner, weights[NETWORK.name], tmp_path, TINY, seed=0, workers=0)
    assert calls


@pytest.mark.gpu
def test_on_a_gpu_the_mean_is_fine_tuned_through_flex_attention_and_scored_as_on_a_cpu(
    weights, tmp_path, cuda, phase_of
):
    task = dataclasses.replace(club_task(binary=False), metric="rmse")
    outer, start = phase_of(task, club_split(task, outer=True)), weights[NETWORK.name]
    # One shape, because each is compiled anew.
    recipe = dataclasses.replace(TINY, sizes=(128,), train_batch_cells=1024, score_batch_cells=1024)
    context = dataclasses.replace(CONTEXT, size=128)
    tuned = rt_training.retrain(outer, start, tmp_path, recipe, steps=3, seed=0, workers=2)
    before, after = (Scorer(each, recipe, device=cuda, workers=2).predict(outer, context) for each in (start, tuned))
    assert not np.array_equal(before, after)
    with torch.compiler.set_stance("force_eager"):
        on_cpu = Scorer(tuned, recipe, device="cpu", workers=0).predict(outer, context)
    np.testing.assert_allclose(after, on_cpu, atol=0.1 * on_cpu.std() + 1)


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
        RTPluRel(context=Context(device="cuda")).run(club_task(), None, None, seed=0)
