"""One run's folder. Every write and read of such a folder goes through this module, and every read checks it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.records.record import FORMAT_VERSION, Record

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

RECORD_FILE = "run.json"
CHECKSUM_FILE = "checksum.json"
_LOG_FILE = "log.json"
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

    def predictions(self, part: Part) -> dict[str, "np.ndarray"]:
        """`prediction`, of the selected configuration, and `default_prediction` where the default gave one."""
        # Imported on use, because a leaderboard needs neither NumPy nor Arrow.
        from relbox.records.predictions import predictions_fingerprint, read_predictions

        path = self.folder / f"{part}.parquet"
        try:
            columns = read_predictions(path)
        except (OSError, KeyError, ValueError) as error:
            raise _damaged(path, error) from None
        fingerprints = [fit.predictions_fingerprint for fit in self.record.final_fits]
        if part == "test" and fingerprints[:1] != [predictions_fingerprint(columns["prediction"])]:
            raise _damaged(path, "these are not the predictions that the record fingerprints")
        return columns

    def log(self) -> dict[str, str]:
        """What the method printed, by step."""
        return _read_json(self.folder / _LOG_FILE, dict[str, str])


def read_run(folder: Path) -> StoredRun:
    """Raises RelboxError for a record that is damaged, edited or of a later format."""
    path = folder / RECORD_FILE
    stored = _read_json(path, dict[str, Any])
    if isinstance(version := stored.get("format_version"), int) and version != FORMAT_VERSION:
        raise RelboxError(f"{path} has format {version}, and this relbox reads {FORMAT_VERSION}; upgrade relbox.")
    if _read_json(folder / CHECKSUM_FILE, dict[str, str]) != _checksum(stored):
        raise _damaged(path, "it does not match its checksum, so it was changed after the run")
    try:
        record = msgspec.convert(stored, Record)
    except msgspec.ValidationError as error:
        raise _damaged(path, error) from None
    if not re.fullmatch(r"[0-9a-f]{16}", record.run_id) or (record.status == "ok" and record.test_score is None):
        raise _damaged(path, "no valid run id or score")
    return StoredRun(folder, record)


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
        files.write_json(partial / RECORD_FILE, record)
        write_checksum(partial)


def write_checksum(folder: Path) -> None:
    files.write_json(folder / CHECKSUM_FILE, _checksum(_read_json(folder / RECORD_FILE, Any)))


def _checksum(record: object) -> dict[str, str]:
    """A record with one digit changed is still valid JSON. The hash is of its value, so line endings may change."""
    return {RECORD_FILE: files.value_digest(record)}


def _read_json(path: Path, kind: Any) -> Any:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except OSError as error:
        raise _damaged(path, error.strerror) from None
    except (ValueError, msgspec.DecodeError) as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, reason: object) -> RelboxError:
    return RelboxError(f"{path} is damaged ({reason}); repeat its `relbox bench` command.")
