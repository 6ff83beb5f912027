"""Reproducing one run, or every run of a folder: the stored predictions are scored again, then the fits repeated."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relbox.core.declaration import Option, duration
from relbox.core.errors import MethodError, RelboxError
from relbox.core.machine import available_cpus, available_memory_bytes
from relbox.core.options import Machine, Options
from relbox.core.settings import Settings
from relbox.records.folder import RECORD_FILE, StoredRun, read_run
from relbox.records.record import Limits, Record
from relbox.records.store import find_run, read_runs
from relbox.runtimes.registry import open_runtime, open_runtime_for
from relbox.workflows.replay.bundle import IMAGE_FILE, open_export
from relbox.workflows.replay.comparison import Comparison
from relbox.workflows.replay.inputs import RecordedData, changed_data, recorded_method
from relbox.workflows.replay.rerun import rerun
from relbox.workflows.replay.rescore import rescore


@dataclass(frozen=True, kw_only=True)
class Replay:
    mode: str | None = Option(
        "repeat everything (the default for a run), the final fits, or only the scoring (the default for a folder)",
        choices=("full", "refit", "scores"),
    ).default(None)
    tolerance: float = Option("for a score; relative for MAE and RMSE; default: 0.001", "X", float).default(0.001)
    task: str | None = Option("where the task's YAML file is now", "FILE").default(None)
    method: str | None = Option("a folder or built-in name, in place of the recorded image", "METHOD").default(None)
    time_limit: float | None = Option("default: the recorded one", "DURATION", duration).default(None)


def reproduce(
    target: str, results: Path, replay: Replay, machine: Machine, settings: Settings
) -> Iterator[Comparison | str]:
    """`target` is a run's id or its start, a file of `relbox export`, a run's folder or a folder of runs.

    For one run, a refusal raises RelboxError. In a folder of runs it is yielded as text, and the others go on.
    """
    path, reproducer = Path(target), _Reproducer(replay, machine, settings)
    if path.is_file():
        with open_export(path, settings) as stored:
            yield reproducer.run(stored, results, stored.folder / IMAGE_FILE)
    elif path.is_dir() and not (path / RECORD_FILE).exists():
        yield from _Reproducer(dataclasses.replace(replay, mode=replay.mode or "scores"), machine, settings).all(path)
    else:
        stored = read_run(path.resolve()) if path.is_dir() else find_run(results, target)
        yield reproducer.run(stored, stored.folder.parent)


class _Reproducer:
    def __init__(self, replay: Replay, machine: Machine, settings: Settings) -> None:
        if not replay.tolerance >= 0:
            raise RelboxError(f"The tolerance must be 0 or more, not {replay.tolerance}.")
        self._replay = replay
        self._machine = machine
        self._settings = settings
        self._data = RecordedData(settings)

    def all(self, folder: Path) -> Iterator[Comparison | str]:
        """Runs that failed claim no score, and are passed over."""
        runs, problems = read_runs(folder)
        yield from problems
        scored = sorted((run for run in runs if run.record.status == "ok"), key=lambda run: run.record.task)
        if not scored and not problems:
            raise RelboxError(f"There is no run with a score in {folder}.")
        for stored in scored:
            try:
                yield self.run(stored, stored.folder.parent)
            except RelboxError as error:
                yield f"{stored.record.name} on {stored.record.task}, run {stored.record.run_id}: {error}"

    def run(self, stored: StoredRun, results: Path, image_file: Path | None = None) -> Comparison:
        record, replay = stored.record, self._replay
        if record.status != "ok":
            raise RelboxError(f"Run {record.run_id} failed, so it has no result to reproduce: {record.error}")
        # Format 1 comes from a release that withheld less of a user's database. Its scores rest on the labels alone.
        labels_only = replay.mode == "scores" and (record.format_version, record.data_state) == (1, "user")
        data = self._data.of(record, results, replay.task, labels_only=labels_only)
        is_only_rerun = stored.is_bare and replay.mode != "scores"
        comparison = Comparison(record, data.splits.outer.task) if is_only_rerun else rescore(stored, data)
        if changed := changed_data(record, data):
            comparison.remarks.append(
                f"data: the labels are the same, but a method now gets other {', '.join(changed)}"
            )
        if replay.mode == "scores" or comparison.differences:
            return comparison
        options = self._options(record)
        # The record may be a stranger's, so its own `runtime` has no say.
        with (
            open_runtime(options.runtime, self._settings)
            if replay.method
            else open_runtime_for(record.image, options.runtime, self._settings)
        ) as runtime:
            if image_file and not replay.method:
                runtime.load(image_file)
            method, remark = recorded_method(record, runtime, options, replay.method)
            try:
                full = replay.mode != "refit"
                comparison = rerun(
                    stored, data.splits, method, runtime, options, tolerance=replay.tolerance, with_trials=full
                )
            except MethodError as error:
                raise RelboxError(f"{record.method} {error}") from None
        comparison.remarks += [remark] if remark else []
        return comparison

    def _options(self, record: Record) -> Options:
        """The recorded caps and limits, unless the user gives others or this machine is smaller."""
        machine, limits = self._machine, record.limits or Limits(time_seconds=Options().time_limit)
        caps: dict[str, Any] = {
            "cpus": machine.cpus or min(record.hardware.cpus, available_cpus()),
            "memory_bytes": machine.memory_bytes or min(record.hardware.memory_bytes, available_memory_bytes()),
        }
        return Options(
            **vars(machine) | caps,
            profile=record.profile,
            config=record.config,
            time_limit=self._replay.time_limit or limits.time_seconds,
            trial_time_limit=None if self._replay.time_limit else limits.trial_seconds,
        )
