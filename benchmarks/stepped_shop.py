"""A generated shop of any size in rolling history, with a question of each kind that steps.py times."""

import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task, TaskType

VAL_DAY, TEST_DAY, LAST_DAY = 150, 200, 250
_START = np.datetime64("2020-01-01", "us")


def _at(days: np.ndarray | int) -> np.ndarray:
    return _START + (np.asarray(days) * 86_400e6).astype("timedelta64[us]")


class Shop:
    """`known` orders come before the test period, and `later` ones during it. Each has a time of its own."""

    def __init__(self, folder: Path, *, users: int, items: int, known: int, later: int) -> None:
        self.random = random = np.random.default_rng(0)
        self.users = users
        self.days = np.r_[np.linspace(0, TEST_DAY, known, False), np.linspace(TEST_DAY, LAST_DAY, later, False)]
        self.buyers, self.amounts = random.integers(0, users, known + later), random.gamma(2, 10, known + later)
        self.bought = (self.buyers + random.geometric(0.2, known + later)) % items
        orders = {"time": _at(self.days), "user": self.buyers, "item": self.bought, "amount": self.amounts}
        columns = {
            "users": {"age": random.integers(18, 80, users), "plan": random.choice(["free", "plus", "pro"], users)},
            "items": {"price": random.gamma(2, 10, items)},
            "orders": orders,
        }
        keys = {"orders": {"time_col": "time", "fkeys": {"user": "users", "item": "items"}}}
        self.tables = {}
        for name, values in columns.items():
            rows, path = pa.table(values), folder / f"{name}.parquet"
            pq.write_table(rows.append_column("id", [np.arange(len(rows))]), path)
            self.tables[name] = SourceTable(path=path, pkey_col="id", **keys.get(name, {}))

    def daily(self, anchors: int) -> TaskData:
        """Each day, for this many users: will they order within a day? There are 50 test days."""
        days = np.repeat(np.arange(100, LAST_DAY), anchors)
        users = np.concatenate([self.random.choice(self.users, anchors, replace=False) for _ in range(100, LAST_DAY)])
        orders = np.isin(days * self.users + users, (np.ceil(self.days) - 1) * self.users + self.buyers)
        return self._data(days, users, orders.astype(int), task_type=TaskType.BINARY_CLASSIFICATION)

    def events(self) -> TaskData:
        """For each order: will it be late?"""
        late = (self.random.random(len(self.days)) < self.amounts / 100).astype(int)
        options = {"task_type": TaskType.BINARY_CLASSIFICATION, "entity_table": "orders", "per_event": True}
        return self._data(self.days, np.arange(len(late)), late, **options)

    def baskets(self) -> TaskData:
        """Every 50 days, for each user who will order: which items?"""
        pairs = pa.table({"day": (np.ceil(self.days / 50) - 1) * 50, "user": self.buyers, "item": self.bought})
        rows = pairs.filter(self.days > 50).group_by(["day", "user"]).aggregate([("item", "distinct")])
        options = {"task_type": TaskType.RECOMMENDATION, "item_table": "items", "k": 10, "window": 50}
        return self._data(rows["day"].to_numpy(), rows["user"], rows["item_distinct"], **options)

    def _data(self, days: np.ndarray, entities: object, labels: object, window: int = 1, **options: object) -> TaskData:
        names = {"entity_table": "users", "entity_col": "entity", "time_col": "time", "target_col": "label"}
        rows = pa.table({"time": _at(days), "entity": entities, "label": labels})
        return TaskData(
            name="generated/shop",
            data_state="generated",
            task=Task(timedelta=datetime.timedelta(days=window), history="rolling", **(names | options)),
            tables=self.tables,
            val_cutoff=_at(VAL_DAY).item(),
            test_cutoff=_at(TEST_DAY).item(),
            train=rows.filter(days + window <= VAL_DAY),
            val=rows.filter((days >= VAL_DAY) & (days + window <= TEST_DAY)),
            test=rows.filter(days >= TEST_DAY),
        )
