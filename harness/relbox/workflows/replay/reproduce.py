"""Reproducing a run: its stored predictions are scored again, and then its fits are repeated."""

import contextlib
import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from relbox.core.errors import MethodError, RelboxError
from relbox.core.options import Options, available_cpus
from relbox.core.settings import Settings
from relbox.records.folder import StoredRun
from relbox.records.store import find_run
from relbox.runtimes.registry import open_runtime
from relbox.workflows.replay import compare, inputs
from relbox.workflows.replay.compare import Comparison


@dataclass(frozen=True, kw_only=True)
class Request:
    run: str
    """A run's id or its start, or a file of `relbox export`."""
    results: Path
    mode: Literal["full", "refit", "scores"]
    tolerance: float
    task: str | None
    """Where the task's YAML file is now."""
    method: str | None
    """A folder or built-in name with the recorded code, in place of the image."""
    options: Options


def reproduce(request: Request, settings: Settings) -> Comparison:
    exported = Path(request.run).is_file()
    with _open_run(request, exported, settings) as stored:
        record = stored.record
        if record.status != "ok":
            raise RelboxError(f"Run {record.run_id} failed, so it has no result to reproduce: {record.error}")
        results = request.results if exported else stored.folder.parent
        splits = inputs.recorded_data(record, results, request.task, settings)
        comparison = compare.rescore(stored, splits)
        if request.mode == "scores" or comparison.differences:
            return comparison
        cpus = request.options.cpus or min(record.hardware.cpus, available_cpus())
        options = dataclasses.replace(request.options, profile=record.profile, cpus=cpus)
        with open_runtime(options.runtime or record.runtime, settings) as runtime:
            if exported and runtime.name == "docker":
                from relbox.workflows.replay.bundle import load_image

                load_image(stored.folder, runtime)
            method = inputs.recorded_method(record, runtime, options, request.method)
            try:
                return compare.replay(
                    stored,
                    splits,
                    method,
                    runtime,
                    options,
                    tolerance=request.tolerance,
                    with_trials=request.mode == "full",
                )
            except MethodError as error:
                raise RelboxError(f"{record.method} {error}") from None


def _open_run(request: Request, exported: bool, settings: Settings) -> contextlib.AbstractContextManager[StoredRun]:
    if not exported:
        return contextlib.nullcontext(find_run(request.results, request.run))
    from relbox.workflows.replay.bundle import open_export  # It imports the Docker client, which is slow.

    return open_export(Path(request.run), settings)
