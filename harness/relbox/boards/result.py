"""One method's result on one task with one seed, in the same shape whether we ran it, imported it or read it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from relbox.boards.wording import printable
from relbox.core.files import value_digest
from relbox.records.record import FinalFit, Record, Trial

Source = Literal["run", "imported", "published"]
TASK_TYPES = {"roc_auc": "binary_classification", "mae": "regression"}
METRIC_NAMES = {"roc_auc": "AUROC", "mae": "MAE"}


@dataclass(frozen=True, kw_only=True, slots=True)
class Result:
    source: Source
    method: str
    kind: str
    version: str
    """Results of two versions are never averaged."""
    task: str
    metric: str
    seed: int
    profile: str
    trial_budget: int = 0
    custom_budget: bool = False
    data_state: str
    data_fingerprint: str = ""
    """Empty if unknown, and then it is taken to match any data of the same state."""
    score: float | None
    """On test. None if the run failed."""
    default_score: float | None = None
    interval: tuple[float, float] | None = None
    error: str | None = None
    trials: Sequence[Trial] = ()
    final_fits: Sequence[FinalFit] = ()
    """The selected configuration first."""
    seconds: float | None = None
    prepare_seconds: float | None = None
    """None if `seconds` leaves preprocessing out."""
    runtime: str = ""
    device: str = ""
    created: str = ""
    record: Record | None = None

    @property
    def database(self) -> str:
        return self.task.partition("/")[0]

    @property
    def failed_trials(self) -> int:
        return sum(trial.error is not None for trial in self.trials)


@dataclass(frozen=True)
class Note:
    """Something that a board chose or left out, and the command that would change it."""

    text: str
    command: str | None = None

    def lines(self) -> list[str]:
        return [f"- {printable(self.text)}", *([f"    {printable(self.command)}"] if self.command else [])]


def from_record(record: Record) -> Result:
    return Result(
        source="run",
        method=record.method,
        kind=record.kind,
        version=version_of(record),
        task=record.task,
        metric=record.metric,
        seed=record.seed,
        profile=record.profile,
        trial_budget=record.trial_budget,
        custom_budget=record.custom_budget,
        data_state=record.data_state,
        data_fingerprint=record.data_fingerprint,
        score=record.test_score if record.status == "ok" else None,
        default_score=record.default_test_score,
        interval=record.test_interval,
        error=record.error,
        trials=record.trials,
        final_fits=record.final_fits,
        seconds=record.seconds.total,
        prepare_seconds=record.seconds.prepare,
        runtime=record.runtime,
        device=record.hardware.device,
        created=record.created,
        record=record,
    )


def version_of(record: Record) -> str:
    """The code's digest. The same code with other weights is another version."""
    digest = record.code_digest.removeprefix("sha256:")
    return value_digest([digest, record.weights]) if record.weights else digest


def is_possible(metric: str, score: float) -> bool:
    return math.isfinite(score) and score >= 0 and (metric != "roc_auc" or score <= 1)


def error_of(metric: str, score: float) -> float:
    """Lower is better. Never rounded, because only equal errors tie."""
    return 1 - score if metric == "roc_auc" else score
