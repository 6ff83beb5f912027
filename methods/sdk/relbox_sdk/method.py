"""The contract between a method and the harness: what it declares, and what it is asked to do."""

import abc
import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from numpy.typing import ArrayLike

from relbox_sdk.space import Config, Space
from relbox_sdk.tables import Database, Split, Table
from relbox_sdk.task import Task, TaskType


class Refit(enum.StrEnum):
    UNION = "union"
    """The final fit gets train followed by validation labels, and `val_table` is None."""
    TRAIN_ONLY = "train_only"
    """The final fit gets the train labels, and the validation labels as `val_table`."""


@dataclass(frozen=True, kw_only=True)
class Weights:
    """Files of a Hugging Face model repository. The host fetches them; the method gets a read-only folder."""

    name: str
    repository: str
    revision: str
    files: Mapping[str, str | None]
    """Path in the repository to SHA-256. With None, the hash is recorded but not checked."""
    advice: str = ""
    """What a user who cannot download them should do."""
    licence: str = ""
    """Terms that the user must accept before the files are fetched."""


@dataclass(frozen=True, kw_only=True)
class Secret:
    """A variable of the host that the method reads from its own environment. It is struck from logs and records."""

    name: str
    advice: str
    required: bool = True


@dataclass(frozen=True, kw_only=True)
class Needs:
    gpu: Literal["unused", "optional", "required"] = "unused"
    gpu_reason: str = ""
    network: str = ""
    """Where the data will be sent. Empty for a method that runs offline."""
    secrets: Sequence[Secret] = ()


@dataclass(frozen=True, kw_only=True)
class Profile:
    """A budget. `settings` are fixed values that the method reads from `context.settings`."""

    trials: int = 0
    space: Space | None = None
    """Replaces the model's `search_space` in this profile."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    weights: Sequence[Weights] = ()


@dataclass(frozen=True, kw_only=True)
class Context:
    """The surroundings of one call."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    threads: int = 1
    device: str = "cpu"
    weights: Mapping[str, Path] = field(default_factory=dict)
    split: Split | None = None
    """The split that the call belongs to: the outer one for a system, None in `prepare_database`."""
    progress: Callable[[int, int], None] = lambda done, total: None
    cache: dict[Any, Any] = field(default_factory=dict)
    """Lasts through the steps of one fit, and is never saved: the place for indexes of the database."""


@dataclass(frozen=True)
class Reason:
    feature: str
    """The feature in words, the same for every row."""
    text: str
    """The feature with this row's value, such as "no order for 74 days"."""
    effect: float
    """Its part of the prediction minus the base, in the prediction's units."""


@dataclass(frozen=True)
class Explanation:
    base: float
    """The prediction for a row of which nothing is known."""
    reasons: Sequence[Reason]
    """The largest first."""
    covered: float
    """The share, from 0 to 1, of all features' absolute effects that these reasons account for."""


class Method:
    """What models and systems share. Every trial, refit and prepare step runs in a process of its own."""

    task_types: ClassVar[Sequence[TaskType]] = (TaskType.BINARY_CLASSIFICATION, TaskType.REGRESSION)
    """The kinds of task that the method takes. It must name any other kind to be given one."""
    takes_events: ClassVar[bool] = True
    """Whether it takes per-event tasks of those kinds."""
    profiles: ClassVar[Mapping[str, Profile]] = {"quick": Profile(trials=5), "paper": Profile(trials=30)}
    needs: ClassVar[Needs] = Needs()
    sees_anchor_time: ClassVar[bool] = True
    """Whether rows dated exactly at an anchor inform its prediction."""
    regression_metrics: ClassVar[Sequence[str]] = ("mae",)
    """The values of `task.metric` that its regression follows: `mae` (the median), `rmse` (the mean) or both."""
    incremental: ClassVar[bool] = False
    """Whether `predict` copes with anchors and rows that `prepare` never saw. If not, that runs again at each step."""

    def __init__(self, config: Config | None = None, context: Context | None = None) -> None:
        self.config = dict(config or {})
        self.context = context or Context()
        self.notes: dict[str, Any] = {}
        """Small JSON values to keep in the result record, such as a retry with a smaller batch."""

    def prepare_database(self, db: Database, folder: Path) -> None:
        """Write to `folder` what depends on the database alone. It is cached across tasks, as `db.prepared`."""

    def prepare(self, task: Task, split: Split, folder: Path) -> None:
        """Write to `folder` what depends on no configuration and no seed. It is cached, as `split.prepared`."""

    def explain(self, task: Task, db: Database, table: Table) -> Sequence[Explanation]:
        """Optional: the main reasons for each row's prediction. It is called after `predict`, on the same rows."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        # A saved predictor is this object, pickled. It gets a new context when it is opened on newer data.
        return {name: value for name, value in vars(self).items() if name != "context"}


class Model(Method, abc.ABC):
    """A method that the harness tunes."""

    search_space: ClassVar[Space | None] = None
    refit: ClassVar[Refit] = Refit.UNION
    parallel_trials: ClassVar[bool] = False
    """Whether small tasks may run one trial on each core. Predictions must then not depend on `context.threads`."""

    carry: Any = None
    """A small JSON value. What `fit` leaves here in a trial is here again when that configuration is refitted."""

    @abc.abstractmethod
    def fit(
        self,
        task: Task,
        db: Database,
        train_table: Table,
        val_table: Table | None,
        *,
        seed: int,
        time_limit: float | None = None,
    ) -> None:
        """Learn from `train_table`. After `time_limit` seconds the process is killed."""

    @abc.abstractmethod
    def predict(self, task: Task, db: Database, table: Table) -> ArrayLike:
        """Return one prediction for each row of `table`, in order. It is called once for each step of the test period.

        A prediction is the probability of label 1, the value, one probability for each class, or up to `k` items.
        """


class System(Method, abc.ABC):
    """A method that makes its own choices, in one call."""

    @abc.abstractmethod
    def run(
        self, task: Task, inner_split: Split, outer_split: Split, *, seed: int, time_limit: float | None = None
    ) -> ArrayLike:
        """Return one prediction for each row of `outer_split.test`, which holds the first step's anchors."""

    def predict(self, task: Task, db: Database, table: Table) -> ArrayLike:
        """Answer the later steps, or newer data. Only a system that overrides this can be sealed or saved."""
        raise NotImplementedError
