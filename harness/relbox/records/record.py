"""The result record: what `run.json` holds. A field that format 1 lacks has the default that is true of it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct

from relbox.core.declaration import as_literal
from relbox.core.image import Image

FORMAT_VERSION = 2


class Trial(Struct, kw_only=True):
    """One configuration on the inner split. Trial 0 is the default."""

    index: int
    config: dict[str, Any]
    val_metrics: dict[str, float] = {}
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    peak_memory_bytes: int = 0
    carry: Any = None
    notes: dict[str, Any] = {}
    error: str | None = None


class FinalFit(Struct, kw_only=True):
    """A configuration fitted on the outer split and scored on test, or a system's run, whose `trial` is None."""

    trial: int | None
    test_metrics: dict[str, float] = {}
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    peak_memory_bytes: int = 0
    notes: dict[str, Any] = {}
    predictions_fingerprint: str = ""


class Seconds(Struct, kw_only=True):
    """`total` is the sum of the other four. Cached preprocessing counts at its original cost."""

    prepare: float = 0.0
    tuning: float = 0.0
    refit: float = 0.0
    predict: float = 0.0
    total: float = 0.0

    @classmethod
    def of(cls, prepare: float, trials: Iterable[Trial], final_fits: Collection[Any]) -> "Seconds":
        parts = {
            "prepare": prepare,
            "tuning": sum(trial.fit_seconds + trial.predict_seconds for trial in trials),
            "refit": sum(fit.fit_seconds for fit in final_fits),
            "predict": sum(fit.predict_seconds for fit in final_fits),
        }
        return cls(**{name: float(part) for name, part in parts.items()}, total=float(sum(parts.values())))


class Rows(Struct, kw_only=True):
    """Of the outer split. Trials leave out the rows of entities that are newer than the validation cut-off."""

    train: int
    val: int
    test: int


class Hardware(Struct, kw_only=True):
    cpu: str
    architecture: str
    cpus: int
    """The cap that the method ran under, as is `memory_bytes`."""
    memory_bytes: int
    device: str = "cpu"


class Limits(Struct, kw_only=True):
    """What the user allowed the run."""

    time_seconds: float
    trial_seconds: float | None = None
    """None: half of what the run had left."""
    memory_bytes: int | None = None
    """None: the default cap, which is in `Hardware`."""


class Record(Struct, kw_only=True):
    format_version: int
    """The format that it was written in."""
    run_id: str
    created: str
    """UTC, ISO 8601."""
    method: str
    built_in: bool | None = None
    """False for a folder or an image, whatever its name. None in format 1."""
    label: str | None = None
    """The user's name for a variant of the method."""
    config: dict[str, Any] = {}
    """The values that the user fixed in every configuration."""
    kind: Literal["model", "system"]
    task_types: list[str] = []
    """Those that the method takes. Empty in format 1."""
    takes_events: bool = True
    """Whether the method takes per-event tasks."""
    code_digest: str
    """Identifies the method's version: the hash of its sources and lock, or the id of an image given by reference."""
    task: str
    task_type: str
    history: Literal["frozen", "rolling"] = "frozen"
    per_event: bool = False
    classes: list[str] = []
    """For a multiclass task, the user's value of each class, in the order of a prediction's probabilities."""
    task_file: str | None = None
    """For a YAML task, its path from the results folder."""
    data_state: str
    data_fingerprint: str
    """One hash of all `fingerprints`."""
    fingerprints: dict[str, str] = {}
    rows: Rows
    seed: int
    profile: str
    trial_budget: int
    custom_budget: bool = False
    """Whether the budget differs from the one that the profile declares."""
    limits: Limits | None = None
    """None in format 1."""
    sealed: bool = False
    """Whether each test anchor was predicted before the method saw anything later. Format 1: if all have one time."""
    steps: int = 1
    """In how many calls the test anchors were handed over."""
    status: Literal["ok", "failed"]
    error: str | None = None
    fault: Literal["method", "infrastructure"] | None = None
    metric: str
    val_score: float | None = None
    test_score: float | None = None
    default_test_score: float | None = None
    test_interval: tuple[float, float] | None = None
    """95% interval of `test_score`, from resampling the entities of the stored predictions."""
    trials: list[Trial] = []
    selected_trial: int | None = None
    final_fits: list[FinalFit] = []
    """The selected configuration first, then the default if it differs."""
    seconds: Seconds
    peak_memory_bytes: int = 0
    runtime: str
    image: Image | None = None
    harness_image: Image | None = None
    harness_version: str
    protocol_version: int
    weights: dict[str, str] = {}
    """`name/file` to SHA-256."""
    hardware: Hardware

    @property
    def name(self) -> str:
        return variant_name(self.method, self.label, self.config)


def variant_name(method: str, label: str | None, config: Mapping[str, Any]) -> str:
    """`lightgbm`, `lightgbm (shallow)`, or without a label `lightgbm (max_depth=3)`."""
    return f"{method} ({label or ', '.join(config_words(config))})" if label or config else method


def config_words(config: Mapping[str, Any]) -> list[str]:
    """Each value as `--config` takes it."""
    return [f"{key}={as_literal(value)}" for key, value in sorted(config.items())]
