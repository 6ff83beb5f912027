"""Made-up databases for the graph methods' tests, and the checks that each of those methods must pass."""

import datetime
import json
import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch

from relbox_graph.draws import Anchors
from relbox_graph.prepared import PreparedDatabase, prepare
from relbox_sdk import Context, Database, Table, Task, TaskType
from relbox_sdk.metrics import ROC_AUC

torch.set_num_threads(1)

DAY = 86_400 * 10**9
WORDS = ["red", "green", "blue", "fast", "slow", "the"]
SMALL = {"row_width": 8, "row_depth": 2, "text_strings": None, "text_tokens": 16}


def days(values, missing=None):
    return pa.array(np.asarray(values, np.int64) * DAY, pa.timestamp("ns"), mask=missing)


def database(**tables):
    return Database(table_dict=tables, cutoff=datetime.datetime(2100, 1, 1))


def table(columns, time_col=None, **keys):
    rows = pa.table(columns)
    pkey_col = "id" if "id" in rows.column_names else None
    return Table(rows, pkey_col=pkey_col, time_col=time_col, fkey_col_to_pkey_table=keys)


def word_model(folder, lower=False):
    """A folder laid out like the averaged GloVe model's, and its vectors."""
    (folder / "0_WordEmbeddings").mkdir(parents=True, exist_ok=True)
    vectors = torch.randn(len(WORDS), 5, generator=torch.Generator().manual_seed(0))
    torch.save({"emb_layer.weight": vectors}, folder / "0_WordEmbeddings" / "pytorch_model.bin")
    config = {"vocab": WORDS, "stop_words": ["the"], "do_lower_case": lower}
    (folder / "0_WordEmbeddings" / "whitespacetokenizer_config.json").write_text(json.dumps(config))
    return vectors


def context(folder, settings=SMALL, device="cpu"):
    word_model(folder / "words")
    return Context(settings=settings, weights={"text-encoder": folder / "words"}, device=device)


def with_prepared(db, folder, settings=SMALL):
    target = Path(tempfile.mkdtemp(dir=folder))
    prepare(db, target, context(folder, settings))
    return replace(db, prepared=target)


def opened(db, folder, settings=SMALL, fitted=None):
    return PreparedDatabase(with_prepared(db, folder, settings), context(folder, settings), fitted)


def tangled(seed):
    """Self-references, two keys to one parent, null keys and times, ties, an empty table and lonely entities."""
    random = np.random.default_rng(seed)
    sizes = {"user": 9, "shop": 3, "empty": 0, "note": int(random.integers(1, 30)), "sale": int(random.integers(60))}
    keys = {
        "user": {"boss": "user", "home": "shop"},
        "shop": {},
        "empty": {"user": "user"},
        "note": {"author": "user", "reply_to": "note", "about": "empty"},
        "sale": {"buyer": "user", "seller": "user", "shop": "shop"},
    }
    tables = {}
    for name, size in sizes.items():
        columns = {"id": np.arange(size), "amount": random.normal(size=size)}
        for column, parent in keys[name].items():
            # The last row of each table is left without any neighbour.
            missing = (random.random(size) < 0.25) | (np.arange(size) == size - 1) | (sizes[parent] < 2)
            columns[column] = pa.array(random.integers(max(sizes[parent] - 1, 1), size=size), mask=missing)
        timed = name in ("sale", "empty") or random.random() < 0.6
        if timed:
            columns["at"] = days(random.integers(-5, 6, size=size), random.random(size) < 0.05)
        tables[name] = table(columns, "at" if timed else None, **keys[name])
    return database(**tables)


def some_anchors(seed, count=12):
    random = np.random.default_rng(seed)
    return Anchors.keyed(np.arange(count) % 9, random.integers(-6, 7, size=count) * DAY, seed)


def row_time(db, name, row):
    """Minus infinity in a table without times, infinity for a missing time."""
    rows = db.table_dict[name]
    if rows.time_col is None:
        return -np.inf
    time = rows.arrow[rows.time_col][int(row)].value
    return np.inf if time is None else time


def visible_neighbours(db, relation, row, cutoff):
    parents = db.table_dict[relation.child].arrow[relation.column].to_pylist()
    found = [parents[row]] if relation.from_parent else [child for child, key in enumerate(parents) if key == row]
    return {other for other in found if other is not None and row_time(db, relation.source, other) <= cutoff}


