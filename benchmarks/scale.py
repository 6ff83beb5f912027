"""Loading, censoring and streaming a generated database of 4 and of 40 million rows, beside RelArena.

Each task has an eighth as many training anchors as the database has rows. Both sides make the inner and the outer
split: RelArena in memory, relbox as fingerprinted files. At the default sizes RelArena needs 9 GB of memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from large_database import SHAPES, generate
from tabulate import tabulate
from timing import runtimes

from relbox.core import files
from relbox.core.options import RUNTIMES
from relbox.sources.suites import SUITES

WORKER = Path(__file__).with_name("scale_worker.py")
CENSORING = {
    "seconds": ("load and censor (s)", 1),
    "cpu_seconds": ("CPU time (s)", 1),
    "peak_bytes": ("peak memory (GB)", 1e9),
}


def measure(database: str, rows: int, peer: Path | None, streamed_in: list[str], folder: Path) -> dict[str, float]:
    generate(database, folder / "relbench", rows=rows, anchors=rows // 8)
    os.sync()
    second_task, task = SUITES[database][-2:]
    environ = os.environ | {"RELBENCH_CACHE_DIR": str(folder / "relbench"), "RELBOX_CACHE_DIR": str(folder / "cache")}

    def work(python: str | Path, *arguments: str) -> dict[str, float]:
        done = subprocess.run([python, WORKER, *arguments], env=environ, stdout=subprocess.PIPE, text=True, check=True)
        return json.loads(done.stdout.splitlines()[-1])

    def censored() -> set[object]:
        return set(map(files.file_stamp, (folder / "cache" / "censored").rglob("*.parquet")))

    ours = work(sys.executable, "relbox", task)
    theirs = work(peer, "peer", task) if peer else {}
    if theirs and theirs["rows"] != ours["rows"]:
        sys.exit(f"RelArena kept {theirs['rows']} rows and relbox {ours['rows']}, so the times cannot be compared.")
    figures = {}
    for key, (label, unit) in CENSORING.items():
        figures[label] = ours[key] / unit
        if theirs:
            figures |= {
                f"{label}, RelArena": theirs[key] / unit,
                f"{label}, RelArena / relbox": theirs[key] / ours[key],
            }
    before = censored()
    figures["the same task again (s)"] = work(sys.executable, "relbox", task)["seconds"]
    figures["a second task (s)"] = work(sys.executable, "relbox", second_task)["seconds"]
    figures["tables censored again for it"] = len(censored() - before)
    for runtime in streamed_in:
        sent = work(sys.executable, "relbox", task, runtime)
        figures["outer split (MiB)"] = sent["bytes"] / 2**20
        figures[f"streaming, {runtime} (MiB/s)"] = sent["bytes"] / 2**20 / sent["seconds"]
        figures[f"streaming, {runtime}: peak memory (GB)"] = sent["peak_bytes"] / 1e9
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="the Python that has RelArena")
    parser.add_argument("--database", choices=SHAPES, default="rel-hm")
    parser.add_argument("--rows", type=int, nargs=2, default=[4_000_000, 40_000_000])
    parser.add_argument("--runtimes", nargs="*", choices=RUNTIMES, default=runtimes())
    arguments = parser.parse_args()
    columns = []
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(arguments.database, rows, arguments.peer, arguments.runtimes, Path(folder)))
    small, large = columns
    table = [[name, small[name], large[name], large[name] / small[name] if small[name] else None] for name in small]
    print(
        tabulate(table, [arguments.database, *(f"{rows:,} rows" for rows in arguments.rows), "growth"], floatfmt=".2f")
    )


if __name__ == "__main__":
    main()
