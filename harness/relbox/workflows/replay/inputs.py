"""Finding exactly the data and the method that a record names. Anything else is refused, never substituted."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path

from relbox.core.console import say
from relbox.core.errors import InfrastructureError, RelboxError
from relbox.core.image import Image
from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.method import ReadyMethod, ready_program
from relbox.records.record import Record
from relbox.runtimes.base import Program, Runtime
from relbox.sources.loading import censored_task
from relbox.sources.suites import find_task
from relbox.tasks.splits import Splits


def recorded_data(record: Record, results: Path, task: str | None, settings: Settings) -> Splits:
    """`task` says where a YAML task is now."""
    if task is None and record.task_file:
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
    data = censored_task(found, dataclasses.replace(settings, relbench3=source))
    if changed := _differences(record.fingerprints, data.splits.fingerprints):
        raise RelboxError(
            f"The data of {record.task} are not those of run {record.run_id} (data state {record.data_state}, here "
            f"{data.data_state}). These differ: {changed}."
        )
    return data.splits


def recorded_method(record: Record, runtime: Runtime, options: Options, source: str | None) -> ReadyMethod:
    """`source` is a folder or a built-in name with the recorded code, to build in place of the recorded image."""
    if record.image and not source:
        program = recorded_image(record.image, f"run {record.run_id}", runtime, options)
    else:
        try:
            program = runtime.resolve(source or record.method, options.flavour)
        except RelboxError as error:
            raise RelboxError(f"{error} Run {record.run_id} needs {record.method}; give it with `--method`.") from None
        same_image = record.image and program.identity in (record.image.id, record.image.sif_digest)
        if program.code_digest != record.code_digest and not same_image:
            raise RelboxError(
                f"The code of {program.title} ({program.code_digest[:12]}) is not that of run {record.run_id} "
                f"({record.code_digest[:12]}). Give a folder with the recorded code as `--method`."
            )
        if record.image and not same_image:
            say(f"Using {program.title}, built here from the recorded code and lock, in place of the recorded image.")
    method = ready_program(program, runtime, options)
    check_weights(record.weights, method, f"run {record.run_id}")
    return method


def recorded_image(image: Image, owner: str, runtime: Runtime, options: Options) -> Program:
    """By its id if this engine has it, else by its digest."""
    reasons = []
    # A record may be a stranger's: anything but an id or a digest could name a folder, or a tag that has moved.
    for reference in [
        each for each in (image.id, image.digest) if each and re.search(r"(^|@)sha256:[0-9a-f]{64}$", each)
    ]:
        try:
            return runtime.resolve(reference, options.flavour)
        except InfrastructureError:
            raise
        except RelboxError as error:
            reasons.append(str(error))
    name = image.digest or image.id or image.sif_digest
    raise RelboxError(f"The image {name} of {owner} is missing. {' '.join(reasons[-1:])}".strip())


def check_weights(recorded: Mapping[str, str], method: ReadyMethod, owner: str) -> None:
    if changed := _differences(recorded, method.weight_digests):
        raise RelboxError(f"The weights are not those of {owner}. These differ: {changed}. Give them with `--weights`.")


def _differences(recorded: Mapping[str, str], found: Mapping[str, str]) -> str:
    return ", ".join(name for name in sorted({*recorded, *found}) if recorded.get(name) != found.get(name))
