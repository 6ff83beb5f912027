from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TaskType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TASK_TYPE_UNSPECIFIED: _ClassVar[TaskType]
    TASK_TYPE_BINARY_CLASSIFICATION: _ClassVar[TaskType]
    TASK_TYPE_REGRESSION: _ClassVar[TaskType]
    TASK_TYPE_MULTICLASS_CLASSIFICATION: _ClassVar[TaskType]
    TASK_TYPE_RECOMMENDATION: _ClassVar[TaskType]

class Phase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PHASE_UNSPECIFIED: _ClassVar[Phase]
    PHASE_INNER: _ClassVar[Phase]
    PHASE_OUTER: _ClassVar[Phase]

class Stage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STAGE_UNSPECIFIED: _ClassVar[Stage]
    STAGE_DATABASE: _ClassVar[Stage]
    STAGE_TASK: _ClassVar[Stage]
TASK_TYPE_UNSPECIFIED: TaskType
TASK_TYPE_BINARY_CLASSIFICATION: TaskType
TASK_TYPE_REGRESSION: TaskType
TASK_TYPE_MULTICLASS_CLASSIFICATION: TaskType
TASK_TYPE_RECOMMENDATION: TaskType
PHASE_UNSPECIFIED: Phase
PHASE_INNER: Phase
PHASE_OUTER: Phase
STAGE_UNSPECIFIED: Stage
STAGE_DATABASE: Stage
STAGE_TASK: Stage

class Empty(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Session(_message.Message):
    __slots__ = ("profile", "cpus", "memory_bytes", "device", "weights", "secrets")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class SecretsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    CPUS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    profile: str
    cpus: int
    memory_bytes: int
    device: str
    weights: _containers.ScalarMap[str, str]
    secrets: _containers.ScalarMap[str, str]
    def __init__(self, profile: _Optional[str] = ..., cpus: _Optional[int] = ..., memory_bytes: _Optional[int] = ..., device: _Optional[str] = ..., weights: _Optional[_Mapping[str, str]] = ..., secrets: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("protocol_version", "name", "kind", "task_types", "refit", "profiles", "sees_anchor_time", "gpu", "gpu_reason", "network", "secrets", "prepare_stages", "parallel_trials", "can_save", "can_step", "can_explain", "regression_metrics", "refuses_events")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[Description.Kind]
        KIND_MODEL: _ClassVar[Description.Kind]
        KIND_SYSTEM: _ClassVar[Description.Kind]
    KIND_UNSPECIFIED: Description.Kind
    KIND_MODEL: Description.Kind
    KIND_SYSTEM: Description.Kind
    class Refit(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        REFIT_UNION: _ClassVar[Description.Refit]
        REFIT_TRAIN_ONLY: _ClassVar[Description.Refit]
    REFIT_UNION: Description.Refit
    REFIT_TRAIN_ONLY: Description.Refit
    class Gpu(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        GPU_UNUSED: _ClassVar[Description.Gpu]
        GPU_OPTIONAL: _ClassVar[Description.Gpu]
        GPU_REQUIRED: _ClassVar[Description.Gpu]
    GPU_UNUSED: Description.Gpu
    GPU_OPTIONAL: Description.Gpu
    GPU_REQUIRED: Description.Gpu
    class ProfilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Profile
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Profile, _Mapping]] = ...) -> None: ...
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    TASK_TYPES_FIELD_NUMBER: _ClassVar[int]
    REFIT_FIELD_NUMBER: _ClassVar[int]
    PROFILES_FIELD_NUMBER: _ClassVar[int]
    SEES_ANCHOR_TIME_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    GPU_REASON_FIELD_NUMBER: _ClassVar[int]
    NETWORK_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    PREPARE_STAGES_FIELD_NUMBER: _ClassVar[int]
    PARALLEL_TRIALS_FIELD_NUMBER: _ClassVar[int]
    CAN_SAVE_FIELD_NUMBER: _ClassVar[int]
    CAN_STEP_FIELD_NUMBER: _ClassVar[int]
    CAN_EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    REGRESSION_METRICS_FIELD_NUMBER: _ClassVar[int]
    REFUSES_EVENTS_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    name: str
    kind: Description.Kind
    task_types: _containers.RepeatedScalarFieldContainer[TaskType]
    refit: Description.Refit
    profiles: _containers.MessageMap[str, Profile]
    sees_anchor_time: bool
    gpu: Description.Gpu
    gpu_reason: str
    network: str
    secrets: _containers.RepeatedCompositeFieldContainer[Secret]
    prepare_stages: _containers.RepeatedScalarFieldContainer[Stage]
    parallel_trials: bool
    can_save: bool
    can_step: bool
    can_explain: bool
    regression_metrics: _containers.RepeatedScalarFieldContainer[str]
    refuses_events: bool
    def __init__(self, protocol_version: _Optional[int] = ..., name: _Optional[str] = ..., kind: _Optional[_Union[Description.Kind, str]] = ..., task_types: _Optional[_Iterable[_Union[TaskType, str]]] = ..., refit: _Optional[_Union[Description.Refit, str]] = ..., profiles: _Optional[_Mapping[str, Profile]] = ..., sees_anchor_time: bool = ..., gpu: _Optional[_Union[Description.Gpu, str]] = ..., gpu_reason: _Optional[str] = ..., network: _Optional[str] = ..., secrets: _Optional[_Iterable[_Union[Secret, _Mapping]]] = ..., prepare_stages: _Optional[_Iterable[_Union[Stage, str]]] = ..., parallel_trials: bool = ..., can_save: bool = ..., can_step: bool = ..., can_explain: bool = ..., regression_metrics: _Optional[_Iterable[str]] = ..., refuses_events: bool = ...) -> None: ...

class Profile(_message.Message):
    __slots__ = ("trials", "tiers", "weights")
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    TIERS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    trials: int
    tiers: _containers.RepeatedCompositeFieldContainer[Tier]
    weights: _containers.RepeatedCompositeFieldContainer[Weights]
    def __init__(self, trials: _Optional[int] = ..., tiers: _Optional[_Iterable[_Union[Tier, _Mapping]]] = ..., weights: _Optional[_Iterable[_Union[Weights, _Mapping]]] = ...) -> None: ...

class Tier(_message.Message):
    __slots__ = ("max_train_rows", "parameters", "configs_json")
    MAX_TRAIN_ROWS_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    CONFIGS_JSON_FIELD_NUMBER: _ClassVar[int]
    max_train_rows: int
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    configs_json: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, max_train_rows: _Optional[int] = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., configs_json: _Optional[_Iterable[str]] = ...) -> None: ...

