"""The prepared folder: arrays that are written once and then memory-mapped, so that a trial reads what it samples."""

import hashlib
from pathlib import Path

import numpy as np


class ArrayFiles:
    """The arrays of one table, key or column."""

    def __init__(self, folder: Path, *names: str) -> None:
        # The names are the user's text, which may not be valid in a file name, so they are hashed.
        self.stem = folder / hashlib.sha256(repr(names).encode()).hexdigest()[:24]

    def path(self, part: str) -> Path:
        return self.stem.with_suffix(f".{part}")

    def write(self, **arrays: np.ndarray) -> None:
        for part, array in arrays.items():
            with self.path(part).open("wb") as file:
                np.save(file, array)

    def read(self, part: str) -> np.ndarray:
        return np.asarray(np.load(self.path(part), mmap_mode="r"))
