"""Finding the state of each run of a sweep, from the records, the journals, the locks and Slurm's queue."""

import dataclasses
import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from relbox.core import files
from relbox.packaging.manifest import find_folder
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.records.record import Record
from relbox.records.store import read_records
from relbox.runtimes.base import Runtime
from relbox.sources.loading import censored_task
from relbox.workflows.bench.job import make_run
from relbox.workflows.bench.run import Run
from relbox.workflows.sweep import queue
from relbox.workflows.sweep.groups import Cell, Group


class State(enum.StrEnum):
    DONE = "done"
    RUNNING = "running"
    QUEUED = "queued"
    NEW = "new"
    INTERRUPTED = "interrupted"
    """Started, and stopped without a record."""
    INFRASTRUCTURE_FAULT = "infrastructure-fault"
    METHOD_FAULT = "method-fault"


@dataclass(frozen=True)
class RunStatus:
    cell: Cell
    state: State
    detail: str = ""
    record: Record | None = None

    def is_due(self, *, retry_failed: bool) -> bool:
        """Whether the sweep will start it. On this machine it also waits for a run that another command is doing."""
        if self.state == State.METHOD_FAULT:
            return retry_failed
        return self.state != State.DONE and not (self.cell.group.cluster and self.state in _UNDER_WAY)


_UNDER_WAY = (State.RUNNING, State.QUEUED)


def survey(group: Group, runtime: Runtime, ready: Mapping[str, ReadyMethod] | None = None) -> list[RunStatus]:
    """A run's id depends on its image and data. Those are built or fetched only for runs that were started."""
    methods, job = dict(ready or {}), group.job
    # Before the records are read, so that a job that ends between the two is not taken for a lost one.
    jobs = queue.read() if group.cluster else {}
    records = read_records(job.results)[0]
    names = {text: folder and folder.name for text in job.methods for folder in [find_folder(text)]}

    def runs_of(cell: Cell) -> list[Run]:
        """One for each kind of device that it may have had. None if the method does not take the task."""
        nonlocal job
        if cell.method not in methods:
            methods[cell.method] = ready_method(cell.method, runtime, job.options, prepare_only=group.gpu_elsewhere)
        if cell.task not in job.censored:
            job = dataclasses.replace(job, censored={cell.task: censored_task(cell.task, runtime.settings)})
        method = methods[cell.method]
        if not method.supports(job.censored[cell.task].splits.outer.task):
            return []
        devices = {method.device}
        if group.gpu_elsewhere and group.uses_gpu(method):
            devices = {record.hardware.device for record in records} - {"cpu"} or {"unknown"}
        assert cell.seed is not None
        placed = [dataclasses.replace(method, device=device) for device in sorted(devices)]
        return [make_run(job, each, cell.task, cell.seed, runtime.settings) for each in placed]

    def was_started(cell: Cell) -> bool:
        return cell.folder.exists() or any(
            names[cell.method] in (None, record.method)
            and record.seed == cell.seed
            and (record.task_file if cell.task.file else record.task == cell.task.text)
            for record in records
        )

    statuses = []
    stored = {record.run_id: record for record in records}
    for cell in group.cells():
        if ready is None and not was_started(cell):
            statuses.append(RunStatus(cell, State.NEW))
        elif runs := runs_of(cell):
            statuses.append(_status(cell, runs, stored.get, jobs.get(cell.key)))
    return statuses


def _status(
    cell: Cell, runs: list[Run], stored: Callable[[str], Record | None], job: queue.QueuedJob | None
) -> RunStatus:
    for run in runs:
        if record := run.finished():
            failed = sum(trial.error is not None for trial in record.trials)
            return RunStatus(
                cell, State.DONE, f"{failed} of {len(record.trials)} trials failed" if failed else "", record
            )
    trials = max(len(list(run.journal.folder.glob("trial-*"))) for run in runs)
    kept = [f"{trials} trials finished"] if trials else []
    if job:
        return RunStatus(cell, State.RUNNING if job.running else State.QUEUED, "; ".join([job.remark, *kept]))
    if any(map(_is_held, runs)):
        return RunStatus(cell, State.RUNNING, "".join(kept))
    logs = [f"log: {log}" for log in sorted(cell.folder.glob("*.out"), key=lambda log: log.stat().st_mtime)[-1:]]
    if failures := [record for run in runs if (record := stored(run.id)) and record.status == "failed"]:
        last = max(failures, key=lambda record: record.created)
        state = State.METHOD_FAULT if last.fault == "method" else State.INFRASTRUCTURE_FAULT
        return RunStatus(cell, state, "; ".join([str(last.error), *logs]), last)
    return RunStatus(cell, State.INTERRUPTED if trials or cell.folder.exists() else State.NEW, "; ".join(kept + logs))


def _is_held(run: Run) -> bool:
    if not run.journal.folder.parent.exists():
        return False
    try:
        with files.locked(run.journal.folder, wait=False):
            return False
    except BlockingIOError:
        return True
