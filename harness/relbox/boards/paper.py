"""The scores that the RelArena paper prints, as a reference to rank against.

`paper-scores.csv` holds Tables 4 and 5 of Prior Labs' "Advancing Open and Reproducible Relational Learning:
RelArena-alpha, TabPFN-Rel and RPI" (arXiv:2608.16319), rounded as printed.
"""

import csv
from pathlib import Path

from relbox.boards.runs import BoardRun

PROFILE = "paper"
DATA_STATE = "relbench-2.1.2"
SYSTEMS = {"rt-plurel"}
CREDIT = (
    "Published figures are Prior Labs' (arXiv:2608.16319, Tables 4 and 5) and were not run here. "
    "They are rounded as printed, which makes ties, so their Elo differs a little from the paper's."
)


def read_paper() -> list[BoardRun]:
    with Path(__file__).with_name("paper-scores.csv").open(encoding="utf-8", newline="") as file:
        return [
            BoardRun(
                source="published",
                method=row["method"],
                kind="system" if row["method"] in SYSTEMS else "model",
                version="published",
                task=row["task"],
                metric=row["metric"],
                seed=0,
                profile=PROFILE,
                data_state=DATA_STATE,
                test_score=float(row["test_score"]),
            )
            for row in csv.DictReader(file)
        ]