def redrawn(module):
    """In float64 and evaluation mode, with no parameter left at a special value such as 0 or 1."""
    torch.manual_seed(0)
    for parameter in module.parameters():
        parameter.data.normal_(std=0.4)
    return module.double().eval()


def assert_same_function(fast, plain, parameters):
    """The outputs agree, and so do their gradients."""
    torch.testing.assert_close(fast, plain)
    parameters, direction = list(parameters), torch.randn_like(fast)
    gradients = [
        torch.autograd.grad(out, parameters, direction, retain_graph=True, materialize_grads=True)
        for out in (fast, plain)
    ]
    assert any(gradient.abs().sum() > 0 for gradient in gradients[0])
    torch.testing.assert_close(*gradients)


def plain_inputs(network, prepared, anchors):
    """Every sampled node encoded on its own, and every relation's edges as PyG takes them."""
    subgraphs, none = network.sample(prepared, anchors), np.empty(0, np.int64)
    states = {}
    for name, encoder in zip(network.tables, network.row_encoders, strict=True):
        rows, owners = subgraphs.rows.get(name, none), subgraphs.owners.get(name, none)
        states[name] = encoder(prepared.cells[name], rows)
        if name in network.timed:
            ages = prepared.graph.age_days(name, rows, anchors.times[owners])
            states[name] = states[name] + network.age_encoders[network.timed.index(name)](ages)
    edges = dict.fromkeys(prepared.graph.relations, torch.empty(2, 0, dtype=torch.int64))
    edges |= {key: torch.tensor(np.stack([each.sources, each.targets])) for key, each in subgraphs.edges.items()}
    return states, edges


def shop(users=120, colours=("red", "green"), extra=False):
    """A user's label is set by that user's sales: only a method that reads neighbours can learn it."""
    random = np.random.default_rng(0)
    big = np.arange(users) % 2
    buyers = np.arange(users).repeat(4)
    people = {"id": np.arange(users), "colour": random.choice(colours, users)}
    people["motto"] = [f"{random.choice(WORDS)} {number}x" for number in range(users)]
    sales = {"buyer": buyers, "at": days(random.integers(20, size=len(buyers)))}
    sales["size"] = pa.array(big[buyers] + random.normal(0, 0.2, len(buyers)), mask=random.random(len(buyers)) < 0.1)
    sales["parcel"] = np.where(big[buyers], "crate", "letter")
    if extra:
        sales |= {"seller": buyers[::-1], "tip": random.random(len(buyers))}
    keys = {"buyer": "user"} | ({"seller": "user"} if extra else {})
    return database(user=table(people), sale=table(sales, "at", **keys))


def task(kind=TaskType.BINARY_CLASSIFICATION, **options):
    names = {"entity_table": "user", "entity_col": "user", "time_col": "at", "target_col": "y"}
    return Task(task_type=kind, timedelta=datetime.timedelta(days=1), **names, **options)


def labels(users, low=0, high=1, day=30):
    users = np.asarray(users)
    return table({"at": days(np.full(len(users), day)), "user": users, "y": np.where(users % 2, high, low)}, "at")


def growing():
    """A database in three states: as whole tables, and as the steps of rolling history make them.

    Later rows bring new users, words, categories and a parent of old rows. Sales have no key and are not in order.
    """
    random = np.random.default_rng(0)
    joined, sold = np.repeat([0, 11, 21], [30, 5, 5]), random.integers(1, 31, 400)
    buyers = random.integers(40, size=400)
    users = {"id": np.arange(40), "at": days(joined), "motto": [f"{random.choice(WORDS)} {n}x" for n in range(40)]}
    sales = {"at": days(sold), "size": random.normal(sold), "item": random.integers(8, size=400)}
    sales["tags"] = [["a", random.choice(["b", "c", "new" if day > 10 else "d"])] for day in sold]
    items = table({"id": np.arange(8), "price": random.normal(size=8)})

    def sales_at(day, chosen):
        return pa.table(sales | {"buyer": pa.array(buyers, mask=joined[buyers] > day)}).filter(chosen)

    whole = [
        database(
            user=table(pa.table(users).filter(joined <= day), "at"),
            sale=table(sales_at(day, sold <= day), "at", buyer="user", item="item"),
            item=items,
        )
        for day in (10, 20, 30)
    ]
    stepped, arrived = [whole[0]], np.flatnonzero(sold <= 10)
    for day in (20, 30):
        tables, new = stepped[-1].table_dict, (sold > day - 10) & (sold <= day)
        late = np.flatnonzero(joined[buyers[arrived]] == day - 9)
        links = pa.table({"row": late, "column": ["buyer"] * len(late), "key": buyers[arrived[late]]})
        user = tables["user"].grown(pa.table(users).filter(joined == day - 9))
        sale = tables["sale"].grown(sales_at(day, new), links)
        stepped.append(replace(stepped[0], table_dict={"user": user, "sale": sale, "item": items}))
        arrived = np.concatenate([arrived, np.flatnonzero(new)])
    return whole, stepped


