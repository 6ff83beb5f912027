"""Computes one feature matrix for `features.py`, with relbox's engine or RelArena's, in that one's own environment."""

import datetime
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


def relbox(case: dict[str, Any], depth: int) -> Callable[[], Any]:
    import pandas  # noqa: F401  Arrow imports it on first use.

    from relbox_dfs import FeatureModel
    from relbox_sdk import Context, Database, Split, Table, Task, TaskType

    class Features(FeatureModel):
        fit = predict = None

    def run() -> pa.Table:
        tables = {name: Table([Path(path)], **keys) for name, (path, keys) in case["tables"].items()}
        task = Task(task_type=TaskType.REGRESSION, timedelta=datetime.timedelta(0), **case["task"])
        train = Table([Path(case["labels"])], parts=("train",))
        db = Database(table_dict=tables, cutoff=datetime.datetime.max)
        with tempfile.TemporaryDirectory() as folder:
            split = Split(db=db, train=train, val=Table(train.schema.empty_table()), prepared=Path(folder))
            threads = len(os.sched_getaffinity(0))
            model = Features(context=Context(settings={"prepared_depth": depth}, threads=threads, split=split))
            model.prepare(task, split, Path(folder))
            return model.features(train, depth)

    return run


def relarena(case: dict[str, Any], depth: int) -> Callable[[], Any]:
    import fastdfs  # noqa: F401  Imported here, so that neither side's imports are timed.
    from relarena_core.featurization.dfs import build_dfs_features
    from relbench.base import Database, Table

    def read(path: str, **keys: Any) -> Table:
        frame = pq.read_table(path).to_pandas()
        return Table(frame.astype(dict.fromkeys(keys["fkey_col_to_pkey_table"], "Int64")), **keys)

    def run() -> Any:
        task = SimpleNamespace(**case["task"])
        db = Database({name: read(path, **keys) for name, (path, keys) in case["tables"].items()})
        train = read(case["labels"], fkey_col_to_pkey_table={task.entity_col: task.entity_table})
        options = {"history_table": train, "keep_anchor_columns": True}
        return build_dfs_features(task, db, train, depth=depth, max_depth=depth, **options)[0]

    return run


if __name__ == "__main__":
    side, case_path, depth, *out = sys.argv[1:]
    run = {"relbox": relbox, "relarena": relarena}[side](json.loads(Path(case_path).read_text()), int(depth))
    wall, cpu = time.perf_counter(), time.process_time()
    matrix = run()
    cost = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    # `getrusage` would count the peak of the process that started this one.
    cost["gigabytes"] = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    if out:
        pq.write_table(pa.table(matrix), out[0])
    print(json.dumps({"columns": matrix.shape[1], **cost}))
