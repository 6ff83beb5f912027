"""Times the harness beside RelArena: whole commands on rel-f1, the overhead of a trial, and `relbox list`.

Without --peer, RelArena 0.1.5 is installed apart, in relbox's cache. Environments and images are built, and the data
censored, before timing starts. Each figure is the median of --repeats runs, taken in turn.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from relbox.catalog.environments import environment
from relbox.catalog.manifest import METHODS
from relbox.errors import InfrastructureError
from relbox.runtimes.docker import connect
from relbox.settings import ASSETS, Settings

RELBOX = [str(Path(sys.executable).with_name("relbox"))]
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


def timed(commands: dict[str, Sequence[str]], repeats: int, environ: dict[str, str]) -> dict[str, float]:
    """`{out}` in a command stands for a new folder, so that no run is skipped."""
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as out:
                start = time.perf_counter()
                result = subprocess.run([part.format(out=out) for part in command], env=environ, capture_output=True)
                seconds[name].append(time.perf_counter() - start)
            if result.returncode:
                sys.exit(f"{name} failed:\n{result.stderr.decode()}")
    return {name: statistics.median(values) for name, values in seconds.items()}


def bench_commands(method: str, trials: int, runtimes: Sequence[str], tasks: str) -> dict[str, Sequence[str]]:
    options = [tasks, "--trials", str(trials), "--results", "{out}"]
    return {runtime: [*RELBOX, "bench", method, *options, "--runtime", runtime] for runtime in runtimes}


def print_overheads(runtimes: Sequence[str], repeats: int, environ: dict[str, str]) -> None:
    """The time of 200 more trials, over 200."""
    for work, value in (("does nothing", "0.5"), ("reads its labels in pandas", "train_table.df.iloc[:, 2].mean()")):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "method.toml").write_text('name = "idle"\nentry = "idle:Idle"\n')
            Path(folder, "idle.py").write_text(IDLE % value)
            _, few, many = (
                timed(bench_commands(folder, trials, runtimes, "--task=rel-f1/driver-dnf"), count, environ)
                for trials, count in ((1, 1), (1, repeats), (201, repeats))
            )
        for runtime in runtimes:
            print(f"a trial that {work}, {runtime}: {(many[runtime] - few[runtime]) * 5:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="a Python with relarena[lightgbm]")
    parser.add_argument("--shared", type=Path, default=ASSETS.parent / "shared")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    settings = Settings.from_environment()
    environ = {"RELBENCH_CACHE_DIR": str(args.shared / "data" / "relbench"), **os.environ}
    peer = args.peer or environment(METHODS / "relarena-bridge" / "requirements.lock", settings) / "bin" / "python"
    runtimes = ["local", "docker"]
    try:
        connect(settings)
    except InfrastructureError:
        runtimes.remove("docker")

    def ours(method: str, trials: int) -> dict[str, Sequence[str]]:
        commands = bench_commands(method, trials, runtimes, "--suite=rel-f1")
        make = ["make", "-C", str(ASSETS), "bench", f"METHOD={method}", "SUITE=rel-f1", f"TRIALS={trials}"]
        return commands | ({"make, two containers": [*make, "RESULTS={out}"]} if "docker" in runtimes else {})

    rows = []
    for method, trials in (("constant-per-entity", 0), ("lightgbm", 30)):
        timed(ours(method, 0), 1, environ)
        theirs = [str(peer), str(Path(__file__).with_name("core_peer.py")), method, str(trials)]
        found = timed({"RelArena": theirs, **ours(method, trials)}, args.repeats, environ)
        rows += [
            [f"{method}, {trials} trials", name, value, found["RelArena"] / value] for name, value in found.items()
        ]
    print(tabulate(rows, ["rel-f1, three tasks", "through", "seconds", "speed-up"], floatfmt=".2f"))

    print_overheads(runtimes, args.repeats, environ)
    print(f"relbox list: {timed({'list': [*RELBOX, 'list']}, 9, environ)['list']:.3f} s")


if __name__ == "__main__":
    main()
