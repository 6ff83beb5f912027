"""Label rows as arrays, sorted by anchor, then entity."""

import datetime
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


@dataclass(frozen=True)
class LabelRows:
    time: np.ndarray
    entity: np.ndarray
    """Positions."""
    target: np.ndarray

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, chosen: slice | np.ndarray) -> "LabelRows":
        return LabelRows(self.time[chosen], self.entity[chosen], self.target[chosen])

    def index(self, anchor: datetime.datetime) -> int:
        """Where the anchor's rows start."""
        return int(self.time.searchsorted(np.datetime64(anchor, "ns")))

    def at(self, anchor: datetime.datetime) -> "LabelRows":
        return self[self.index(anchor) : int(self.time.searchsorted(np.datetime64(anchor, "ns"), "right"))]

    def existing(self, entities: int) -> "LabelRows":
        """The rows whose entity's position is below `entities`."""
        return self if not len(self) or self.entity.max() < entities else self[self.entity < entities]

    def write(self, path: Path, *, labelled: bool = True) -> None:
        columns = {"time": self.time, "entity": self.entity} | ({"target": self.target} if labelled else {})
        pq.write_table(pa.table(columns), path)
