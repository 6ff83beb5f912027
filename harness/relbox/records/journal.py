"""The finished trials of a run that is not finished yet, so that a broken run resumes after its last one."""

import hashlib
import os
from pathlib import Path

import msgspec
import numpy as np

from relbox.core import files
from relbox.records.record import Trial


class _Entry(msgspec.Struct):
    trial: Trial
    log: str
    predictions: bytes


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, trial: Trial, log: str, predictions: np.ndarray) -> None:
        content = msgspec.json.encode(_Entry(trial, log, predictions.tobytes()))
        with files.atomic(self._path(trial.index)) as partial, partial.open("wb") as file:
            file.write(hashlib.sha256(content).digest() + content)
            file.flush()
            os.fsync(file.fileno())

    def get(self, index: int) -> tuple[Trial, str, np.ndarray] | None:
        """The trial, its log and its validation predictions. A damaged entry counts as absent."""
        try:
            stored = self._path(index).read_bytes()
        except FileNotFoundError:
            return None
        if hashlib.sha256(stored[32:]).digest() != stored[:32]:
            return None
        entry = msgspec.json.decode(stored[32:], type=_Entry)
        return entry.trial, entry.log, np.frombuffer(entry.predictions)

    def drop(self, index: int) -> None:
        self._path(index).unlink(missing_ok=True)

    def _path(self, index: int) -> Path:
        return self.folder / f"trial-{index}"
