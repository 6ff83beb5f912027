"""A results folder: finding its finished runs, and the journals of its unfinished ones."""

from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.records.folder import RECORD_FILE, StoredRun, read_run
from relbox.records.record import Record

UNFINISHED = ".unfinished"


def run_folders(results: Path) -> list[Path]:
    """The folders of finished runs, at any depth. Hidden folders hold unfinished ones."""
    found = (path.parent for path in results.rglob(RECORD_FILE))
    return sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(results).parts))


def read_runs(results: Path) -> tuple[list[StoredRun], list[str]]:
    """The runs that pass their checks, and one message for each that does not."""
    runs, problems = [], []
    for folder in run_folders(results):
        try:
            runs.append(read_run(folder))
        except RelboxError as error:
            problems.append(str(error))
    return runs, problems


def read_records(results: Path) -> tuple[list[Record], list[str]]:
    runs, problems = read_runs(results)
    return [run.record for run in runs], problems


def find_run(results: Path, run_id: str) -> StoredRun:
    """The run whose id is, or starts with, `run_id`."""
    matches = {folder.name: folder for folder in reversed(run_folders(results)) if folder.name.startswith(run_id)}
    if len(matches) != 1:
        found = f"{len(matches)} runs start" if matches else "No run starts"
        raise RelboxError(f"{found} with `{run_id}` in {results}; give the whole run id, and --results if need be.")
    return read_run(next(iter(matches.values())))
