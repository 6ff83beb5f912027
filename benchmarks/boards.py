"""Times `relbox leaderboard` beside RelArena's, and `relbox report`, each from start to finish.

The peer's interpreter needs `relarena[leaderboard]`. It reads one CSV where relbox reads a folder for each run, and
cannot rank several seeds, so the 5,000 runs are 20 methods on 250 tasks.
"""

import argparse
import json
import random
import shlex
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate
from timing import OUT, SHARED, cli, make, python, run, timed

from relbox.records.record import Trial

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from board_records import many_runs, runs, save  # noqa: E402

PEER = """
import sys
import pandas as pd
from relarena.evaluation.leaderboard import compute_leaderboard
print(compute_leaderboard(pd.read_csv(sys.argv[1]))["elo"].to_json())
"""


def write_records(folder: Path) -> Path:
    draw = random.Random(0)
    trials = [
        Trial(index=at, config={"depth": at, "rate": draw.random()}, val_metrics={"roc_auc": draw.random()})
        for at in range(10)
    ]
    for at, method in enumerate(["constant-global", *(f"method-{at}" for at in range(19))]):
        save(folder, runs(method, [0.5 + at / 100 + draw.random() / 5 for _ in range(250)], trials=trials))
    return folder


def compare(case: str, results: Path, imports: list[str], csv: Path, peer: str | None) -> None:
    options = ["--import", *imports] if imports else []
    commands = {
        "leaderboard, CLI": cli("leaderboard", "--json", "--results", results, *options),
        "leaderboard, Python": python("leaderboard", str(results), imports=imports),
        "leaderboard, make": make("leaderboard", results=results, args=shlex.join(options)),
    }
    if peer:
        commands["leaderboard, RelArena"] = [peer, "-c", PEER, csv]
        theirs = json.loads(run(commands["leaderboard, RelArena"])[1])
        rows = map(json.loads, run(commands["leaderboard, CLI"])[1].splitlines())
        gap = max(abs(row["elo"] - theirs[row["method"]]) for row in rows if row["board"] == "all")
        case += f" (largest Elo difference: {gap:.2f})"
    print(tabulate(sorted(timed(commands, 5).items()), [case, "seconds"], floatfmt=".2f"), end="\n\n")


def time_report(results: Path, out: Path) -> None:
    commands = {
        "report, CLI": cli("report", "--out", out, "--results", results),
        "report, make": make("report", out=OUT, results=results),
    }
    seconds = sorted(timed(commands, 3).items())
    case = f"40 tasks, 12 methods, 3 seeds (page of {(out / 'index.html').stat().st_size / 1e6:.1f} MB)"
    print(tabulate(seconds, [case, "seconds"], floatfmt=".2f"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="PYTHON")
    peer = parser.parse_args().peer
    release = SHARED / "data/published/release-results.csv"
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        compare("the paper's 210 runs", work / "none", [str(release)], release, peer)
        many = write_records(work / "results")
        (work / "many.csv").write_text(run(cli("leaderboard", "--format", "relarena", "--results", many))[1])
        compare("5,000 runs of 10 trials", many, [], work / "many.csv", peer)
        time_report(save(work / "seeds", many_runs(methods=12, tasks=40, seeds=3, trials=11)), work / "report")


if __name__ == "__main__":
    main()
