"""Compares a feature matrix of relbox with RelArena's, cell by cell."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

# RelArena holds times as float32 nanoseconds, which today are 137 seconds apart.
_TIME_TOLERANCE_NANOSECONDS = 150e9


def differences(ours_path: Path, peers_path: Path) -> list[str]:
    """The columns that only one matrix has, and those in which a cell differs by more than float32 explains."""
    ours, peers = (pd.read_parquet(path) for path in (ours_path, peers_path))
    times = {_plain(name) for name in peers if "epochtime" in name}
    ours, peers = ours.rename(columns=_plain), peers.rename(columns=_plain)
    found = [f"{name}: in one matrix only" for name in ours.columns.symmetric_difference(peers.columns)]
    for name in ours.columns.intersection(peers.columns):
        if pd.api.types.is_numeric_dtype(ours[name]):
            tolerance = _TIME_TOLERANCE_NANOSECONDS if name in times else 1e-5
            same = np.isclose(ours[name], peers[name].astype(float), rtol=1e-5, atol=tolerance, equal_nan=True)
        else:
            same = ours[name].astype("string").fillna("") == peers[name].astype("string").fillna("")
        if not same.all():
            found.append(f"{name}: {np.sum(~same)} of {len(same)} cells differ")
    return found


def _plain(name: str) -> str:
    name = re.sub(r"^d\d_+|\[\w+]|(?<!COUNT)\(\w+\)(?=[.)])|_epochtime_diff$", "", name)
    name = re.sub(r"_?RDBL_target_history|\(labels\)", "_labels", name).replace("dayofweek", "weekday")
    return re.sub(r"[\W_]+", "_", name).strip("_")
