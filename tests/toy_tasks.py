"""A tiny generated shop with two YAML tasks, and ways to write a method and call the command line in a test."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

RELBOX = [sys.executable, "-m", "relbox"]

_TASK = """\
database: db.yaml
entity_table: customers
entity_col: customer
time_col: timestamp
target_col: y
task_type: {task_type}
timedelta: 30 days
val_timestamp: '2023-09-01'
test_timestamp: '2023-10-15'
query: |
  SELECT t.timestamp, c.id AS customer, {label} AS y
  FROM timestamp_df t CROSS JOIN customers c
  LEFT JOIN orders o ON o.customer = c.id AND o.time > t.timestamp AND o.time <= t.timestamp + INTERVAL '{{timedelta}}'
  GROUP BY t.timestamp, c.id
"""


def write_shop(folder, seed=0, customers=40):
    """Returns the binary task's file, `churn.yaml`. The regression task `orders.yaml` lies beside it."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    rate = random.gamma(1.0, size=customers)
    ids = np.array([f"c{number:03}" for number in range(customers)])
    count = 15 * customers
    times = np.datetime64("2023-01-01", "s") + np.sort(random.integers(0, 364 * 86400, count))
    tables = {
        "customers": {"id": ids, "city": random.choice(["Oslo", "Lima"], customers), "score": rate.round(1)},
        "orders": {
            "id": np.arange(count),
            "customer": random.choice(ids, count, p=rate / rate.sum()),
            "time": times,
            "amount": random.gamma(2.0, 20, count).round(2),
        },
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
    (folder / "db.yaml").write_text(
        "customers: {pkey: id}\norders: {pkey: id, time_col: time, fkeys: {customer: customers}}\n"
    )
    (folder / "orders.yaml").write_text(_TASK.format(task_type="regression", label="COUNT(o.id)"))
    churn = _TASK.format(task_type="binary_classification", label="CAST(COUNT(o.id) = 0 AS INTEGER)")
    (folder / "churn.yaml").write_text(churn)
    return folder / "churn.yaml"


def write_method(folder, code, name="toy"):
    """A method folder whose class `Toy` is defined by `code`, with the SDK's names, `np` and `os` imported."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "method.toml").write_text(f'name = "{name}"\nentry = "model:Toy"\n')
    (folder / "model.py").write_text(
        "import os\nimport numpy as np\nfrom relbox_sdk import *\n" + textwrap.dedent(code)
    )
    return folder


def relbox(*arguments, **options):
    return subprocess.run([*RELBOX, *map(str, arguments)], capture_output=True, text=True, **options)


def json_lines(result):
    assert result.stdout, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]
