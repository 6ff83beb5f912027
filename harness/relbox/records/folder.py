"""One run's folder. Every write and read of such a folder goes through this module, and every read checks it."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.records.record import FORMAT_VERSION, Record

if TYPE_CHECKING:
    import pyarrow as pa

    from relbox.records.predictions import Predictions

RECORD_FILE = "run.json"
CHECKSUM_FILE = "checksum.json"
_LOG_FILE = "log.json"
RUN_ID = re.compile(r"[0-9a-f]{16}")
Part = Literal["val", "test"]


@dataclass(frozen=True)
class StoredRun:
    """A folder whose record has been checked. Its other files are read, and checked, on use."""

    folder: Path
    record: Record

    @property
    def files(self) -> list[Path]:
        names = (RECORD_FILE, CHECKSUM_FILE, _LOG_FILE, "val.parquet", "test.parquet")
        return [self.folder / name for name in names if (self.folder / name).exists()]

    @property
    def is_bare(self) -> bool:
        """Whether only the record and its checksum were kept, which is all that a board needs."""
        return {path.name for path in self.files} == {RECORD_FILE, CHECKSUM_FILE}

    def predictions(self, part: Part) -> "Predictions":
        # Imported on use, because a leaderboard needs neither NumPy nor Arrow.
        from relbox.records.predictions import predictions_fingerprint, read_predictions

        if self.is_bare:
            raise RelboxError(f"{self.folder} was kept without its predictions; repeat its `relbox bench` command.")
        path = self.folder / f"{part}.parquet"
        try:
            found = read_predictions(path)
        except (OSError, KeyError, ValueError) as error:
            raise _damaged(path, error) from None
        if part == "test":
            recorded = {fit.trial: fit.predictions_fingerprint for fit in self.record.final_fits}
            stored = {0: found.default, self.record.selected_trial: found.selected}
            if recorded != {trial: predictions_fingerprint(each) for trial, each in stored.items() if each is not None}:
                raise _damaged(path, "these are not the predictions that the record fingerprints")
        return found

    def log(self) -> dict[str, str]:
        """What the method printed, by call."""
        return _read_json(self.folder / _LOG_FILE, dict[str, str])

    def amend(self, **fields: Any) -> Record:
        """Store the record with these fields changed. The caller holds the run's lock."""
        record = msgspec.structs.replace(self.record, **fields)
        if record != self.record:
            with files.atomic(self.folder) as partial:
                shutil.copytree(self.folder, partial)
                _write_record(partial, record)
        return record


def read_run(folder: Path) -> StoredRun:
    """Raises RelboxError for a record that is damaged, edited or of a later format."""
    path = folder / RECORD_FILE
    stored = _read_json(path, dict[str, Any])
    if isinstance(version := stored.get("format_version"), int) and version > FORMAT_VERSION:
        raise RelboxError(f"{path} has format {version}, and this relbox reads {FORMAT_VERSION}; upgrade relbox.")
    if _read_json(folder / CHECKSUM_FILE, dict[str, str]) != _checksum(stored):
        raise _damaged(path, "it does not match its checksum, so it was changed after the run")
    try:
        record = msgspec.convert(stored, Record)
    except msgspec.ValidationError as error:
        raise _damaged(path, error) from None
    final_scores = [fit.test_metrics.get(record.metric) for fit in record.final_fits]
    if not RUN_ID.fullmatch(record.run_id):
        raise _damaged(path, "its run id is not valid")
    if record.status == "ok" and (record.test_score is None or final_scores[:1] != [record.test_score]):
        raise _damaged(path, "its test score is not that of its final fit")
    run = StoredRun(folder, record)
    if record.format_version == 1 and record.status == "ok":
        # All test anchors were handed over at once, which reveals nothing if they have one time.
        times = run.predictions("test").times
        record.sealed = bool((times == times[:1]).all())
    return run


def write_run(folder: Path, record: Record, predictions: Mapping[Part, "pa.Table"], log: Mapping[str, str]) -> None:
    """The folder appears whole or not at all. `predictions` holds tables made by `prediction_table`."""
    for leftover in folder.parent.glob(f".{folder.name}.*{files.PARTIAL_SUFFIX}"):
        files.remove(leftover)
    with files.atomic(folder) as partial:
        partial.mkdir()
        for part, table in predictions.items():
            from relbox.records.predictions import write_predictions

            write_predictions(partial / f"{part}.parquet", table)
        files.write_json(partial / _LOG_FILE, log)
        _write_record(partial, record)


def _write_record(folder: Path, record: Record) -> None:
    files.write_json(folder / RECORD_FILE, record)
    write_checksum(folder)


def write_checksum(folder: Path) -> None:
    files.write_json(folder / CHECKSUM_FILE, _checksum(_read_json(folder / RECORD_FILE, Any)))


def _checksum(record: object) -> dict[str, str]:
    """A record with one digit changed is still valid JSON. The hash is of its value, so line endings may change."""
    return {RECORD_FILE: files.value_digest(record)}


def _read_json(path: Path, kind: Any) -> Any:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except PermissionError as error:
        raise RelboxError(f"{path} cannot be read: {error.strerror}.") from None
    except OSError as error:
        raise _damaged(path, error.strerror) from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, reason: object) -> RelboxError:
    return RelboxError(f"{path} is damaged ({reason}); repeat its `relbox bench` command.")