class Parameter(_message.Message):
    __slots__ = ("name", "range", "choices_json", "constant_json")
    class Range(_message.Message):
        __slots__ = ("low", "high", "log", "integer")
        LOW_FIELD_NUMBER: _ClassVar[int]
        HIGH_FIELD_NUMBER: _ClassVar[int]
        LOG_FIELD_NUMBER: _ClassVar[int]
        INTEGER_FIELD_NUMBER: _ClassVar[int]
        low: float
        high: float
        log: bool
        integer: bool
        def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ..., log: bool = ..., integer: bool = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    CHOICES_JSON_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_JSON_FIELD_NUMBER: _ClassVar[int]
    name: str
    range: Parameter.Range
    choices_json: str
    constant_json: str
    def __init__(self, name: _Optional[str] = ..., range: _Optional[_Union[Parameter.Range, _Mapping]] = ..., choices_json: _Optional[str] = ..., constant_json: _Optional[str] = ...) -> None: ...

class Weights(_message.Message):
    __slots__ = ("name", "repository", "revision", "files", "advice", "licence")
    class FilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    REPOSITORY_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    LICENCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    repository: str
    revision: str
    files: _containers.ScalarMap[str, str]
    advice: str
    licence: str
    def __init__(self, name: _Optional[str] = ..., repository: _Optional[str] = ..., revision: _Optional[str] = ..., files: _Optional[_Mapping[str, str]] = ..., advice: _Optional[str] = ..., licence: _Optional[str] = ...) -> None: ...

