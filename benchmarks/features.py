"""Times the feature engine beside RelArena's, cold, and checks that both give the same matrices on rel-f1.

Each matrix is computed once, in a process of its own, from Parquet files to the finished table. Imports are not timed.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from features_comparison import differences
from tabulate import tabulate
from timing import SHARED

from relbox.core.settings import Settings
from relbox.packaging.environments import environment
from relbox.packaging.manifest import METHODS, require_folder
from relbox.sources.loading import censored_task
from relbox.sources.suites import find_task

_WORKER = Path(__file__).with_name("features_worker.py")
_COSTS = ("seconds", "cpu_seconds", "gigabytes")
_TASK_FIELDS = ("entity_table", "entity_col", "time_col", "target_col")


def real_case(task: str, settings: Settings) -> dict:
    """The inner split's database and train rows."""
    split = censored_task(find_task(task), settings).splits.inner
    return {
        "tables": {
            name: (
                file.path,
                {"pkey_col": file.pkey_col, "time_col": file.time_col, "fkey_col_to_pkey_table": file.fkeys},
            )
            for name, file in split.tables.items()
        },
        "labels": split.labels["train"].path,
        "task": {name: getattr(split.task, name) for name in _TASK_FIELDS},
    }


def shop_case(folder: Path, events: int, own_times: bool = False) -> dict:
    """Users, products and a year of events: forty events and eleven anchors for each user."""
    rng = np.random.default_rng(0)
    users, products = events // 40, events // 400
    start, month = np.datetime64("2020-01-01", "ns"), 30 * 86_400

    def times(seconds: np.ndarray) -> np.ndarray:
        return start + seconds.astype("timedelta64[s]")

    anchors = np.repeat(np.arange(1, 12) * month, users) + own_times * rng.integers(0, month, 11 * users)
    frames = {
        "users": {"id": np.arange(users), "age": rng.integers(18, 80, users)},
        "products": {"id": np.arange(products), "price": rng.gamma(2, 20, products)},
        "events": {
            "id": np.arange(events),
            "user": rng.integers(0, users, events),
            "product": rng.integers(0, products, events),
            "time": times(np.sort(rng.integers(0, 12 * month, events))),
            "amount": rng.gamma(2, 20, events),
            "quantity": rng.integers(1, 6, events),
        },
        "labels": {"at": times(anchors), "user": np.tile(np.arange(users), 11), "y": rng.random(11 * users)},
    }
    paths = {name: str(folder / f"{name}.parquet") for name in frames}
    for name, columns in frames.items():
        pq.write_table(pa.table(columns), paths[name])
    plain = {"pkey_col": "id", "time_col": None, "fkey_col_to_pkey_table": {}}
    linked = plain | {"time_col": "time", "fkey_col_to_pkey_table": {"user": "users", "product": "products"}}
    return {
        "tables": {name: (paths[name], linked if name == "events" else plain) for name in frames if name != "labels"},
        "labels": paths["labels"],
        "task": dict(zip(_TASK_FIELDS, ("users", "user", "at", "y"), strict=True)),
    }


def cases(shared: Path, folder: Path, settings: Settings) -> Iterator[tuple[str, dict, int, bool]]:
    """Title, case, depth, and whether RelArena runs it by default."""
    for depth in (2, 3, 4):
        yield "rel-f1/driver-dnf", real_case("rel-f1/driver-dnf", settings), depth, True
    for task in ("nycflights13/plane-delay", "stack-travel/user-return", "stack-travel/question-votes"):
        yield task, real_case(str(shared / "data" / f"{task}.yaml"), settings), 3, False
    yield "0.4 million events", shop_case(folder, 400_000), 3, False
    case = shop_case(folder, 4_000_000)
    yield "4 million events", case, 3, True
    yield "4 million events", case, 4, False
    yield "4 million events, own timestamps", shop_case(folder, 4_000_000, own_times=True), 3, False


def measure(python: str | Path, side: str, case_path: Path, depth: int, out: list[Path]) -> dict:
    path = os.pathsep.join([str(METHODS / "sdk"), str(METHODS / "shared")])
    command = [python, "-W", "ignore", _WORKER, side, case_path, str(depth), *out]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="the Python of an environment with relarena and relarena-core[dfs]")
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--all", action="store_true", help="run RelArena on every case of depth 3, which takes minutes")
    parser.add_argument("--only", default="", help="only the cases whose title has this text")
    args = parser.parse_args()
    settings = Settings.from_environment({**os.environ, "RELBENCH_CACHE_DIR": str(args.shared / "data" / "relbench")})
    python = environment(require_folder("dfs-lightgbm").lock("cpu"), settings) / "bin" / "python"

    rows, mismatches = [], []
    with tempfile.TemporaryDirectory() as temporary:
        case_path, *matrices = (Path(temporary, name) for name in ("case.json", "ours", "peers"))
        for title, case, depth, with_peer in cases(args.shared, Path(temporary), settings):
            if args.only not in title:
                continue
            case_path.write_text(json.dumps(case))
            compared = matrices if title.startswith("rel-f1") else []
            ours = measure(python, "relbox", case_path, depth, compared[:1])
            rows.append([title, depth, ours["columns"], *(ours[cost] for cost in _COSTS)])
            if args.peer and (with_peer or (args.all and depth == 3)):
                peer = measure(args.peer, "relarena", case_path, depth, compared[1:])
                rows[-1] += [*(peer[cost] for cost in _COSTS), peer["seconds"] / ours["seconds"]]
                if compared:
                    mismatches += (found := differences(*compared))
                    rows[-1].append(len(found))
    headers = ["case", "depth", "columns", "s", "CPU s", "GB", "RelArena s", "CPU s", "GB", "speed-up", "unequal"]
    print(tabulate(rows, headers[: max(map(len, rows))], floatfmt=".2f"))
    if mismatches:
        raise SystemExit("\n".join(mismatches))


if __name__ == "__main__":
    main()