def events(known_after_days):
    """600 orders of ten customers, and their outcomes, which are coin tosses. Returns the database and the labels."""
    random = np.random.default_rng(0)
    placed, late = np.arange(600) // 5, random.integers(2, size=600)
    orders = {"id": np.arange(600), "at": days(placed), "customer": random.integers(10, size=600)}
    outcomes = {"at": days(placed + known_after_days), "order": np.arange(600), "state": np.where(late, "late", "fine")}
    db = database(
        order=table(orders, "at", customer="customer"),
        customer=table({"id": np.arange(10)}),
        outcome=table(outcomes, "at", order="order"),
    )
    return db, pa.table({"at": days(placed), "user": np.arange(600), "y": late})


def assert_steps_equal_a_saved_model(method, folder, asked, train):
    whole, stepped = growing()
    model, db = fitted(method, whole[0], folder, train, asked=asked)
    saved = pickle.loads(pickle.dumps(model))
    for day, cut, step in zip((10, 20, 30), whole, stepped, strict=True):
        anchors = labels(range(len(cut.table_dict["user"])), day=day)
        saved.context = replace(model.context, cache={})
        expected = saved.predict(asked, with_prepared(cut, folder), anchors)
        assert len(np.unique(expected, axis=0)) > 5
        np.testing.assert_allclose(
            model.predict(asked, replace(step, prepared=db.prepared), anchors), expected, atol=1e-5
        )


def fitted(method, db, folder, train, *, asked=None, choice=0, seed=0, device="cpu", **changes):
    """The `quick` default, cut down further, and the prepared database."""
    profile = method.profiles["quick"]
    settings = profile.settings | {"row_width": 16, "batch_size": 32, "epochs": 2} | changes
    db, model = (
        with_prepared(db, folder, settings),
        method(profile.space.configs[choice], context(folder, settings, device)),
    )
    model.fit(asked or task(), db, train, None, seed=seed)
    return model, db


