"""How well forecasts hold on the validation periods of the `open` suite: intervals, totals and probabilities.

    python benchmarks/forecast_quality.py [--method dfs-lightgbm] [--kind regression] [TASK.yaml ...]

Each task is fitted at its first validation anchor and saved. That predictor then forecasts the first and the last
validation period, or all validation events. No test label is used.
"""

import argparse
import contextlib
import datetime
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import yaml

import relbox
from relbox.core.settings import Settings
from relbox.sources.open import FOLDER
from relbox.sources.user import load_task
from relbox.tasks.splits import make_splits
from relbox.tasks.task_data import TaskData

IN_PLACE = {"runtime": "local", "cpus": 1}


def validation_periods(data: TaskData, settings: Settings) -> dict[datetime.datetime, pd.DataFrame]:
    """From the time to forecast from to the `id` and `label` of each row."""
    task, rows = data.task, make_splits(data, settings).val
    table = data.tables[task.entity_table]
    keys = pq.read_table(table.path, columns=list(table.own_key.values())).take(rows[task.entity_col]).to_pandas()
    frame = pd.DataFrame({"id": keys.astype(str).agg(",".join, axis=1), "label": rows[task.target_col]})
    times = rows[task.time_col].to_pandas() + data.anchor_shift
    return {times.max(): frame} if task.per_event else {at: frame[times == at] for at in (times.min(), times.max())}


def measure(path: Path, method: str, settings: Settings) -> list[dict[str, float]]:
    data, figures = load_task(path, settings), []
    periods, target = validation_periods(data, settings), data.task.target_col
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        saved, start = Path(folder, "predictor"), data.val_cutoff + data.anchor_shift
        relbox.predict(path, method, at=start, ids=[], save=saved, trials=0, **IN_PLACE)
        for at, rows in periods.items():
            asked = {"predictor": saved, "at": at, "ids": list(rows.id), **IN_PLACE}
            frame, labels = relbox.predict(path, **asked), rows.label.to_numpy()
            found = {"total off by": abs(frame[f"{target}_pred"].sum() / labels.sum() - 1)}
            if data.task.is_binary:
                for name, each in ("calibrated", frame), ("raw", relbox.predict(path, raw=True, **asked)):
                    found[f"Brier, {name}"] = np.mean((each[f"{target}_pred"] - labels) ** 2)
            else:
                found["coverage"] = np.mean((frame[f"{target}_low"] <= labels) & (labels <= frame[f"{target}_high"]))
            figures.append(found)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", type=Path, default=sorted(FOLDER.glob("*/*.yaml")))
    parser.add_argument("--method", default="dfs-lightgbm")
    parser.add_argument("--kind", default="regression", choices=["regression", "binary_classification"])
    args, settings, by_task = parser.parse_args(), Settings.from_environment(), {}
    for path in args.tasks:
        if yaml.safe_load(path.read_text()).get("task_type") == args.kind:
            name = f"{path.parent.name}/{path.stem}"
            by_task[name] = pd.DataFrame(measure(path, args.method, settings)).mean()
            print(f"{name:42}", *(f"{key} {value:.4f}" for key, value in by_task[name].items()), sep="  ", flush=True)
    print(pd.DataFrame(by_task).T.agg(["mean", "median"]).round(4))


if __name__ == "__main__":
    main()
