"""How much a method's test score owes to the rows that are dated exactly at an anchor.

Each task runs twice on the same rows: as it is, and with every anchor and cut-off a microsecond earlier. Left out are
per-event tasks, whose own row is dated at the anchor, and tasks without any row at a test anchor.
"""

import argparse
import datetime
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol import scoring
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.protocol.procedure import run_protocol
from relbox.protocol.runner import open_runner
from relbox.records.journal import Journal
from relbox.runtimes.base import Runtime
from relbox.runtimes.registry import open_runtime
from relbox.sources.loading import load_task
from relbox.sources.suites import choose_tasks
from relbox.tasks import labels
from relbox.tasks.censor import read_times
from relbox.tasks.splits import make_splits
from relbox.tasks.task_data import TaskData
from relbox_sdk.arrays import to_numpy

MOMENT = datetime.timedelta(microseconds=1)


def moved(data: TaskData, by: datetime.timedelta) -> TaskData:
    """Without the entities and items that would then not exist yet."""
    task, parts = data.task, {}
    times = {name: read_times(data.tables[name]) for name in filter(None, [task.entity_table, task.item_table])}
    for part in ("train", "val", "test"):
        rows = labels.typed(getattr(data, part), task)
        rows = rows.set_column(0, task.time_col, pc.add(rows[task.time_col], pa.scalar(by)))
        parts[part] = labels.existing_at_anchor(rows, task, times)
    return replace(data, val_cutoff=data.val_cutoff + by, test_cutoff=data.test_cutoff + by, **parts)


def has_rows_at_anchors(data: TaskData) -> bool:
    anchors = np.unique(to_numpy(labels.typed(data.test, data.task)[data.task.time_col]))
    return any(np.isin(read_times(table), anchors).any() for table in data.tables.values())


def error_on_test(method: ReadyMethod, runtime: Runtime, options: Options, data: TaskData) -> float:
    splits = make_splits(data, runtime.settings)
    with tempfile.TemporaryDirectory() as folder, open_runner(method, runtime, options, title=data.name) as runner:
        result = run_protocol(runner, splits, Journal(Path(folder)))
    if result.error:
        raise result.error
    metric = data.task.kind.metrics[data.task.metric]
    return metric.error(scoring.score(data.task, splits.test, result.test_predictions)[data.task.metric])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", nargs="?", default="relboost", help="one that sees rows dated at an anchor")
    parser.add_argument("--suite", default="open")
    parser.add_argument("--cpus", type=int)
    args = parser.parse_args()
    settings, options, changes = Settings.from_environment(), Options(cpus=args.cpus), []
    with open_runtime("sandbox", settings) as runtime:
        method = ready_method(args.method, runtime, options)
        for found in choose_tasks(args.suite, []):
            data = load_task(found, settings)
            if data.task.per_event or not method.supports(data.task) or not has_rows_at_anchors(data):
                continue
            early = moved(data, -MOMENT)
            seen, hidden = (error_on_test(method, runtime, options, each) for each in (moved(early, MOMENT), early))
            changes.append(hidden / seen - 1)
            print(f"{data.name:42}error {seen:#.4g} with them, {hidden:#.4g} without: {changes[-1]:+.1%}", flush=True)
    print(f"{len(changes)} tasks: mean {np.mean(changes):+.1%}, median {np.median(changes):+.1%}")


if __name__ == "__main__":
    main()