class GraphMethodChecks:
    method: type

    def test_learns_a_class_from_neighbours(self, tmp_path, device):
        model, db = fitted(self.method, shop(), tmp_path, labels(range(90)), epochs=12, device=device)
        held_out = labels(range(90, 120))
        assert ROC_AUC(held_out.numpy("y"), model.predict(task(), db, held_out)) > 0.9

    @pytest.mark.parametrize(("low", "gap", "scaled"), [(5000, 2000, True), (1e11, 100, False), (0, 1e-7, False)])
    def test_learns_values_of_any_size_in_few_steps(self, tmp_path, low, gap, scaled):
        asked, held_out = task(TaskType.REGRESSION), labels(range(90, 120), low, low + gap)
        train = labels(range(90), low, low + gap)
        model, db = fitted(self.method, shop(), tmp_path, train, asked=asked, epochs=15, standardise_labels=scaled)
        predictions = model.predict(asked, db, held_out)
        assert np.abs(predictions - held_out.numpy("y")).mean() < 0.3 * gap  # A constant is off by half the gap.
        assert low <= predictions.min() <= predictions.max() <= low + gap

    def test_predicts_the_mean_for_rmse_and_the_median_for_mae(self, tmp_path, device):
        rare = table(labels(range(120)).arrow.set_column(2, "y", pa.array(1000.0 * (np.arange(120) % 7 == 0))), "at")
        totals = {}
        for metric in ("mae", "rmse"):
            asked = task(TaskType.REGRESSION, metric=metric)
            model, db = fitted(self.method, shop(), tmp_path, rare, asked=asked, epochs=4, device=device)
            totals[metric] = model.predict(asked, db, rare).sum()
        assert totals["rmse"] == pytest.approx(18_000, rel=0.01)
        assert totals["mae"] < 9000

    def test_learns_one_of_several_classes(self, tmp_path, device):
        asked = task(TaskType.MULTICLASS_CLASSIFICATION, num_classes=4)
        model, db = fitted(
            self.method, shop(), tmp_path, labels(range(90), 1, 3), asked=asked, epochs=12, device=device
        )
        held_out = labels(range(90, 120), 1, 3)
        predictions = model.predict(asked, db, held_out)
        assert asked.kind.problem(asked, predictions) is None
        assert predictions.shape == (30, 4)
        assert np.mean(predictions.argmax(axis=1) == held_out.numpy("y")) > 0.8

    def test_each_rolling_step_equals_a_saved_model_on_the_database_of_its_time(self, tmp_path):
        assert_steps_equal_a_saved_model(self.method, tmp_path, task(history="rolling"), labels(range(30), day=9))

    @pytest.mark.parametrize(("known_after_days", "least", "most"), [(1, 0.4, 0.6), (0, 0.9, 1)])
    def test_an_events_random_outcome_is_learned_only_if_it_is_known_at_the_event(
        self, tmp_path, known_after_days, least, most
    ):
        asked, (db, rows) = (
            replace(task(history="rolling", per_event=True), entity_table="order"),
            events(known_after_days),
        )
        model, db = fitted(self.method, db, tmp_path, table(rows[:200], "at"), asked=asked, epochs=6)
        assert least <= ROC_AUC(rows["y"][200:].to_numpy(), model.predict(asked, db, table(rows[200:], "at"))) <= most

    @pytest.mark.gpu
    @pytest.mark.parametrize("choice", range(3))
    def test_a_model_from_a_gpu_predicts_the_same_on_a_cpu(self, tmp_path, cuda, choice):
        model, db = fitted(self.method, tangled(3), tmp_path, labels(range(9), day=2), choice=choice, device=cuda)
        anchors, saved = labels(range(9), day=3), pickle.loads(pickle.dumps(model))
        saved.context = replace(model.context, device="cpu", cache={})
        np.testing.assert_allclose(saved.predict(task(), db, anchors), model.predict(task(), db, anchors), atol=1e-5)

    def test_the_seed_decides_the_predictions(self, tmp_path, device):
        runs = [
            fitted(self.method, shop(), tmp_path, labels(range(33)), seed=seed, device=device) for seed in (1, 1, 2)
        ]
        first, again, other = (model.predict(task(), db, labels(range(20))) for model, db in runs)
        assert np.array_equal(first, again)
        assert not np.allclose(first, other)

    def test_a_prediction_ignores_the_other_anchors(self, tmp_path):
        model, db = fitted(self.method, tangled(3), tmp_path, labels(range(9), day=2))
        together = model.predict(task(), db, labels(range(9), day=3))
        assert np.ptp(together) > 1e-3
        for users in ([8], [5, 2, 7, 2]):
            np.testing.assert_allclose(model.predict(task(), db, labels(users, day=3)), together[users], atol=1e-5)

    def test_a_prediction_ignores_later_rows(self, tmp_path):
        model, db = fitted(self.method, shop(), tmp_path, labels(range(40)))
        sales = db.table_dict["sale"].arrow
        earlier = sales.filter(db.table_dict["sale"].numpy("at") <= 10 * DAY).to_pydict()
        cut = with_prepared(database(user=db.table_dict["user"], sale=table(earlier, "at", buyer="user")), tmp_path)
        anchors = labels(range(120), day=10)
        np.testing.assert_allclose(model.predict(task(), cut, anchors), model.predict(task(), db, anchors), atol=1e-5)

    def test_a_saved_model_predicts_on_newer_data(self, tmp_path):
        model, db = fitted(self.method, shop(), tmp_path, labels(range(40)))
        saved = pickle.dumps(model)
        assert str(tmp_path).encode() not in saved
        loaded = pickle.loads(saved)
        loaded.context = replace(model.context, cache={})
        anchors = labels(range(40))
        assert np.array_equal(loaded.predict(task(), db, anchors), model.predict(task(), db, anchors))
        newer = with_prepared(shop(150, colours=("red", "blue"), extra=True), tmp_path)
        predictions = loaded.predict(task(), newer, labels(range(150)))
        assert predictions.shape == (150,)
        assert np.isfinite(predictions).all()

    def test_one_table_and_one_label_are_enough(self, tmp_path):
        model, db = fitted(self.method, database(user=table({"id": [0, 1]})), tmp_path, labels([1]))
        assert np.isfinite(model.predict(task(), db, labels([0, 1]))).all()
