"""A results folder: finding its finished runs, and the journals of its unfinished ones."""

import os
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.records.folder import CHECKSUM_FILE, RECORD_FILE, RUN_ID, StoredRun, read_run
from relbox.records.record import Record

UNFINISHED = ".unfinished"


def read_runs(results: Path) -> tuple[list[StoredRun], list[str]]:
    """The runs that pass their checks, and one message for each run or folder that does not."""
    runs = []
    folders, problems = _run_folders(results)
    for folder in folders:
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
    folders, problems = _run_folders(results)
    matches = {folder.name: folder for folder in reversed(folders) if folder.name.startswith(run_id)}
    if len(matches) != 1:
        found = f"{len(matches)} runs start" if matches else "No run starts"
        advice = f"{found} with `{run_id}` in {results}; give the whole run id, and --results if need be."
        raise RelboxError(" ".join([advice, *problems[:1]]))
    return read_run(next(iter(matches.values())))


def _run_folders(results: Path) -> tuple[list[Path], list[str]]:
    """The folders of finished runs at any depth, and a message for each folder that cannot be listed.

    Hidden folders hold unfinished runs. A folder that has lost its record still counts, so that it is reported.
    """
    found, problems, seen = [], [], set()

    def note(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            problems.append(f"{error.filename} cannot be read: {error.strerror}.")

    for folder, subfolders, names in os.walk(results, onerror=note, followlinks=True):
        status = Path(folder).stat()
        if (status.st_dev, status.st_ino) in seen:  # A link leads here again.
            subfolders.clear()
            continue
        seen.add((status.st_dev, status.st_ino))
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        if RECORD_FILE in names or CHECKSUM_FILE in names or (RUN_ID.fullmatch(Path(folder).name) and not subfolders):
            found.append(Path(folder))
        found += [Path(folder, name) for name in names if RUN_ID.fullmatch(name)]  # A link that leads nowhere.
    return sorted(found), problems
