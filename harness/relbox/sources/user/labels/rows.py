"""Label rows as arrays, sorted by anchor, then entity."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class LabelRows:
    time: np.ndarray
    entity: np.ndarray
    """Positions."""
    target: np.ndarray
    """The label. Where that is no number, a hash of it."""
    values: pa.ChunkedArray | None = None
    """Labels that are no numbers: a class as text, or a list of items' positions."""

    @classmethod
    def joined(cls, parts: Iterable["LabelRows"]) -> "LabelRows":
        time, entity, target, values = zip(*((p.time, p.entity, p.target, p.values) for p in parts), strict=True)
        chained = None if values[0] is None else pa.chunked_array([part.combine_chunks() for part in values])
        return cls(np.concatenate(time), np.concatenate(entity), np.concatenate(target), chained)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, chosen: slice | np.ndarray) -> "LabelRows":
        """A slice, or the rows where a mask is true."""
        values = self.values
        if values is not None:
            values = values[chosen] if isinstance(chosen, slice) else values.filter(chosen)
        return LabelRows(self.time[chosen], self.entity[chosen], self.target[chosen], values)

    def index(self, anchor: datetime.datetime) -> int:
        """Where the anchor's rows start."""
        return int(self.time.searchsorted(np.datetime64(anchor, "ns")))

    def between(self, first: datetime.datetime, last: datetime.datetime) -> "LabelRows":
        return self[self.index(first) : int(self.time.searchsorted(np.datetime64(last, "ns"), "right"))]

    def at(self, anchor: datetime.datetime) -> "LabelRows":
        return self.between(anchor, anchor)

    def time_of(self, row: int) -> datetime.datetime:
        return self.time[row].astype("datetime64[us]").item()

    def existing(self, entities: int) -> "LabelRows":
        """The rows whose entity's position is below `entities`."""
        return self if not len(self) or self.entity.max() < entities else self[self.entity < entities]

    def all_alike(self) -> bool:
        return len(self) > 0 and self.target.min() == self.target.max()

    def relabelled(self, others: "LabelRows") -> np.ndarray:
        """The entities that have a label on both sides, and a different one. Each side lists an entity once."""
        entities, here, there = np.intersect1d(self.entity, others.entity, return_indices=True)
        ours, theirs = self.target[here], others.target[there]
        if ours.dtype.kind != "f" or not len(ours):
            return entities[ours != theirs]
        # A sum of floats may be added up in another order. Labels far from zero must still be told apart.
        tolerance = max(1e-9 * np.ptp(self.target), 1e-13 * np.abs(self.target).max())
        return entities[np.abs(ours - theirs) > tolerance]

    def changed(self, others: "LabelRows") -> np.ndarray:
        """The entities whose label differs, or that only one side has."""
        return np.union1d(np.setxor1d(self.entity, others.entity), self.relabelled(others))
