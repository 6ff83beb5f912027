"""One method's result on one task with one seed, in the same shape whether we ran it, imported it or read it."""

import math
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal

from relbox.boards.wording import joined, one_line
from relbox.core.errors import RelboxError
from relbox.core.files import value_digest
from relbox.core.runtimes import is_isolated
from relbox.core.settings import ASSETS
from relbox.records.folder import StoredRun
from relbox.records.record import FinalFit, Record, Trial, variant_name
from relbox_sdk.kinds import KINDS
from relbox_sdk.metrics import METRICS

Source = Literal["run", "imported", "published"]
TASK_TYPES = {metric: task_type.value for task_type, kind in KINDS.items() for metric in kind.selectable}
"""Each metric by which a task may be ranked, and the type of such a task."""
PER_ENTITY, PER_EVENT = "per_entity", "per_event"
TYPE_TITLES = {task_type.value: kind.title for task_type, kind in KINDS.items()}
ANCHOR_TITLES = {PER_ENTITY: "per-entity", PER_EVENT: "per-event"}
KIND_TITLES = TYPE_TITLES | ANCHOR_TITLES
"""What tasks can be chosen by. Every task is of two kinds: its type, and what its anchors are."""


@dataclass(frozen=True, kw_only=True, slots=True)
class BoardRun:
    """A field that `Record` also has means the same here."""

    source: Source
    method: str
    kind: str
    version: str
    """Results of two versions are never averaged."""
    built_in: bool | None = None
    label: str | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    task_types: Sequence[str] = ()
    takes_events: bool = True
    task: str
    per_event: bool = False
    sealed: bool = False
    metric: str
    seed: int
    profile: str
    trial_budget: int = 0
    custom_budget: bool = False
    data_state: str
    data_fingerprint: str = ""
    """Empty if unknown, and then it is taken to match any data of the same state."""
    test_score: float | None
    """None if the run failed."""
    default_test_score: float | None = None
    test_interval: tuple[float, float] | None = None
    error: str | None = None
    trials: Sequence[Trial] = ()
    final_fits: Sequence[FinalFit] = ()
    """The selected configuration first."""
    total_seconds: float | None = None
    prepare_seconds: float | None = None
    """None if `total_seconds` leaves preprocessing out."""
    runtime: str = ""
    device: str = ""
    created: str = ""
    stored: StoredRun | None = None
    """None for a score that was not run by relbox."""

    @property
    def record(self) -> Record | None:
        return self.stored.record if self.stored else None

    @property
    def name(self) -> str:
        """A variant, or a folder or image under a built-in's name, never shares the row of the plain method."""
        namesake = self.built_in is False and self.method in built_in_names()
        return variant_name(self.method, self.label, self.config) + (" (not built in)" if namesake else "")

    @property
    def kinds(self) -> list[str]:
        """Keys of `KIND_TITLES`."""
        return [TASK_TYPES[self.metric], PER_EVENT if self.per_event else PER_ENTITY]

    def is_of(self, kinds: Collection[str]) -> bool:
        """Whether its type is among `kinds`, if they name any type, and likewise its anchors."""
        groups = (TYPE_TITLES, ANCHOR_TITLES)
        return all(
            own in kinds or group.keys().isdisjoint(kinds) for own, group in zip(self.kinds, groups, strict=True)
        )

    @property
    def database(self) -> str:
        return self.task.partition("/")[0]

    @property
    def unisolated(self) -> bool:
        """An imported run may name no runtime, and then nothing is known."""
        return bool(self.runtime) and not is_isolated(self.runtime)

    @property
    def failed_trials(self) -> int:
        return sum(trial.error is not None for trial in self.trials)


@dataclass(frozen=True)
class Note:
    """Something that a board chose or left out, and the command that would change it."""

    text: str
    command: str | None = None

    def lines(self) -> list[str]:
        return [f"- {one_line(self.text)}", *([f"    {one_line(self.command)}"] if self.command else [])]


def refusal(reason: str, notes: list[Note]) -> RelboxError:
    return RelboxError("\n".join([reason, *(line for note in notes for line in note.lines())]))


def kinds_text(kinds: Collection[str]) -> str:
    """Such as `per-entity regression and multiclass`."""
    named = ([title for kind, title in group.items() if kind in kinds] for group in (ANCHOR_TITLES, TYPE_TITLES))
    return " ".join(joined(titles) for titles in named if titles)


@cache
def built_in_names() -> set[str]:
    manifests = [tomllib.loads(path.read_text(encoding="utf-8")) for path in ASSETS.glob("methods/*/method.toml")]
    return {method["name"] for manifest in manifests for method in manifest.get("methods", [manifest])}


_FROM_RECORD = [each.name for each in fields(BoardRun) if each.name in Record.__struct_fields__]


def from_stored(stored: StoredRun) -> BoardRun:
    record = stored.record
    return BoardRun(
        **{name: getattr(record, name) for name in _FROM_RECORD},
        source="run",
        version=version_of(record),
        total_seconds=record.seconds.total,
        prepare_seconds=record.seconds.prepare,
        device=record.hardware.device,
        stored=stored,
    )


def version_of(record: Record) -> str:
    """The code's digest. The same code with other weights or settings is another version."""
    digest = record.code_digest.removeprefix("sha256:")
    extras = [extra for extra in (record.weights, record.config) if extra]
    return value_digest([digest, *extras]) if extras else digest


def is_possible(metric: str, score: float) -> bool:
    """No metric that ranks is negative, or better than its optimum."""
    return math.isfinite(score) and score >= 0 and METRICS[metric].error(score) >= 0
