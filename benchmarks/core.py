"""Times `bench` beside RelArena, through each interface and in each runtime, on rel-f1 and on a generated database.

Without --peer, RelArena 0.1.5 is installed apart, in relbox's cache. Environments and images are built, and the data
censored, before timing starts. Each figure is the median of --repeats whole processes, taken in turn.
"""

import argparse
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate
from timing import LARGE_TASK, SHARED, bench, large_database, runtimes, timed

from relbox.core.settings import Settings
from relbox.packaging.environments import environment
from relbox.packaging.manifest import METHODS
from relbox.sources.suites import SUITES

IDLE = """
import numpy as np
from relbox_sdk import Grid, Model

class Idle(Model):
    search_space = Grid([{"n": n} for n in range(201)])

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.value = %s

    def predict(self, task, db, table):
        return np.full(len(table), self.value)
"""


def compare(method: str, trials: int, tasks: Sequence[str], peer: Path, repeats: int) -> None:
    def ours(trials: int) -> dict[str, Sequence[object]]:
        return {
            f"{runtime} {interface}": command
            for runtime in runtimes()
            for interface, command in bench(method, tasks, runtime, trials).items()
        }

    timed({name: command for name, command in ours(0).items() if name.endswith("make")}, 1)
    theirs = [peer, Path(__file__).with_name("core_peer.py"), method, trials, *tasks]
    found = timed({"RelArena": theirs, **ours(trials)}, repeats)
    rows = [[name, seconds, found["RelArena"] / seconds] for name, seconds in found.items()]
    title = f"{method}, {trials} trials, {', '.join(tasks)}"
    print(title, tabulate(rows, ["", "seconds", "speed-up"], floatfmt=".2f"), sep="\n", end="\n\n", flush=True)


def print_overheads(repeats: int) -> None:
    """The time of 200 more trials, over 200."""
    for work, value in (("does nothing", "0.5"), ("reads its labels in pandas", "train_table.df.iloc[:, 2].mean()")):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "method.toml").write_text('name = "idle"\nentry = "idle:Idle"\n')
            Path(folder, "idle.py").write_text(IDLE % value)
            _, few, many = (
                timed({each: bench(folder, ["rel-f1/driver-dnf"], each, trials)["CLI"] for each in runtimes()}, count)
                for trials, count in ((1, 1), (1, repeats), (201, repeats))
            )
        for runtime in few:
            print(f"a trial that {work}, {runtime}: {(many[runtime] - few[runtime]) * 5:.1f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="a Python with relarena[lightgbm]")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--large", default=LARGE_TASK, metavar="TASK", help="generated, with 8M rows")
    args = parser.parse_args()
    lock = METHODS / "relarena-bridge" / "requirements.lock"
    peer = args.peer or environment(lock, Settings.from_environment()) / "bin" / "python"
    os.environ.setdefault("RELBENCH_CACHE_DIR", str(SHARED / "data" / "relbench"))
    compare("constant-per-entity", 0, SUITES["rel-f1"], peer, args.repeats)
    compare("lightgbm", 30, SUITES["rel-f1"], peer, args.repeats)
    print_overheads(args.repeats)
    with large_database(args.large):
        compare("constant-per-entity", 0, [args.large], peer, args.repeats)
        compare("lightgbm", 5, [args.large], peer, 1)


if __name__ == "__main__":
    main()
