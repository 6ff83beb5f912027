"""The run that a forecast rests on: it selects the configuration, and gives a score on labels that no fit saw."""

import dataclasses
import datetime
from collections.abc import Sequence
from pathlib import Path

import pyarrow.compute as pc

from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.protocol.procedure import check_scorable
from relbox.records.record import Record
from relbox.runtimes.base import Runtime
from relbox.sources.loading import CensoredTask
from relbox.sources.suites import FoundTask
from relbox.sources.user import load_task
from relbox.sources.user.labels.schedule import read_schedule
from relbox.sources.user.loading import load_database
from relbox.sources.user.spec.task import read_task
from relbox.tasks.splits import make_splits
from relbox.tasks.task_data import TaskData
from relbox.workflows.bench.job import Job, run_job
from relbox_sdk.metrics import METRICS

_CONSTANTS = ("constant-per-entity", "constant-global")


def held_out_task(path: Path, forecast: TaskData, settings: Settings) -> CensoredTask:
    """The benchmark's task. If its test window is open or later than the forecast, the last closed window instead."""
    task = read_task(path)
    database = load_database(task.database, settings)
    schedule = read_schedule(task, database.first)
    if schedule.test <= forecast.test_cutoff and schedule.window.after(schedule.test) <= database.last:
        data = load_task(path, settings)
    else:
        times = forecast.train[forecast.task.time_col]
        latest = pc.max(times)
        data = dataclasses.replace(
            forecast,
            val_cutoff=datetime.datetime.fromisoformat(latest.as_py().isoformat()),
            test_cutoff=forecast.val_cutoff,
            train=forecast.train.filter(pc.less(times, latest)),
            val=forecast.train.filter(pc.equal(times, latest)),
            test=forecast.val,
        )
    splits = make_splits(data, settings)
    check_scorable(data.name, splits)
    return CensoredTask(name=data.name, file=path.resolve(), data_state=data.data_state, findings=(), splits=splits)


def run_held_out(
    method: ReadyMethod, task: CensoredTask, runtime: Runtime, options: Options, *, seed: int, bars: bool
) -> Sequence[Record]:
    """The method's record, then the constants'. They are kept in the cache, so the next forecast skips them."""
    plain = Options(runtime=options.runtime, cpus=options.cpus, memory_bytes=options.memory_bytes)
    found, records = FoundTask(task.name, task.file), []
    for each in (method, *(ready_method(name, runtime, plain) for name in _CONSTANTS if name != method.name)):
        job = Job(
            methods=[each.name],
            tasks=[found],
            seeds=[seed],
            options=options if each is method else plain,
            results=runtime.settings.cache / "held-out",
            bars=bars,
            censored={found: task},
        )
        (record,) = run_job(job, [each], runtime)
        if record.error:
            raise RelboxError(f"No forecast was made: {record.error}")
        records.append(record)
    sign = 1 if METRICS[records[0].metric].higher_is_better else -1
    for constant in records[1:]:
        if method.name not in _CONSTANTS and sign * (records[0].test_score or 0) <= sign * (constant.test_score or 0):
            say(f"{method.name} did no better than {constant.method} on the held-out labels.")
    return records
