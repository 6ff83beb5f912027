"""`relbox check` with an empty cache: on stack-travel, beside an earlier checkout, and on ever wider tables.

Each run is a fresh process. Times are CPU seconds, user and system.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate
from timing import SHARED

ROWS, ORDERS = 4_000, 20_000
DATABASE = "customers: {pkey: cid, path: customers.%s}\norders: {pkey: oid, time_col: ts, fkeys: {cid: customers}}"


def check(task: Path, checkout: Path | None = None) -> tuple[float, float]:
    """CPU seconds, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as cache:
        environ = os.environ | {"RELBOX_CACHE_DIR": cache}
        if checkout:
            environ["PYTHONPATH"] = f"{checkout / 'harness'}:{checkout / 'methods' / 'sdk'}"
        process = subprocess.Popen(
            [sys.executable, "-m", "relbox", "check", task], env=environ, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{task} was refused.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def write_wide(folder: Path, columns: int, suffix: str) -> Path:
    """Customers with random numbers, texts and dates, and their orders."""
    random = np.random.default_rng(0)

    def days(start: str, size: int) -> pd.DatetimeIndex:
        return pd.Timestamp(start) + pd.to_timedelta(random.integers(0, 365, size), "D")

    kinds = [lambda: random.normal(size=ROWS).round(3)] * 6 + [lambda: random.choice(list("abcde"), ROWS)] * 3
    kinds.append(lambda: days("2001-01-01", ROWS))
    customers = pd.DataFrame({"cid": range(ROWS)} | {f"x{index}": kinds[index % 10]() for index in range(columns - 1)})
    getattr(customers, f"to_{suffix}")(folder / f"customers.{suffix}", index=False)
    orders = {"oid": range(ORDERS), "cid": random.integers(0, ROWS, ORDERS), "ts": days("2023-01-01", ORDERS)}
    pd.DataFrame(orders).to_parquet(folder / "orders.parquet")
    (folder / "db.yaml").write_text(DATABASE % suffix)
    (folder / "task.yaml").write_text((SHARED / "cases" / "base" / "task.yaml").read_text())
    return folder / "task.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier version")
    args, table = parser.parse_args(), []
    for task in sorted(path for path in (SHARED / "data" / "stack-travel").glob("*.yaml") if path.stem != "db"):
        rounds = [[check(task, side)[0] for side in dict.fromkeys([None, args.earlier])] for _ in range(3)]
        now, *before = map(statistics.median, zip(*rounds, strict=True))
        table.append([task.stem, now, *before, *(now / seconds for seconds in before)])
    print(tabulate(table, ["stack-travel", "now (s)", "earlier (s)", "ratio"], floatfmt=".2f"), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        table = [
            [suffix, columns, *check(write_wide(Path(folder), columns, suffix))]
            for suffix in ("parquet", "csv")
            for columns in (500, 2000)
        ]
    print(tabulate(table, ["format", f"columns of {ROWS:,} rows", "seconds", "MB"], floatfmt=".1f"))


if __name__ == "__main__":
    main()
