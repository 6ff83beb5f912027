"""Building the labels of the stack-travel tasks, beside RelArena, and `relbox check` on them.

Each run is a fresh process. relbox's time includes its checks and guards and writing its cache; RelArena has no cache.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

# Each side imports what it will need, then loads the tasks named on its command line.
WORKER = """
import json, sys, time
from pathlib import Path
{imports}
start = time.perf_counter()
rows = [{train_rows} for path in map(Path, sys.argv[1:])]
print(json.dumps([time.perf_counter() - start, rows]))
"""
OURS = WORKER.format(
    imports="from relbox.settings import Settings; from relbox.userdb import database, labels, load_task",
    train_rows="len(load_task(path, Settings.from_environment()).train)",
)
PEER = WORKER.format(
    imports="from relarena.userdb import PredictiveContext",
    train_rows="len(PredictiveContext.from_yaml(path).task.get_table('train').df)",
)


def run(command: list[object], cache: str) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.check_output(list(map(str, command)), env=os.environ | {"RELBOX_CACHE_DIR": cache}, text=True)
    return time.perf_counter() - start, output.splitlines()[-1]


def measure(command: list[object], *, warm: bool = False) -> tuple[float, list[str]]:
    """The median seconds of three processes, each with a cache of its own, and the last line that each printed."""
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            if warm:
                run(command, cache)
            runs.append(run(command, cache))
    return statistics.median(seconds for seconds, _ in runs), [line for _, line in runs]


def load(python: object, program: str, tasks: list[Path], *, warm: bool = False) -> tuple[float, float, list[int]]:
    """Seconds of the process, seconds after its imports, and each task's training rows."""
    seconds, lines = measure([python, "-c", program, *tasks], warm=warm)
    return seconds, statistics.median(json.loads(line)[0] for line in lines), json.loads(lines[0])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="the Python that has RelArena")
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    args = parser.parse_args()
    folder = args.shared / "data" / "stack-travel"
    every = sorted(path for path in folder.glob("*.yaml") if path.stem != "db")
    table = []
    for label, tasks in ("user-return", [folder / "user-return.yaml"]), ("all four tasks", every):
        peer = load(args.peer, PEER, tasks) if args.peer else None
        for cache in "empty", "warm":
            ours = load(sys.executable, OURS, tasks, warm=cache == "warm")
            if peer and peer[2] != ours[2]:
                sys.exit(f"The training rows differ: {ours[2]} here, {peer[2]} in RelArena.")
            for index, span in enumerate(("whole process", "after imports")):
                theirs = peer and peer[index]
                table.append([f"{label}, {span}", cache, ours[index], theirs, theirs and theirs / ours[index]])
    for cache in "empty", "warm":
        command = [sys.executable, "-m", "relbox", "check", folder / "user-return.yaml"]
        table.append(["relbox check user-return", cache, measure(command, warm=cache == "warm")[0]])
    print(tabulate(table, ["work", "cache", "relbox (s)", "RelArena (s)", "ratio"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