class Secret(_message.Message):
    __slots__ = ("name", "advice", "required")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    name: str
    advice: str
    required: bool
    def __init__(self, name: _Optional[str] = ..., advice: _Optional[str] = ..., required: bool = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class Blob(_message.Message):
    __slots__ = ("digest",)
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    digest: str
    def __init__(self, digest: _Optional[str] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("task_type", "entity_table", "entity_col", "time_col", "target_col", "window_micros", "metric", "rolling", "per_event", "num_classes", "item_table", "k", "window_months")
    TASK_TYPE_FIELD_NUMBER: _ClassVar[int]
    ENTITY_TABLE_FIELD_NUMBER: _ClassVar[int]
    ENTITY_COL_FIELD_NUMBER: _ClassVar[int]
    TIME_COL_FIELD_NUMBER: _ClassVar[int]
    TARGET_COL_FIELD_NUMBER: _ClassVar[int]
    WINDOW_MICROS_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    ROLLING_FIELD_NUMBER: _ClassVar[int]
    PER_EVENT_FIELD_NUMBER: _ClassVar[int]
    NUM_CLASSES_FIELD_NUMBER: _ClassVar[int]
    ITEM_TABLE_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    WINDOW_MONTHS_FIELD_NUMBER: _ClassVar[int]
    task_type: TaskType
    entity_table: str
    entity_col: str
    time_col: str
    target_col: str
    window_micros: int
    metric: str
    rolling: bool
    per_event: bool
    num_classes: int
    item_table: str
    k: int
    window_months: int
    def __init__(self, task_type: _Optional[_Union[TaskType, str]] = ..., entity_table: _Optional[str] = ..., entity_col: _Optional[str] = ..., time_col: _Optional[str] = ..., target_col: _Optional[str] = ..., window_micros: _Optional[int] = ..., metric: _Optional[str] = ..., rolling: bool = ..., per_event: bool = ..., num_classes: _Optional[int] = ..., item_table: _Optional[str] = ..., k: _Optional[int] = ..., window_months: _Optional[int] = ...) -> None: ...

class Table(_message.Message):
    __slots__ = ("name", "digest", "pkey_col", "time_col", "fkeys")
    class ForeignKey(_message.Message):
        __slots__ = ("column", "parent")
        COLUMN_FIELD_NUMBER: _ClassVar[int]
        PARENT_FIELD_NUMBER: _ClassVar[int]
        column: str
        parent: str
        def __init__(self, column: _Optional[str] = ..., parent: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    PKEY_COL_FIELD_NUMBER: _ClassVar[int]
    TIME_COL_FIELD_NUMBER: _ClassVar[int]
    FKEYS_FIELD_NUMBER: _ClassVar[int]
    name: str
    digest: str
    pkey_col: str
    time_col: str
    fkeys: _containers.RepeatedCompositeFieldContainer[Table.ForeignKey]
    def __init__(self, name: _Optional[str] = ..., digest: _Optional[str] = ..., pkey_col: _Optional[str] = ..., time_col: _Optional[str] = ..., fkeys: _Optional[_Iterable[_Union[Table.ForeignKey, _Mapping]]] = ...) -> None: ...

class Split(_message.Message):
    __slots__ = ("phase", "task", "cutoff_micros", "tables", "labels")
    PHASE_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    CUTOFF_MICROS_FIELD_NUMBER: _ClassVar[int]
    TABLES_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    phase: Phase
    task: Task
    cutoff_micros: int
    tables: _containers.RepeatedCompositeFieldContainer[Table]
    labels: _containers.RepeatedCompositeFieldContainer[Table]
    def __init__(self, phase: _Optional[_Union[Phase, str]] = ..., task: _Optional[_Union[Task, _Mapping]] = ..., cutoff_micros: _Optional[int] = ..., tables: _Optional[_Iterable[_Union[Table, _Mapping]]] = ..., labels: _Optional[_Iterable[_Union[Table, _Mapping]]] = ...) -> None: ...

class PrepareRequest(_message.Message):
    __slots__ = ("phase", "stage", "cached_digest")
    PHASE_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    CACHED_DIGEST_FIELD_NUMBER: _ClassVar[int]
    phase: Phase
    stage: Stage
    cached_digest: str
    def __init__(self, phase: _Optional[_Union[Phase, str]] = ..., stage: _Optional[_Union[Stage, str]] = ..., cached_digest: _Optional[str] = ...) -> None: ...

class FitRequest(_message.Message):
    __slots__ = ("fit_id", "phase", "config_json", "seed", "time_limit_seconds", "threads", "carry_json")
    FIT_ID_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    CONFIG_JSON_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    CARRY_JSON_FIELD_NUMBER: _ClassVar[int]
    fit_id: str
    phase: Phase
    config_json: str
    seed: int
    time_limit_seconds: float
    threads: int
    carry_json: str
    def __init__(self, fit_id: _Optional[str] = ..., phase: _Optional[_Union[Phase, str]] = ..., config_json: _Optional[str] = ..., seed: _Optional[int] = ..., time_limit_seconds: _Optional[float] = ..., threads: _Optional[int] = ..., carry_json: _Optional[str] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ("fit_id", "step")
    FIT_ID_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    fit_id: str
    step: Step
    def __init__(self, fit_id: _Optional[str] = ..., step: _Optional[_Union[Step, _Mapping]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("cutoff_micros", "tables", "late_links", "labels", "anchors")
    class File(_message.Message):
        __slots__ = ("content", "digest")
        CONTENT_FIELD_NUMBER: _ClassVar[int]
        DIGEST_FIELD_NUMBER: _ClassVar[int]
        content: bytes
        digest: str
        def __init__(self, content: _Optional[bytes] = ..., digest: _Optional[str] = ...) -> None: ...
    class TablesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Step.File
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Step.File, _Mapping]] = ...) -> None: ...
    class LateLinksEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Step.File
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Step.File, _Mapping]] = ...) -> None: ...
    CUTOFF_MICROS_FIELD_NUMBER: _ClassVar[int]
    TABLES_FIELD_NUMBER: _ClassVar[int]
    LATE_LINKS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    ANCHORS_FIELD_NUMBER: _ClassVar[int]
    cutoff_micros: int
    tables: _containers.MessageMap[str, Step.File]
    late_links: _containers.MessageMap[str, Step.File]
    labels: Step.File
    anchors: Step.File
    def __init__(self, cutoff_micros: _Optional[int] = ..., tables: _Optional[_Mapping[str, Step.File]] = ..., late_links: _Optional[_Mapping[str, Step.File]] = ..., labels: _Optional[_Union[Step.File, _Mapping]] = ..., anchors: _Optional[_Union[Step.File, _Mapping]] = ...) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ("fit_id", "seed", "time_limit_seconds", "config_json")
    FIT_ID_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CONFIG_JSON_FIELD_NUMBER: _ClassVar[int]
    fit_id: str
    seed: int
    time_limit_seconds: float
    config_json: str
    def __init__(self, fit_id: _Optional[str] = ..., seed: _Optional[int] = ..., time_limit_seconds: _Optional[float] = ..., config_json: _Optional[str] = ...) -> None: ...

