"""A generated shop as `TaskData`, in each history, whose rows after a chosen day can be drawn anew."""

import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.settings import Settings
from relbox.tasks.splits import make_splits
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task, TaskType

START = np.datetime64("2020-01-01", "ns")
DAY = 86_400 * 10**9
VAL_DAY, TEST_DAY, LAST_DAY, WINDOW_DAYS = 40, 72, 96, 4


def at(days):
    return START + (np.asarray(days) * 24).round().astype("timedelta64[h]")


def day_of(time):
    return (np.datetime64(time, "ns") - START).astype(np.int64) / DAY


def shop(folder, history, *, seed=0, future=0, after=LAST_DAY, orders_a_day=6):
    """`history` is frozen, rolling or events. `future` draws everything that is dated, or known, after `after`.

    Orders may point to users who join later. Lines are dated with their order, and outcomes three days after it.
    """

    def draw(name, make):
        """Columns whose `day` is no later than `after` come from one draw, and the others from another."""
        past, later = (make(np.random.default_rng([seed, each, len(name)])) for each in (0, future + 1))
        return {key: np.r_[past[key][past["day"] <= after], later[key][later["day"] > after]] for key in past}

    def days(random, count):
        return np.sort(random.integers(0, LAST_DAY * 24, count)) / 24

    users = draw("user", lambda random: {"day": np.r_[np.zeros(8), days(random, 30)], "age": random.random(38)})
    count = orders_a_day * LAST_DAY
    orders = draw("order", lambda r: {"day": days(r, count), "user": r.integers(0, 45, count), "size": r.random(count)})
    ids = np.arange(len(orders["day"]))

    def coin(days, keys):
        """A label or outcome that is known on these days."""
        secrets = np.where(days <= after, 0, future + 1)
        pairs = zip(secrets, keys, strict=True)
        return np.array([np.random.default_rng([seed, secret, key]).integers(2) for secret, key in pairs], np.int64)

    late = coin(orders["day"] + 3, ids)
    lines = np.repeat(ids, 2)
    tables = {
        "users": (
            {"id": np.arange(len(users["day"])), "time": at(users["day"]), "age": users["age"]},
            {"pkey_col": "id", "time_col": "time"},
        ),
        "orders": (
            {"id": ids, "time": at(orders["day"]), "user": orders["user"], "size": orders["size"]},
            {"pkey_col": "id", "time_col": "time", "fkeys": {"user": "users"}},
        ),
        "lines": (
            {"id": np.arange(len(lines)), "time": at(orders["day"][lines]), "order": lines},
            {"pkey_col": "id", "time_col": "time", "fkeys": {"order": "orders"}},
        ),
        "outcomes": (
            {"time": at(orders["day"] + 3)[::-1], "order": ids[::-1], "late": late[::-1]},
            {"time_col": "time", "fkeys": {"order": "orders"}},
        ),
        "tags": ({"user": np.arange(45), "tag": np.arange(45) % 3}, {"fkeys": {"user": "users"}}),
    }
    folder.mkdir(parents=True)
    for name, (columns, _) in tables.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet", row_group_size=50 + future)

    def labels(first, end):
        if history == "events":
            rows = ids[(orders["day"] >= first) & (orders["day"] + WINDOW_DAYS <= end)]
            return pa.table({"time": at(orders["day"][rows]), "entity": rows, "y": late[rows]})
        anchors, entities = (
            each.ravel() for each in np.meshgrid(range(first, end, WINDOW_DAYS), range(len(users["day"])))
        )
        asked = coin(anchors, 1000 * anchors + entities) | (entities == 0) == 1
        anchors, entities = anchors[asked], entities[asked]
        return pa.table(
            {"time": at(anchors), "entity": entities, "y": coin(anchors + WINDOW_DAYS, 77 * anchors + entities)}
        )

    return TaskData(
        name="toy/toy",
        data_state="toy",
        task=Task(
            task_type=TaskType.BINARY_CLASSIFICATION,
            entity_table="orders" if history == "events" else "users",
            entity_col="entity",
            time_col="time",
            target_col="y",
            timedelta=datetime.timedelta(days=WINDOW_DAYS),
            history="frozen" if history == "frozen" else "rolling",
            per_event=history == "events",
        ),
        tables={name: SourceTable(path=folder / f"{name}.parquet", **keys) for name, (_, keys) in tables.items()},
        val_cutoff=at(VAL_DAY).astype("datetime64[us]").item(),
        test_cutoff=at(TEST_DAY).astype("datetime64[us]").item(),
        train=labels(0, VAL_DAY),
        val=labels(VAL_DAY, TEST_DAY),
        test=labels(TEST_DAY, LAST_DAY),
    )


def split_up(data):
    folder = data.tables["users"].path.parent
    return make_splits(data, Settings(cache=folder / "cache", relbench_cache=folder))
