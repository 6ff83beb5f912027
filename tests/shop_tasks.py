"""A generated shop with known signals, for the methods on the feature engine."""

import datetime

import numpy as np
import pyarrow as pa

from relbox_sdk import Database, Split, Table, Task, TaskType

START = datetime.datetime(2020, 1, 1)
WEEK = datetime.timedelta(days=7)


def moments(weeks):
    return pa.array(np.datetime64(START, "ns") + (np.asarray(weeks) * WEEK.total_seconds()).astype("timedelta64[s]"))


def shop(target, users=200, seed=0):
    """The task, the inner split, the outer split and the test labels. Each part after train has two weekly anchors."""
    rng = np.random.default_rng(seed)
    rate = rng.gamma(0.6, 2, users)
    buyer = np.repeat(np.arange(users), rng.poisson(rate * 12))
    week = rng.random(len(buyer)) * 12
    buyer, week = buyer[np.argsort(week)], np.sort(week)
    price, product = rng.gamma(2, 10, 500), rng.integers(0, 500, len(buyer))
    tables = {
        "users": {"id": np.arange(users), "bio": [f"a user of rank {n}" for n in range(users)], "tags": [[1]] * users},
        "products": {"id": np.arange(500), "price": price, "colour": rng.choice(["red", "blue", None], 500)},
    }
    orders = pa.table({"user": buyer, "product": product, "time": moments(week)})

    def labels(weeks):
        at, who = np.repeat(weeks, users), np.tile(np.arange(users), len(weeks))
        mine = who[:, None] == buyer
        coming = (mine & (week > at[:, None]) & (week <= at[:, None] + 1)).sum(axis=1)
        recent = mine & (week < at[:, None])
        label = {
            "orders": coming.astype(float),
            "returns": (coming > 0).astype(int),
            "likes dear products": (recent @ (price[product] - 20) + rng.normal(0, 12, len(at)) > 0).astype(int),
        }[target]
        return pa.table({"at": moments(at), "who": who, "label": label})

    def split(cutoff, **parts):
        source = {name: Table(pa.table(columns), pkey_col="id") for name, columns in tables.items()}
        keys = {"user": "users", "product": "products"}
        source["orders"] = Table(orders.filter(week <= cutoff), fkey_col_to_pkey_table=keys, time_col="time")
        db = Database(table_dict=source, cutoff=START + cutoff * WEEK)
        return Split(db=db, **{name: Table(rows, time_col="at", parts=(name,)) for name, rows in parts.items()})

    kind = TaskType.REGRESSION if target == "orders" else TaskType.BINARY_CLASSIFICATION
    task = Task(
        task_type=kind, entity_table="users", entity_col="who", time_col="at", target_col="label", timedelta=WEEK
    )
    train, val, test = labels(range(2, 8)), labels([8, 9]), labels([10, 11])
    outer = split(10, train=train, val=val, test=test.drop_columns("label"))
    return task, split(8, train=train, val=val), outer, test["label"].to_numpy()


def auc(labels, scores):
    labels, scores = np.asarray(labels), np.asarray(scores)
    return (np.sign(scores[labels == 1][:, None] - scores[labels == 0]).mean() + 1) / 2
