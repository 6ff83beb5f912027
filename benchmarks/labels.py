"""Building the labels of the stack-travel tasks, beside RelArena.

Each run is a fresh process. relbox's time includes its checks and guards and writing its cache; RelArena has no cache.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path

from tabulate import tabulate
from timing import SHARED, run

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
    imports="from relbox.core.settings import Settings; from relbox.sources.user import build, load_task",
    train_rows="len(load_task(path, Settings.from_environment()).train)",
)
PEER = WORKER.format(
    imports="from relarena.userdb import PredictiveContext",
    train_rows="len(PredictiveContext.from_yaml(path).task.get_table('train').df)",
)


def load(python: object, program: str, tasks: list[Path], *, warm: bool = False) -> tuple[float, float, list[int]]:
    """The median seconds of three processes, and after their imports, and each task's training rows."""
    runs = [run([python, "-c", program, *tasks], cold=not warm) for _ in range(3)]
    inner, rows = zip(*(json.loads(output.splitlines()[-1]) for _, output in runs), strict=True)
    return statistics.median(seconds for seconds, _ in runs), statistics.median(inner), rows[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="the Python that has RelArena")
    args = parser.parse_args()
    folder = SHARED / "data" / "stack-travel"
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
    print(tabulate(table, ["work", "cache", "relbox (s)", "RelArena (s)", "ratio"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
