"""How the figures of a record compare with those that were found now."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from relbox.records.record import Record
from relbox_sdk import Task


@dataclass
class Comparison:
    record: Record
    task: Task
    tolerance: float = 0.0
    """For a score: relative if it is in the labels' units, as MAE is, and otherwise absolute."""
    refitted: bool = False
    """Whether the method ran again. Otherwise only the stored predictions were scored."""
    differences: list[str] = field(default_factory=list)
    within_tolerance: bool = True
    remarks: list[str] = field(default_factory=list)
    """What a reader should know, whether or not anything differs."""

    def add_fact(self, name: str, recorded: object, found: object) -> None:
        """A figure for which no difference is tolerated."""
        if recorded != found:
            self.differences.append(f"{name}: {found}, recorded {recorded}")
            self.within_tolerance = False

    def add_score(self, name: str, metric: str, recorded: float | None, found: float | None) -> None:
        if recorded is None or found is None:
            self.add_fact(f"{name}: {metric}", recorded, found)
            return
        scale = abs(recorded) if self.task.kind.metrics[metric].in_label_units else 1
        # NumPy releases add up in different orders, which moves the last digits of equal predictions' scores.
        if not math.isclose(recorded, found, rel_tol=1e-12, abs_tol=1e-12 * scale):
            self.differences.append(
                f"{name}: {metric} {found:#.7g}, recorded {recorded:#.7g} ({found - recorded:+.2g})"
            )
            self.within_tolerance &= abs(found - recorded) <= self.tolerance * scale

    def add_scores(self, name: str, recorded: Mapping[str, float], found: Mapping[str, float]) -> None:
        for metric in dict.fromkeys([*found, *recorded]):
            self.add_score(name, metric, recorded.get(metric), found.get(metric))

    def add_predictions(self, name: str, stored: np.ndarray, found: np.ndarray) -> None:
        if changed := np.count_nonzero((stored != found).reshape(len(stored), -1).any(axis=1)):
            # A recommendation holds items, between which there is no distance.
            gap = "" if self.task.item_table else f", by up to {np.abs(stored - found).max():.3g}"
            self.differences.append(f"{name}: {changed} of {len(stored)} predictions differ{gap}")
