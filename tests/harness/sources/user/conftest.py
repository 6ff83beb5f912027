"""A made-up shop that a test edits, saves and loads, with its labels worked out apart from relbox."""

import datetime
import itertools

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from postgres_server import postgres  # noqa: F401

from relbox.cli import main
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources import user
from relbox.tasks.splits import make_splits

QUERY = """
SELECT t.timestamp AS ts, c.cid, CAST(COUNT(o.oid) = 0 AS INTEGER) AS y
FROM timestamp_df t CROSS JOIN customers c
LEFT JOIN orders o ON o.cid = c.cid AND o.ts > t.timestamp AND o.ts <= t.timestamp + INTERVAL '{timedelta}'
GROUP BY t.timestamp, c.cid
"""


class Shop:
    """Tables are data frames, saved as CSV unless `db` gives another suffix. `text` edits a file as it is saved."""

    def __init__(self, folder, seed=0):
        random = np.random.default_rng(seed)
        self.folder, self.path = folder / "shop", folder / "shop" / "task.yaml"
        self.folder.mkdir()
        self.settings = Settings(cache=folder / "cache", relbench_cache=folder / "relbench")
        self.customers = pd.DataFrame(
            {
                "cid": range(1, 61),
                "city": random.choice(["Zürich", "Paris"], 60),
                "score": random.normal(size=60).round(2),
            }
        )
        days = np.sort(np.r_[0, random.integers(0, 260, 598), 260])
        self.orders = pd.DataFrame(
            {
                "oid": range(1, 601),
                "cid": random.integers(1, 61, 600),
                "ts": pd.Timestamp("2023-04-15") + pd.to_timedelta(days, "D"),
                "amount": random.uniform(1, 99, 600).round(2),
            }
        )
        self.db = {
            "customers": {"path": "customers.csv", "pkey": "cid"},
            "orders": {"path": "orders.csv", "pkey": "oid", "time_col": "ts", "fkeys": {"cid": "customers"}},
        }
        self.task = {
            "database": "db.yaml",
            "entity_table": "customers",
            "entity_col": "cid",
            "time_col": "ts",
            "target_col": "y",
            "task_type": "binary_classification",
            "timedelta": "30 days",
            "val_timestamp": "2023-09-01",
            "test_timestamp": "2023-10-15",
            "query": QUERY,
        }
        self.csv, self.text = {}, lambda text: text

    def edit_query(self, old, new):
        assert old in self.task["query"]
        self.task["query"] = self.task["query"].replace(old, new)

    def label(self, expression, task_type="binary_classification"):
        self.edit_query("CAST(COUNT(o.oid) = 0 AS INTEGER)", expression)
        self.task["task_type"] = task_type

    def rename_ids(self, rename):
        self.customers["cid"], self.orders["cid"] = self.customers.cid.map(rename), self.orders.cid.map(rename)

    def use_parquet(self):
        for table, description in self.db.items():
            description["path"] = f"{table}.parquet"

    def add_signups(self):
        """Dates the customers in no order of their ids, ten of them after the test cut-off."""
        days = np.random.default_rng(1).permutation(np.r_[np.zeros(20), np.arange(30) * 6, 185 + np.arange(10) * 4])
        self.customers["signup"] = pd.Timestamp("2023-04-15") + pd.to_timedelta(days, "D")
        self.db["customers"]["time_col"] = "signup"
        self.edit_query("GROUP BY", "WHERE c.signup <= t.timestamp GROUP BY")

    def save(self):
        for table, description in self.db.items():
            if hasattr(self, table) and description.get("path") == f"{table}.parquet":
                getattr(self, table).to_parquet(self.folder / description["path"])
            elif hasattr(self, table) and description.get("path") == f"{table}.csv":
                text = self.text(getattr(self, table).to_csv(index=False, **self.csv))
                (self.folder / description["path"]).write_bytes(text if isinstance(text, bytes) else text.encode())
        (self.folder / "db.yaml").write_text(yaml.safe_dump(self.db, sort_keys=False))
        self.path.write_text(yaml.safe_dump(self.task))
        return self.path

    def load(self):
        return user.load_task(self.save(), self.settings)

    def forecast(self, at=None, ids=None, known_ids=None):
        at = at and datetime.datetime.fromisoformat(at)
        return user.load_forecast(self.save(), self.settings, at=at, ids=ids, known_ids=known_ids)

    def refusal(self, load=None):
        with pytest.raises(RelboxError) as caught:
            (load or self.load)()
        assert "\n" not in str(caught.value)
        return str(caught.value)

    def seen(self, data, table, phase="outer"):
        """A table as a method receives it."""
        return pq.read_table(getattr(make_splits(data, self.settings), phase).tables[table].path).to_pandas()

    @staticmethod
    def labels(data, parts=("train", "val", "test")):
        rows = (zip(*getattr(data, part).to_pydict().values(), strict=True) for part in parts)
        return sorted(itertools.chain(*rows))

    def true_labels(self, window=pd.Timedelta(days=30), anchors=None):  # noqa: B008
        """Whether each customer, by its row in the file, has no order in each window."""
        val, test = pd.Timestamp(self.task["val_timestamp"]), pd.Timestamp(self.task["test_timestamp"])
        train = [val - window * k for k in range(1, 20) if val - window * k >= self.orders.ts.min()]
        labels = []
        for t in anchors or (*train, val, test):
            buyers = set(self.orders.cid[(self.orders.ts > t) & (self.orders.ts <= t + window)])
            labels += [(t, row, int(cid not in buyers)) for row, cid in enumerate(self.customers.cid)]
        return sorted(labels)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(scope="session")
def new_shop(tmp_path_factory):
    """For property tests, which need a shop for each example."""
    return lambda seed=0: Shop(tmp_path_factory.mktemp("shop"), seed)


@pytest.fixture
def relbox(shop, monkeypatch, capsys):
    monkeypatch.setenv("RELBOX_CACHE_DIR", str(shop.settings.cache))
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())
