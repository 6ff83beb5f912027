"""Finding exactly the data and the method that a record names."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

import relbox
from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.method import ReadyMethod, ready_program
from relbox.records.record import FORMAT_VERSION, Record
from relbox.runtimes.base import Program, Runtime
from relbox.sources.loading import CensoredTask, censored_task
from relbox.sources.suites import FoundTask, find_task


def recorded_task(record: Record, results: Path, task: str | None, settings: Settings) -> tuple[FoundTask, Settings]:
    """Where the record's task is, and the settings that load its data state. `task` says where a YAML file is now."""
    # A record that claims a built-in task is checked against that task, whatever file it names.
    if task is None and record.task_file and record.data_state == "user":
        task = os.path.normpath(results.resolve() / Path(record.task_file).expanduser())
    try:
        found = find_task(task or record.task)
    except RelboxError:
        if task is None:
            raise
        raise RelboxError(f"The task {record.task} is not at {task}; give its YAML file with `--task`.") from None
    state, _, revision = record.data_state.partition("@")
    source = (settings.relbench3 or revision) if state == "relbench-3" else ""
    if state == "relbench-3" and not source:
        raise RelboxError(f"Run {record.run_id} used a folder of RelBench 3's data; give it with `--relbench3`.")
    return found, dataclasses.replace(settings, relbench3=source)


class RecordedData:
    """Loads the tasks of stored runs. The last one is kept, since a task usually has many runs."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last: dict[tuple[FoundTask, str], CensoredTask] = {}

    def of(self, record: Record, results: Path, task: str | None = None, *, labels_only: bool = False) -> CensoredTask:
        """Data that are not the record's are refused. With `labels_only`, the database's tables may differ."""
        found, settings = recorded_task(record, results, task, self._settings)
        if (found, settings.relbench3) not in self._last:
            self._last = {(found, settings.relbench3): censored_task(found, settings)}
        (data,) = self._last.values()
        changed = [name for name in changed_data(record, data) if not labels_only or "labels" in name]
        if changed:
            raise RelboxError(
                f"The data of {record.task} are not those of run {record.run_id} (data state {record.data_state}, "
                f"here {data.data_state}). These differ: {', '.join(changed)}."
            )
        return data


def changed_data(record: Record, data: CensoredTask) -> list[str]:
    return _differences(record.fingerprints, data.splits.fingerprints)


def recorded_method(record: Record, runtime: Runtime, options: Options, source: str | None) -> tuple[ReadyMethod, str]:
    """The method, and a remark if it is not the very one that ran.

    `source` is a folder or a built-in name with the recorded code, to build in place of the recorded image.
    """
    if record.image and not source:
        program, remark = runtime.find(record.image, f"run {record.run_id}"), ""
    else:
        try:
            program = runtime.resolve(source or record.method, options.flavour)
        except RelboxError as error:
            raise RelboxError(f"{error} Run {record.run_id} needs {record.method}; give it with `--method`.") from None
        remark = _check_code(record, program)
    method = ready_program(program, runtime, options)
    if method.name != record.method:
        raise RelboxError(f"Run {record.run_id} is of {record.method}, and {program.title} is {method.name}.")
    check_weights(record.weights, method, f"run {record.run_id}")
    return method, remark


def _check_code(record: Record, program: Program) -> str:
    if record.image and program.identity in (record.image.id, record.image.sif_digest):
        return ""
    if program.code_digest == record.code_digest:
        return f"code: {program.title}, built here in place of the recorded image" if record.image else ""
    # A code digest covers the SDK, so no folder can match that of another release.
    if (record.format_version, record.harness_version) != (FORMAT_VERSION, relbox.__version__):
        return f"code: today's {program.title}, because the recorded code held the SDK of another release"
    raise RelboxError(
        f"The code of {program.title} ({program.code_digest[:12]}) is not that of run {record.run_id} "
        f"({record.code_digest[:12]}). Give a folder with the recorded code as `--method`."
    )


def check_weights(recorded: Mapping[str, str], method: ReadyMethod, owner: str) -> None:
    if changed := _differences(recorded, method.weight_digests):
        raise RelboxError(
            f"The weights are not those of {owner}. These differ: {', '.join(changed)}. Give them with `--weights`."
        )


def _differences(recorded: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    return [name for name in sorted({*recorded, *found}) if recorded.get(name) != found.get(name)]
