"""Runs on held-out labels. They select a configuration, and give predictions for labels that no fit saw."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from relbox.core.errors import MethodError, RelboxError
from relbox.core.options import Options
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.protocol.procedure import check_scorable
from relbox.records.folder import read_run
from relbox.records.record import Record
from relbox.runtimes.base import Runtime
from relbox.runtimes.registry import open_runtime_for
from relbox.sources.loading import CensoredTask
from relbox.sources.suites import FoundTask
from relbox.tasks.splits import make_splits
from relbox.tasks.task_data import TaskData
from relbox.workflows.authoring.packed_data import refuse_task_data
from relbox.workflows.bench.job import Job, run_job
from relbox.workflows.forecast.question import Question

CONSTANTS = ("constant-per-entity", "constant-global")


@dataclass(frozen=True)
class HeldOut:
    record: Record
    rows: pa.Table
    """The test labels, sorted by time."""
    predictions: np.ndarray


def ready_for(text: str, question: Question, data: TaskData, runtime: Runtime, options: Options) -> ReadyMethod:
    """The method that `text` names, if it takes the task and packs none of its tables."""
    refuse_task_data(text, [question.task.path, question.task.database.path], runtime.settings)
    method = ready_method(text, runtime, options)
    if not method.supports(data.task):
        raise RelboxError(
            f"{method.name} does not take {'per-event ' * data.task.per_event}{data.task.kind.title} tasks."
        )
    return method


@contextlib.contextmanager
def naming_failure(method: ReadyMethod) -> Iterator[None]:
    try:
        yield
    except MethodError as error:
        raise RelboxError(f"No forecast was made: {method.name} {error}") from None


@dataclass(frozen=True)
class _Entry:
    method: ReadyMethod
    runtime: Runtime
    options: Options


@dataclass(frozen=True)
class Contestants:
    """The `chosen` methods, and after them the constants that they must beat."""

    entries: Sequence[_Entry]
    chosen: int
    seed: int

    def run(self, data: TaskData) -> list[HeldOut]:
        """One run for each method. They are kept in the cache, so the next forecast on the same data skips them."""
        settings = self.entries[0].runtime.settings
        splits, found, results = make_splits(data, settings), FoundTask(data.name), settings.cache / "held-out"
        check_scorable(data.name, splits)
        task = CensoredTask(
            name=data.name, file=None, data_state=data.data_state, findings=(), splits=splits, classes=data.classes
        )
        runs = []
        for entry in self.entries:
            job = Job(
                methods=[entry.method.name],
                tasks=[found],
                seeds=[self.seed],
                options=entry.options,
                results=results,
                bars=sys.stderr.isatty(),
                censored={found: task},
            )
            (record,) = run_job(job, [entry.method], entry.runtime)
            if record.error:
                raise RelboxError(f"No forecast was made: {record.error}")
            runs.append(HeldOut(record, splits.test, read_run(results / record.run_id).predictions("test").selected))
        return runs


@contextlib.contextmanager
def open_contestants(
    chosen: Sequence[ReadyMethod], runtime: Runtime, options: Options, seed: int
) -> Iterator[Contestants]:
    # The constants need no image, and a cluster with nothing but Apptainer could not build one.
    uses_images = chosen[0].program.image is not None
    with open_runtime_for(None, None, runtime.settings) if uses_images else contextlib.nullcontext(runtime) as light:
        plain = Options(cpus=options.cpus, memory_bytes=options.memory_bytes)
        missing = [name for name in CONSTANTS if name not in {method.name for method in chosen}]
        constants = [_Entry(ready_method(name, light, plain), light, plain) for name in missing]
        yield Contestants([*(_Entry(method, runtime, options) for method in chosen), *constants], len(chosen), seed)
