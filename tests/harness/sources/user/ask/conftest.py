"""A made-up store with nulls, idle customers, undated order lines and two ways from a parcel to a town."""

import itertools

import numpy as np
import pandas as pd
import pytest
import yaml

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources import user
from relbox.sources.user.loading import open_task

START = pd.Timestamp("2023-01-01")
DATABASE = {
    "towns": {"pkey": "id"},
    "customers": {"pkey": "id", "time_col": "joined", "fkeys": {"town": "towns"}},
    "products": {"pkey": "id"},
    "orders": {
        "pkey": "id",
        "time_col": "placed",
        "fkeys": {"customer": "customers"},
        "known_at": {"rating": "placed + INTERVAL 3 DAY"},
    },
    "lines": {"fkeys": {"order": "orders", "product": "products"}},
    "parcels": {"time_col": "sent", "fkeys": {"origin": "towns", "goal": "towns", "order": "orders"}},
}


def make_tables():
    random = np.random.default_rng(0)

    def with_nulls(values):
        return pd.Series(values).mask(random.random(len(values)) < 0.15)

    customers = pd.DataFrame(
        {
            "id": [f"c{index}" for index in range(50)],
            "joined": START + pd.to_timedelta(np.r_[np.zeros(30), np.arange(20) * 15], "D"),
            "town": random.integers(6, size=50),
            'odd "name"': random.choice(["it's", "{timedelta}", "plain"], 50),
        }
    )
    placed = START + pd.to_timedelta(np.sort(random.integers(0, 730, 900)) * 12, "h")
    orders = pd.DataFrame(
        {
            "id": range(900),
            "customer": [random.choice(customers.id[:45][customers.joined[:45] <= time]) for time in placed],
            "placed": placed,
            "amount": with_nulls(random.integers(1, 100, 900) / 4),
            "carrier": with_nulls(random.choice(["post", "van", "bike"], 900)),
            "rating": with_nulls(random.integers(1, 6, 900)),
        }
    )
    sent = orders.sample(700, random_state=0)
    return {
        "towns": pd.DataFrame({"id": range(6), "size": list("aabbcc")}),
        "customers": customers,
        "products": pd.DataFrame({"id": range(100, 120), "price": random.integers(1, 9, 20)}),
        "orders": orders,
        "lines": pd.DataFrame(
            {
                "order": random.integers(900, size=2000),
                "product": random.integers(100, 120, 2000),
                "count": random.integers(1, 4, 2000),
            }
        ),
        "parcels": pd.DataFrame(
            {
                "order": sent.id,
                "sent": sent.placed + pd.to_timedelta(random.integers(1, 200, 700), "h"),
                "origin": random.integers(6, size=700),
                "goal": random.integers(6, size=700),
            }
        ),
    }


class Store:
    def __init__(self, folder, tables):
        self.folder, self.tables, self._numbers = folder, tables, itertools.count()
        self.settings = Settings(cache=folder / "cache", relbench_cache=folder / "relbench")
        for name, rows in tables.items():
            rows.to_parquet(folder / f"{name}.parquet", index=False)
        (folder / "db.yaml").write_text(yaml.safe_dump(DATABASE, sort_keys=False))

    def file(self, question, **keys):
        path = self.folder / f"task{next(self._numbers)}.yaml"
        path.write_text(yaml.safe_dump({"database": "db.yaml", "ask": question, **keys}))
        return path

    def spec(self, question, **keys):
        return open_task(self.file(question, **keys), self.settings).spec

    def load(self, question, **keys):
        return user.load_task(self.file(question, **keys), self.settings)

    def refusal(self, question, **keys):
        with pytest.raises(RelboxError) as caught:
            self.spec(question, **keys)
        return str(caught.value)


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store"), make_tables())


@pytest.fixture
def changed_store(tmp_path):
    return lambda change: Store(tmp_path, change(make_tables()))
