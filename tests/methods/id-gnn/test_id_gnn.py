import numpy as np
import pyarrow as pa
import pytest
from graph_samples import (
    assert_steps_equal_a_saved_model,
    database,
    days,
    fitted,
    labels,
    opened,
    row_time,
    some_anchors,
    table,
    tangled,
    task,
)
from hypothesis import given
from hypothesis import strategies as st
from id_gnn_model import IdGNN
from id_gnn_routes import latest_subgraphs, routes

from relbox_graph.graph import GraphSchema
from relbox_sdk import TaskType


def recommend(items="item", k=3, **options):
    return task(TaskType.RECOMMENDATION, item_table=items, k=k, **options)


def lists(users, items, day=30):
    return table(labels(users, day=day).arrow.set_column(2, "y", pa.array(items, pa.list_(pa.int64()))), "at")


def market(users=200, items=1000):
    """Each user liked one of the five items that they bought, and buys it again, with item 0, which all buy."""
    random = np.random.default_rng(0)
    bought = 1 + random.permutation(items)[: 5 * users].reshape(users, 5)
    sales = {"buyer": np.arange(users).repeat(5), "item": bought.ravel(), "liked": np.tile(np.arange(5) == 2, users)}
    sales["at"] = days(random.integers(20, size=5 * users))
    tables = {"user": table({"id": range(users)}), "item": table({"id": range(items + 1)})}
    return database(**tables, sale=table(sales, "at", buyer="user", item="item")), [[0, item] for item in bought[:, 2]]


def test_recommends_items_from_the_subgraph_that_no_label_held_and_popular_ones_outside_it(tmp_path, device):
    db, wanted = market()
    train = lists(range(150), wanted[:150])
    model, db = fitted(IdGNN, db, tmp_path, train, asked=recommend(), epochs=10, popular_items=8, device=device)
    predictions = model.predict(recommend(), db, labels(range(150, 200)))
    assert recommend().kind.problem(recommend(), predictions) is None
    assert np.array_equal(np.sort(predictions[:, :2]), wanted[150:])


@pytest.mark.parametrize("items", ["shop", "user", "note"])
def test_items_are_distinct_and_ignore_the_other_anchors(tmp_path, items):
    asked = recommend(items, k=12)
    model, db = fitted(IdGNN, tangled(3), tmp_path, lists(range(9), [[0]] * 5 + [[1, 2]] * 4, day=2), asked=asked)
    together = model.predict(asked, db, labels(range(9), day=3))
    assert together.shape == (9, 12)
    assert asked.kind.problem(asked, together) is None
    assert np.all(np.diff((together < 0).astype(int)) >= 0)
    for users in ([8], [5, 2, 7, 2]):
        assert np.array_equal(model.predict(asked, db, labels(users, day=3)), together[users])


def test_without_any_key_the_popular_items_that_exist_are_recommended(tmp_path):
    db = database(user=table({"id": range(4)}), item=table({"id": range(4), "at": days([0, 0, 0, 40])}, "at"))
    model, db = fitted(IdGNN, db, tmp_path, lists(range(4), [[2, 3], [2, 3], [2, 3], [1]], day=50), asked=recommend())
    assert model.predict(recommend(), db, labels([0])).tolist() == [[2, 1, -1]]


def test_each_rolling_step_equals_a_saved_model_on_the_database_of_its_time(tmp_path):
    train = lists(range(30), [[user % 3] for user in range(30)], day=9)
    assert_steps_equal_a_saved_model(IdGNN, tmp_path, recommend(k=6, history="rolling"), train)


def test_only_relations_that_lead_to_an_item_are_followed():
    followed = routes(GraphSchema.of(market()[0]), "user", "item", 4)
    assert [[(each.target, each.source) for each in hop] for hop in followed] == [
        [("user", "sale")],
        [("sale", "item")],
    ]


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_a_subgraph_holds_the_latest_children_and_no_row_after_its_anchor(tmp_path_factory, seed, limit):
    db, anchors = tangled(seed), some_anchors(seed)
    prepared = opened(db, tmp_path_factory.mktemp("db"))
    followed = routes(prepared.layout.schema, "user", "shop", 4)
    subgraphs = latest_subgraphs(prepared.graph, "user", anchors, followed, limit)
    for name, rows in subgraphs.rows.items():
        for row, owner in list(zip(rows, subgraphs.owners[name], strict=True))[len(anchors) * (name == "user") :]:
            assert row_time(db, name, row) <= anchors.times[owner]
    buyers = db.table_dict["sale"].arrow["buyer"].to_pylist()
    for anchor, (user, cutoff) in enumerate(zip(anchors.rows, anchors.times, strict=True)):
        own = [(row_time(db, "sale", row), row) for row, buyer in enumerate(buyers) if buyer == user]
        for _, row in sorted(each for each in own if each[0] <= cutoff)[-limit:]:
            assert row in subgraphs.rows["sale"][subgraphs.owners["sale"] == anchor]
