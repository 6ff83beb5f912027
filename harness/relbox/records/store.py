"""Reading the records of a results folder."""

import re
from pathlib import Path

import msgspec

from relbox.core.errors import RelboxError
from relbox.records.record import FORMAT_VERSION, RECORD_FILE, Record

RUN_ID_PATTERN = re.compile(r"[0-9a-f]{16}")


class _Version(msgspec.Struct):
    format_version: int


def read_record(folder: Path) -> Record:
    path = folder / RECORD_FILE
    try:
        content = path.read_bytes()
        version = msgspec.json.decode(content, type=_Version).format_version
        if version != FORMAT_VERSION:
            raise RelboxError(f"{path} has format {version}, and this relbox reads {FORMAT_VERSION}; upgrade relbox.")
        record = msgspec.json.decode(content, type=Record)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise RelboxError(f"{path} is damaged ({error}); repeat its `relbox bench` command.") from None
    if not RUN_ID_PATTERN.fullmatch(record.run_id) or (record.status == "ok" and record.test_score is None):
        raise RelboxError(f"{path} is damaged (no valid run id or score); repeat its `relbox bench` command.")
    return record


def run_folders(results: Path) -> list[Path]:
    """The folders of finished runs, at any depth. Hidden folders hold unfinished ones."""
    found = (path.parent for path in results.rglob(RECORD_FILE))
    return sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(results).parts))


def read_records(results: Path) -> tuple[list[Record], list[str]]:
    """The readable records, and one message for each that is not."""
    records, problems = [], []
    for folder in run_folders(results):
        try:
            records.append(read_record(folder))
        except RelboxError as error:
            problems.append(str(error))
    return records, problems


def find_run(results: Path, run_id: str) -> Path:
    """The folder of the run whose id is, or starts with, `run_id`."""
    matches = {folder.name: folder for folder in reversed(run_folders(results)) if folder.name.startswith(run_id)}
    if len(matches) != 1:
        found = f"{len(matches)} runs start" if matches else "No run starts"
        raise RelboxError(f"{found} with `{run_id}` in {results}; give the whole run id, and --results if need be.")
    return next(iter(matches.values()))
