"""From raw CSV files to a forecast with one command, and then one id at a time from the open predictor.

python benchmarks/forecast_speed.py [--rows 500000] [--runtime sandbox]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import timing

import relbox

QUESTION = "PREDICT SUM(orders.amount, 0, 30, days) FOR EACH customers.customer_id"


def write_shop(folder: Path, rows: int) -> None:
    """Two years of orders, 25 for the average customer."""
    random, people, goods = np.random.default_rng(0), rows // 25, 500
    rate, price = random.gamma(0.7, size=people), random.lognormal(3, 0.7, goods).round(2)
    product = random.integers(goods, size=rows)
    tables = {
        "customers": {"customer_id": np.arange(people), "region": random.choice(list("NESW"), people)},
        "products": {"product_id": np.arange(goods), "price": price, "kind": random.choice(list("abcdef"), goods)},
        "orders": {
            "order_id": np.arange(rows),
            "customer_id": random.choice(people, rows, p=rate / rate.sum()),
            "product_id": product,
            "order_date": np.datetime64("2023-01-01", "s") + np.sort(random.integers(730 * 86400, size=rows)),
            "amount": (price[product] * random.integers(1, 5, rows)).round(2),
        },
    }
    folder.mkdir()
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--runtime", default="sandbox")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        shop, saved = Path(folder, "shop"), Path(folder, "shop.relbox")
        write_shop(shop, args.rows)
        options = ["--ask", QUESTION, "--out", Path(folder, "out.csv"), "--save", saved, "--runtime", args.runtime]
        seconds, _ = timing.run(timing.cli("predict", shop, *options), cold=True)
        print(f"{args.rows:,} raw rows to a forecast: {seconds:.1f} s", flush=True)
        with relbox.open_predictor(shop, saved, ask=QUESTION, runtime=args.runtime) as predictor:
            for explain in False, True:
                calls = []
                for customer in range(50):
                    start = time.perf_counter()
                    predictor.predict([customer], explain=explain)
                    calls.append(1000 * (time.perf_counter() - start))
                title = "One id" + ", with reasons" * explain
                print(f"{title}: {statistics.median(calls):.1f} ms (median of 50; the first took {calls[0]:.0f} ms)")


if __name__ == "__main__":
    main()
