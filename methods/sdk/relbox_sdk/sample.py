"""A tiny generated shop, for a method's own tests and for `relbox verify`.

It has what methods trip over: text, nulls, a table without times, rows dated exactly at an anchor, and test entities
that have no labels and no history.
"""

import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from relbox_sdk.tables import Database, Split, Table
from relbox_sdk.task import Task, TaskType

_START = np.datetime64("2020-01-01", "ns")
_DAY = np.timedelta64(1, "D")
_WINDOW_DAYS, _TEST_DAY = 20, 160
_USERS, _NEW_USERS, _ITEMS, _ORDERS = 60, 6, 12, 900
_CLASSES, _K = 3, 4


def sample_split(task_type: TaskType) -> tuple[Task, Split, Any]:
    """The task, its outer split with all test anchors, and their labels in the form that the metrics take."""
    task, split, test = _generate(task_type)
    return task, split, task.kind.labels(test[task.target_col])


def sample_labels(task_type: TaskType) -> pa.Table:
    """The test rows of `sample_split`, with their labels."""
    return _generate(task_type)[2]


def _generate(task_type: TaskType) -> tuple[Task, Split, pa.Table]:
    random = np.random.default_rng(0)
    joined = np.repeat([0, _TEST_DAY - 1], [_USERS - _NEW_USERS, _NEW_USERS])
    rate = random.gamma(1.0, size=_USERS - _NEW_USERS)
    buyers = random.choice(len(rate), _ORDERS, p=rate / rate.sum())
    days = np.sort(random.integers(0, _TEST_DAY + 2 * _WINDOW_DAYS, _ORDERS))
    known = int(np.sum(days <= _TEST_DAY))

    def words(count: int) -> list[str]:
        return [" ".join(random.choice(["red", "blue", "old", "new", "large", "quiet"], 3)) for _ in range(count)]

    def with_nulls(values: np.ndarray) -> pa.Array:
        return pa.array(values, mask=random.random(len(values)) < 0.1)

    users = {
        "id": np.arange(_USERS),
        "joined": _START + joined * _DAY,
        "interest": with_nulls(np.resize(rate, _USERS) + random.normal(0, 0.3, _USERS)),
        "plan": with_nulls(random.choice(["free", "plus", "pro"], _USERS)),
        "about": words(_USERS),
    }
    items = {"id": np.arange(_ITEMS), "price": random.gamma(2.0, 10, _ITEMS), "title": words(_ITEMS)}
    orders = {
        "id": np.arange(known),
        "user": buyers[:known],
        "item": with_nulls(random.integers(0, _ITEMS, known)),
        "time": _START + days[:known] * _DAY,
        "quantity": with_nulls(random.integers(1, 5, known)),
    }
    bought = (buyers + np.random.default_rng(1).geometric(0.6, _ORDERS)) % _ITEMS  # Each user has favourites.
    is_recommendation = task_type == TaskType.RECOMMENDATION
    if is_recommendation:
        orders["item"] = bought[:known]
    tables = {
        "users": Table(pa.table(users), pkey_col="id", time_col="joined"),
        "items": Table(pa.table(items), pkey_col="id"),
        "orders": Table(
            pa.table(orders), pkey_col="id", time_col="time", fkey_col_to_pkey_table={"user": "users", "item": "items"}
        ),
    }
    task = Task(
        task_type=task_type,
        entity_table="users",
        entity_col="user",
        time_col="anchor",
        target_col="label",
        timedelta=datetime.timedelta(days=_WINDOW_DAYS),
        num_classes=_CLASSES if task_type == TaskType.MULTICLASS_CLASSIFICATION else 0,
        item_table="items" if is_recommendation else None,
        k=_K if is_recommendation else 0,
    )

    def labels(first_day: int, end_day: int) -> pa.Table:
        windows = []
        for day in range(first_day, end_day, _WINDOW_DAYS):
            present = np.flatnonzero(joined <= day)
            inside = (days > day) & (days <= day + _WINDOW_DAYS)
            counts = np.bincount(buyers[inside], minlength=_USERS)[present]
            if is_recommendation:
                present = present[counts > 0]
                values = pa.array([np.unique(bought[inside & (buyers == user)]) for user in present])
            else:
                most = {TaskType.BINARY_CLASSIFICATION: 1, TaskType.MULTICLASS_CLASSIFICATION: _CLASSES - 1}
                values = pa.array(counts.clip(max=most.get(task_type, _ORDERS))).cast(task.kind.label_type)
            anchors = np.full(len(present), _START + day * _DAY)
            windows.append(pa.table({"anchor": anchors, "user": present, "label": values}))
        return pa.concat_tables(windows).combine_chunks()

    val_day, test = _TEST_DAY - 2 * _WINDOW_DAYS, labels(_TEST_DAY, _TEST_DAY + 2 * _WINDOW_DAYS)
    parts = {"train": labels(_WINDOW_DAYS, val_day), "val": labels(val_day, _TEST_DAY), "test": test.drop(["label"])}
    train, val, anchors = (
        Table(rows, fkey_col_to_pkey_table={"user": "users"}, time_col="anchor", parts=(part,))
        for part, rows in parts.items()
    )
    db = Database(table_dict=tables, cutoff=(_START + _TEST_DAY * _DAY).astype("datetime64[us]").item())
    return task, Split(db=db, train=train, val=val, test=anchors), test
