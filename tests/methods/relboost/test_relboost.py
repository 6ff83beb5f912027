"""relboost learns, keeps to what was known, survives odd tasks, and can be saved."""

import dataclasses
import functools
import pickle

import numpy as np
import pyarrow as pa
import pytest
from dfs_schemas import SHAPES, TASK, generate, split_of
from learner_checks import CHECKS, reasons_add_up_to_the_prediction, relabelled
from relboost_candidates import Candidates
from relboost_examples import PAST_LABELS, Examples
from relboost_groups import choose_groups
from relboost_matrix import compute, prediction_views, training_views
from relboost_screening import steady_columns
from relboost_system import RelBoost
from shop_tasks import WEEK, auc, moments, shop

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.features import LABELS, Aggregate, Attribute, Feature, ForeignKey, Latest
from relbox_dfs.store import ColumnStore
from relbox_dfs.words import Words
from relbox_sdk import Context, Table, TaskType
from relbox_sdk.children import nanoseconds
from relbox_sdk.sample import sample_split

WEEK_NANOSECONDS = int(WEEK.total_seconds()) * 10**9


def run(task, inner, outer, seed=0, **settings):
    system = RelBoost(context=Context(settings={**RelBoost.profiles["quick"].settings, **settings}, split=outer))
    return system, system.run(task, inner, outer, seed=seed)


@functools.cache
def fitted(target):
    task, inner, outer, truth = shop(target)
    return *run(task, inner, outer), task, outer, truth


def test_it_finds_a_signal_two_links_away_and_names_it():
    system, predictions, _, _, truth = fitted("likes dear products")
    assert auc(truth, predictions) > 0.85
    top = system.notes["top_features"]
    assert any("price of the products row among" in each["feature"] for each in top[:3])
    shares = [each["share"] for each in top]
    assert shares == sorted(shares, reverse=True) and 0.3 < sum(shares) <= 1.001


def test_counts_are_predicted_as_whole_numbers_far_better_than_by_a_constant():
    _, predictions, _, _, truth = fitted("orders")
    assert np.abs(predictions - truth).mean() < 0.75 * np.abs(np.median(truth) - truth).mean()
    assert predictions.min() >= 0 and not (predictions % 1).any()


def test_a_saved_system_predicts_each_anchor_alike_in_any_company():
    system, predictions, task, outer, _ = fitted("likes dear products")
    saved = pickle.loads(pickle.dumps(system))
    saved.context = Context(split=outer)
    rows = np.random.default_rng(0).permutation(len(predictions))[:37]
    again = saved.predict(task, outer.db, Table(outer.test.arrow.take(rows)))
    np.testing.assert_allclose(again, predictions[rows], atol=1e-9)


def test_a_saved_system_works_on_newer_data_with_new_entities():
    saved = pickle.loads(pickle.dumps(fitted("likes dear products")[0]))
    task, _, outer, truth = shop("likes dear products", users=260, seed=1)
    saved.context = Context(split=outer)
    assert auc(truth, saved.predict(task, outer.db, outer.test)) > 0.85


def test_capping_the_examples_keeps_labels_with_their_rows_and_the_seed_decides(monkeypatch):
    monkeypatch.setattr("relboost_forecaster._SCREENED_EXAMPLES", 500)
    task, inner, outer, truth = shop("returns", users=120)
    first, second = (run(task, inner, outer, max_examples=900)[1] for _ in range(2))
    assert auc(truth, first) > 0.8
    np.testing.assert_array_equal(first, second)


def test_a_view_sees_closed_labels_and_rows_up_to_its_own_moment_only():
    task, _, outer, _ = shop("orders", users=30)
    labels = outer.train_and_val
    store = ColumnStore(outer.db, task, labels)
    counts = [Feature(Aggregate("count", (link,))) for link in store.links if link.parent == "users"]
    rows = np.arange(len(labels))
    views, _ = training_views(store, task, labels, rows, rows % 2 * WEEK_NANOSECONDS, WEEK_NANOSECONDS)
    compute(FeatureEngine(store), counts, views, matrix := np.empty((len(views), 2)))
    orders, frame = outer.db.table_dict["orders"].df, labels.df
    for row, (at, who, _) in enumerate(frame.itertuples(index=False)):
        seen = at - row % 2 * WEEK
        assert matrix[row, 0] == ((orders["user"] == who) & (orders["time"] <= seen)).sum()
        assert matrix[row, 1] == ((frame["who"] == who) & (frame["at"] + WEEK <= seen - WEEK)).sum()
    cutoff = np.datetime64(outer.db.cutoff, "ns").astype(np.int64)
    late = prediction_views(store, task, cutoff, outer.test)
    assert set(late.times - late.rows_until) == {0, WEEK_NANOSECONDS}


def test_noise_for_labels_gives_no_skill_on_the_holdout():
    """A feature that could see an example's own label would score far better than chance."""
    task, inner, outer, _ = shop("returns", users=150)
    rng = np.random.default_rng(0)
    system, _ = run(task, inner, relabelled(outer, lambda frame: rng.integers(0, 2, len(frame))))
    assert system.notes["holdout_error"] > 0.38


