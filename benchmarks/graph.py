"""Training steps of the graph methods beside RelArena's, at the paper's default sizes on rel-f1/driver-dnf.

The peer's environment needs `relarena[relgt]` and conda-forge's pyg-lib. Both sides embed text with MiniLM.
The start is all from reading the tables to the first step, imports aside. The first step is not counted as a step.
"""

import argparse
import json
import os
import pickle
import statistics
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from huggingface_hub import snapshot_download
from tabulate import tabulate
from timing import SHARED

from relbox.core.settings import Settings
from relbox.packaging.environments import environment
from relbox.packaging.manifest import METHODS, MethodFolder, require_folder
from relbox.sources.loading import censored_task
from relbox.sources.suites import find_task
from relbox.tasks.table_file import TableFile
from relbox_sdk import Database, Split, Table

BATCH_SIZES = {"graphsage": 512, "relgnn": 512, "relgt": 64}
WORKER = Path(__file__).with_name("graph_worker.py")


def table(file: TableFile, parts: tuple[str, ...] = ()) -> Table:
    return Table(
        [Path(file.path)],
        pkey_col=file.pkey_col,
        fkey_col_to_pkey_table=file.fkeys,
        time_col=file.time_col,
        parts=parts,
    )


def write_inputs(task: str, settings: Settings, folder: Path) -> Path:
    """A file with the task and its inner split, for a worker in another environment."""
    files = censored_task(find_task(task), settings).splits.inner
    db = Database(table_dict={name: table(file) for name, file in files.tables.items()}, cutoff=files.cutoff)
    train, val = (table(files.labels[part], (part,)) for part in ("train", "val"))
    (folder / "inputs.pickle").write_bytes(pickle.dumps((files.task, Split(db=db, train=train, val=val))))
    return folder / "inputs.pickle"


def download_minilm() -> Path:
    return Path(snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=["*.json", "*.safetensors"]))


def method_path(method: MethodFolder) -> str:
    return os.pathsep.join(map(str, [method.folder, METHODS / "shared", METHODS / "sdk"]))


def measure(python: Path, arguments: list[object], environ: dict[str, str]) -> tuple[float, float, float]:
    """Seconds to the first step, median seconds of a later step, and peak gigabytes."""
    command = [str(part) for part in (python, WORKER, *arguments)]
    output = subprocess.run(command, env=os.environ | environ, stdout=subprocess.PIPE, text=True, check=True).stdout
    result = json.loads(output.splitlines()[-1])
    return result["start"], statistics.median(result["steps"][1:]), result["peak_bytes"] / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["graphsage", "relgnn"], help=f"of {', '.join(BATCH_SIZES)}")
    parser.add_argument("--peer", type=Path, help="the Python that has RelArena")
    parser.add_argument("--float32", action="store_true", help="as on a processor without bfloat16")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--shared", type=Path, default=SHARED)
    args = parser.parse_args()
    settings = replace(Settings.from_environment(), relbench_cache=(args.shared / "data" / "relbench").resolve())
    minilm, rows = download_minilm(), []
    with tempfile.TemporaryDirectory() as scratch:
        inputs = write_inputs("rel-f1/driver-dnf", settings, Path(scratch))
        for name in args.methods:
            method, arguments = require_folder(name), [name, BATCH_SIZES[name], minilm, inputs, args.threads, "cpu"]
            python = environment(method.lock("cpu"), settings) / "bin" / "python"
            precision = ["float32"] * args.float32
            ours = measure(python, [method.entry, *arguments, *precision], {"PYTHONPATH": method_path(method)})
            peer = (None, None, None)
            if args.peer:
                peer = measure(args.peer, ["peer", *arguments], {"RELBENCH_CACHE_DIR": str(settings.relbench_cache)})
            labels = "start (s)", f"step of {BATCH_SIZES[name]} (s)", "peak memory (GB)"
            for label, mine, theirs in zip(labels, ours, peer, strict=True):
                rows.append([name, label, mine, theirs, theirs and theirs / mine])
    print(tabulate(rows, ["method", "measure", "relbox", "RelArena", "ratio"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
