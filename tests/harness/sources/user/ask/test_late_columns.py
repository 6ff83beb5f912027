"""A question chooses its entities by what was known at the anchor."""

import numpy as np
import pandas as pd
import pytest
import yaml

from relbox.core.settings import Settings
from relbox.sources import user

START = pd.Timestamp("2023-01-01")


def ask(folder, question, closed="closed"):
    """The tickets, and the question's training labels."""
    random = np.random.default_rng(0)
    opened = START + pd.to_timedelta(np.sort(random.integers(0, 300, 400)), "D")
    tickets = pd.DataFrame({"id": range(400), "opened": opened, "mood": random.choice(["glad", "sad"], 400)})
    tickets["closed"] = opened + pd.to_timedelta(random.integers(20, 60, 400), "D")
    tickets["agent"] = random.integers(2, size=400)
    notes = pd.DataFrame({"ticket": random.integers(400, size=3000)})
    notes["written"] = opened[notes.ticket] + pd.to_timedelta(random.integers(1, 70, 3000), "D")
    tickets.rename(columns={"closed": closed}).to_parquet(folder / "tickets.parquet")
    notes.to_parquet(folder / "notes.parquet")
    pd.DataFrame({"id": [0, 1], "hired": [START, START + pd.Timedelta(days=200)]}).to_parquet(folder / "agents.parquet")
    tickets[["agent"]].assign(ticket=tickets.id).to_parquet(folder / "tags.parquet")
    database = {
        "agents": {"pkey": "id", "time_col": "hired"},
        "tickets": {
            "pkey": "id",
            "time_col": "opened",
            "known_at": {"mood": closed},
            "derived": {"is_sad": "mood = 'sad'"},
        },
        "notes": {"time_col": "written", "fkeys": {"ticket": "tickets"}},
        "tags": {"fkeys": {"ticket": "tickets", "agent": "agents"}, "label_only": ["agent"]},
    }
    (folder / "db.yaml").write_text(yaml.safe_dump(database))
    (folder / "task.yaml").write_text(yaml.safe_dump({"database": "db.yaml", "ask": question}))
    settings = Settings(cache=folder / "cache", relbench_cache=folder / "relbench")
    data = user.load_task(folder / "task.yaml", settings)
    labels = data.train.to_pandas()
    # The tickets are in order of time, so a ticket's position is its id.
    return labels.merge(tickets, on="id")


@pytest.mark.parametrize(
    ("test", "closed"),
    [
        ("tickets.closed IS NOT NULL", "closed"),
        ("tickets.is_sad", "closed"),
        ("tickets.mood = 'sad'", "closed on"),
        ("tickets.mood = 'sad'", "end"),
    ],
)
def test_where_sees_a_late_column_only_once_it_is_known(tmp_path, test, closed):
    rows = ask(tmp_path, f"PREDICT COUNT(notes.*, 0, 14) FOR EACH tickets.id WHERE {test}", closed)
    assert len(rows) > 100 and (rows.closed <= rows.timestamp).all()


def test_a_key_that_methods_never_get_does_not_date_its_row(tmp_path):
    rows = ask(tmp_path, "PREDICT COUNT(notes.*, 0, 14) FOR EACH tickets.id WHERE COUNT(tags.*, -INF, 0) > 0")
    assert set(rows[rows.timestamp < START + pd.Timedelta(days=150)].agent) == {0, 1}