class RestoreRequest(_message.Message):
    __slots__ = ("fit_id", "digest")
    FIT_ID_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    fit_id: str
    digest: str
    def __init__(self, fit_id: _Optional[str] = ..., digest: _Optional[str] = ...) -> None: ...

class FitHandle(_message.Message):
    __slots__ = ("fit_id",)
    FIT_ID_FIELD_NUMBER: _ClassVar[int]
    fit_id: str
    def __init__(self, fit_id: _Optional[str] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("log", "progress", "data", "done", "failure")
    class Progress(_message.Message):
        __slots__ = ("done", "total")
        DONE_FIELD_NUMBER: _ClassVar[int]
        TOTAL_FIELD_NUMBER: _ClassVar[int]
        done: int
        total: int
        def __init__(self, done: _Optional[int] = ..., total: _Optional[int] = ...) -> None: ...
    class Done(_message.Message):
        __slots__ = ("peak_memory_bytes", "carry_json", "notes_json")
        PEAK_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
        CARRY_JSON_FIELD_NUMBER: _ClassVar[int]
        NOTES_JSON_FIELD_NUMBER: _ClassVar[int]
        peak_memory_bytes: int
        carry_json: str
        notes_json: str
        def __init__(self, peak_memory_bytes: _Optional[int] = ..., carry_json: _Optional[str] = ..., notes_json: _Optional[str] = ...) -> None: ...
    class Failure(_message.Message):
        __slots__ = ("message", "cause")
        class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = ()
            CAUSE_METHOD: _ClassVar[Event.Failure.Cause]
            CAUSE_UNCLEAR: _ClassVar[Event.Failure.Cause]
            CAUSE_MACHINE: _ClassVar[Event.Failure.Cause]
        CAUSE_METHOD: Event.Failure.Cause
        CAUSE_UNCLEAR: Event.Failure.Cause
        CAUSE_MACHINE: Event.Failure.Cause
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        CAUSE_FIELD_NUMBER: _ClassVar[int]
        message: str
        cause: Event.Failure.Cause
        def __init__(self, message: _Optional[str] = ..., cause: _Optional[_Union[Event.Failure.Cause, str]] = ...) -> None: ...
    LOG_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    log: str
    progress: Event.Progress
    data: bytes
    done: Event.Done
    failure: Event.Failure
    def __init__(self, log: _Optional[str] = ..., progress: _Optional[_Union[Event.Progress, _Mapping]] = ..., data: _Optional[bytes] = ..., done: _Optional[_Union[Event.Done, _Mapping]] = ..., failure: _Optional[_Union[Event.Failure, _Mapping]] = ...) -> None: ...