@pytest.mark.parametrize(("target", "value"), [("returns", 0), ("orders", -2.5)])
def test_a_constant_label_is_predicted(target, value):
    task, inner, outer, _ = shop(target, users=20)
    _, predictions = run(task, inner, relabelled(outer, lambda frame: np.full(len(frame), value)))
    np.testing.assert_allclose(predictions, value, atol=0.02)


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_a_handful_of_labels_on_any_schema_gives_finite_predictions_and_words(seed, shape):
    split, task = split_of(*generate(shape, seed, anchors=8 + 6 * seed)), TASK
    if seed % 2:
        task = dataclasses.replace(TASK, task_type=TaskType.BINARY_CLASSIFICATION, metric="roc_auc")
        split = relabelled(split, lambda frame: (frame["label"] > 2).astype(int))
    _, predictions = run(task, split, split)
    assert predictions.shape == (len(split.test),) and np.isfinite(predictions).all()
    store = ColumnStore(split.db, task, split.train)
    words = [Words(store).name(feature) for feature in Candidates(store, task).choose(10**4)]
    assert len(set(words)) > 0.95 * len(words)


def test_features_are_put_in_words():
    orders, product = ForeignKey("orders", "user", "users"), ForeignKey("orders", "product", "products")
    late = Feature(Attribute("orders", "delay", measure="above", argument=60.0))
    features = {
        "number of orders in the last 7 days": Feature(Aggregate("count", (orders,), window=WEEK_NANOSECONDS)),
        "share of orders, where delay is above 60": Feature(Aggregate("mean", (orders,), late)),
        "price of the products row of the latest row in orders": Feature(
            Attribute("products", "price"), (Latest(orders), product)
        ),
    }
    task, _, outer, _ = shop("orders", users=30)
    assert list(map(Words(ColumnStore(outer.db, task, outer.train)).name, features.values())) == list(features)


def fit(task, split):
    return run(task, split, split)[0]


@pytest.mark.parametrize("check", CHECKS)
def test_it_is_a_sound_learner(check):
    check(fit)


@pytest.mark.parametrize("kind", [kind for kind in TaskType if kind != TaskType.RECOMMENDATION])
def test_its_reasons_add_up(kind, monkeypatch):
    reasons_add_up_to_the_prediction(fit, kind, monkeypatch)


def test_it_recommends_each_users_favourites_in_any_company_and_says_why():
    task, split, labels = sample_split(TaskType.RECOMMENDATION)
    system, items = run(task, split, split)
    assert task.kind.problem(task, items) is None and task.kind.score(labels, items)["map"] > 0.7
    saved = pickle.loads(pickle.dumps(system))
    saved.context, some = Context(split=split), Table(split.test.arrow[3:9])
    np.testing.assert_array_equal(saved.predict(task, split.db, some), items[3:9])
    assert all("this item" in each.reasons[0].text for each in saved.explain(task, split.db, some))


def test_it_groups_entities_by_the_pair_of_traits_that_decides_the_label():
    task, _, outer, _ = shop("returns", users=300)
    traits = dict(zip("abc", np.random.default_rng(0).integers(0, 4, (3, 300)), strict=True))
    users = Table(pa.table({"id": np.arange(300), **traits}), pkey_col="id")
    db = dataclasses.replace(outer.db, table_dict={"users": users})
    outer = relabelled(outer, lambda frame: (traits["a"] + traits["c"])[frame["who"]] % 2)
    store = ColumnStore(db, task, outer.train, outer.val)
    assert [trait.name for trait in choose_groups(store, Candidates(store, task).readings)[0]] == ["a", "c"]


def test_a_weekly_task_is_offered_its_label_of_a_year_ago():
    task, _, outer, _ = shop("orders", users=2)
    weeks = np.arange(120)
    labels = Table(pa.table({"at": moments(weeks), "who": weeks * 0, "label": weeks * 1.0}))
    store = ColumnStore(outer.db, task, labels)
    delayed = [each for each in Candidates(store, task).choose(800) if getattr(each.value, "delay", 0) and each.column]
    found = FeatureEngine(store).compute(delayed, np.zeros(1, int), nanoseconds(moments([120])))
    assert [values[0] for _, values in found] == [120 - 52] * 2  # The entity's own, and the mean of all.


def test_a_total_that_tells_the_time_is_left_out_but_a_rising_label_is_kept():
    task = shop("orders", users=2)[0]
    times, noise = np.repeat(np.arange(10), 50), np.random.default_rng(0).normal(size=500)
    orders, labels = (ForeignKey("orders", "user", "users"),), (ForeignKey(LABELS, "who", "users"),)
    label = Feature(Attribute(LABELS, "label"))
    columns = {
        Feature(Aggregate("mean", labels, label)): times + noise,
        Feature(Aggregate("count", orders)): times + noise,
        Feature(Aggregate("count", orders, window=WEEK_NANOSECONDS)): noise,
        Feature(Aggregate("mean", labels, label, half_life=WEEK_NANOSECONDS)): times + noise,
        Feature(Aggregate("sum", labels, label)): times + noise,
    }
    matrix = np.column_stack([np.zeros((500, PAST_LABELS)), *columns.values()])
    examples = Examples(matrix, np.zeros(8, bool), noise, times * 0, times, 1, task, 1)
    assert (steady_columns(examples, list(columns))[PAST_LABELS:] - PAST_LABELS).tolist() == [0, 2, 3]


def test_shares_follow_the_parents_that_children_point_to_however_rare_they_are():
    task, _, outer, _ = shop("orders", users=20)
    products = Table(pa.table({"id": np.arange(500), "kind": ["hit"] * 2 + list("abcdef") * 83}), pkey_col="id")
    orders = outer.db.table_dict["orders"]
    rows = orders.arrow.set_column(1, "product", pa.array(np.arange(len(orders)) % 3))
    orders = Table(rows, fkey_col_to_pkey_table=orders.fkey_col_to_pkey_table, time_col="time")
    db = dataclasses.replace(outer.db, table_dict={**outer.db.table_dict, "products": products, "orders": orders})
    columns = {each.column for each in Candidates(ColumnStore(db, task, outer.train), task).choose(800)}
    assert Attribute("products", "kind", measure="equals", argument="hit") in columns
