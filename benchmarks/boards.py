"""Times `relbox leaderboard` and `relbox report`, start to finish, beside RelArena's leaderboard.

The peer's interpreter needs `relarena[leaderboard]`. It reads one CSV where relbox reads a folder for each run, and
cannot rank several seeds, so the 5,000 runs are 20 methods on 250 tasks.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from relbox.results.record import Trial

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from board_records import runs, save  # noqa: E402

RELBOX = [sys.executable, "-m", "relbox"]
PEER = """
import sys
import pandas as pd
from relarena.evaluation.leaderboard import compute_leaderboard
print(compute_leaderboard(pd.read_csv(sys.argv[1]))["elo"].to_json())
"""


def timed(command: list, repeats: int = 3) -> tuple[float, str]:
    """The least wall time, and the output."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        out = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        seconds.append(time.perf_counter() - start)
    return min(seconds), out


def write_records(folder: Path) -> Path:
    draw = random.Random(0)
    trials = [
        Trial(index=at, config={"depth": at, "rate": draw.random()}, val_metrics={"roc_auc": draw.random()})
        for at in range(10)
    ]
    for at, method in enumerate(["constant-global", *(f"method-{at}" for at in range(19))]):
        save(folder, runs(method, [0.5 + at / 100 + draw.random() / 5 for _ in range(250)], trials=trials))
    return folder


def compare(case: str, options: list, csv: Path, peer: str | None) -> list:
    seconds, out = timed([*RELBOX, "leaderboard", "--json", *options])
    if peer is None:
        return [case, seconds]
    ours = {row["method"]: row["elo"] for row in map(json.loads, out.splitlines()) if row["board"] == "all"}
    peer_seconds, out = timed([peer, "-c", PEER, csv])
    theirs = json.loads(out)
    return [case, seconds, peer_seconds, max(abs(elo - theirs[method]) for method, elo in ours.items())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    args = parser.parse_args()
    release = args.shared / "data/published/release-results.csv"
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        imported = ["--results", work / "none", "--import", release]
        many = ["--results", write_records(work / "results")]
        (work / "many.csv").write_text(timed([*RELBOX, "leaderboard", "--format", "relarena", *many], 1)[1])
        rows = [
            compare("board, the paper's 210 runs", imported, release, args.peer),
            compare("board, 5,000 runs of 10 trials", many, work / "many.csv", args.peer),
            ["report, the paper's 210 runs", timed([*RELBOX, "report", "--out", work / "a", *imported], 2)[0]],
            ["report, 5,000 runs of 10 trials", timed([*RELBOX, "report", "--out", work / "b", *many], 1)[0]],
        ]
    print(tabulate(rows, headers=["", "relbox (s)", "RelArena (s)", "largest Elo difference"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
