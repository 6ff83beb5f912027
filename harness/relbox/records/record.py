"""The result record, format 1: what `run.json` holds. Every later release must read it."""

from typing import Any, Literal

from msgspec import Struct

from relbox.core.image import Image

FORMAT_VERSION = 1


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


class Record(Struct, kw_only=True):
    format_version: int
    run_id: str
    created: str
    """UTC, ISO 8601."""
    method: str
    kind: Literal["model", "system"]
    code_digest: str
    """Identifies the method's version: the hash of its sources and lock, or the id of an image given by reference."""
    task: str
    task_type: Literal["binary_classification", "regression"]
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
    status: Literal["ok", "failed"]
    error: str | None = None
    fault: Literal["method", "infrastructure"] | None = None
    metric: Literal["roc_auc", "mae"]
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
    runtime: Literal["docker", "apptainer", "local"]
    image: Image | None = None
    harness_image: Image | None = None
    harness_version: str
    protocol_version: int
    weights: dict[str, str] = {}
    """`name/file` to SHA-256."""
    hardware: Hardware
