"""A saved predictor, format 1: a fitted method's state, what wrote it, and what data it expects."""

import datetime
import shutil
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core import archive, files
from relbox.core.errors import RelboxError
from relbox.core.image import Image
from relbox.core.options import Options
from relbox.protocol.method import ReadyMethod, ready_program
from relbox.runtimes.base import Runtime
from relbox.tasks.splits import SplitFiles
from relbox.workflows.replay.inputs import check_weights

FORMAT_VERSION = 1
STATE_FILE = "state"
_INDEX_FILE = "predictor.json"
_ENTITIES_FILE = "entities.parquet"


class Predictor(msgspec.Struct, kw_only=True):
    format_version: int
    method: str
    profile: str
    seed: int
    runtime: str
    image: Image | None
    """None for the local runtime, whose code and lock are in the file."""
    weights: dict[str, str]
    fitted_at: datetime.datetime
    """It has learned from labels up to this time."""
    metric: str
    held_out: dict[str, float]
    """The test score of the method and of the constants."""
    layout: dict[str, str]
    """What the task and each column were, in words."""


def layout(split: SplitFiles) -> dict[str, str]:
    task = split.task
    words = {
        "the task": f"{task.task_type} of {task.target_col} for {task.entity_table}, over {task.timedelta}",
        "the task's key columns": f"{task.entity_col} and {task.time_col}",
    }
    for name, table in split.tables.items():
        roles = {table.time_col: "the time", table.pkey_col: "the primary key"}
        roles |= {column: f"a key to {parent}" for column, parent in table.fkeys.items()}
        for field in pq.read_schema(table.path):
            words[f"{name}.{field.name}"] = roles.get(field.name) or _kind(field.type)
    return words


def _kind(kind: pa.DataType) -> str:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return "a number"
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return "text"
    return "a list" if pa.types.is_nested(kind) else f"of type {kind}"


def check_layout(predictor: Predictor, split: SplitFiles, source: Path) -> None:
    """New columns are ignored. One that is gone, or has changed its kind, would silently change the forecast."""
    found = layout(split)
    for name, was in predictor.layout.items():
        if found.get(name) != was:
            now = found.get(name, "missing or empty")
            raise RelboxError(f"{source} does not fit this data: {name} was {was}, and is now {now}. Fit it again.")
    if split.cutoff < predictor.fitted_at:
        raise RelboxError(
            f"{source} has learned from labels up to {predictor.fitted_at}, so it cannot forecast from {split.cutoff}."
        )


def save(
    target: Path, folder: Path, predictor: Predictor, entity_ids: pa.Array, method: ReadyMethod, runtime: Runtime
) -> None:
    """`folder` already holds the state."""
    files.write_json(folder / _INDEX_FILE, predictor)
    pq.write_table(pa.table({"id": entity_ids}), folder / _ENTITIES_FILE)
    runtime.keep(method.program)
    if predictor.image is None:
        shutil.copytree(str(method.program.code), folder / "code", ignore=shutil.ignore_patterns("__pycache__"))
    archive.pack(target, {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()})


def read(folder: Path, source: Path) -> tuple[Predictor, pa.Array]:
    """An unpacked predictor, and the ids of the entities that it knows, by position."""
    try:
        document = msgspec.json.decode((folder / _INDEX_FILE).read_bytes(), type=dict)
        if (version := document.get("format_version")) != FORMAT_VERSION:
            raise RelboxError(f"{source} has format {version}, and this relbox reads {FORMAT_VERSION}; upgrade relbox.")
        return msgspec.convert(document, Predictor), pq.read_table(folder / _ENTITIES_FILE)["id"].combine_chunks()
    except (OSError, KeyError, msgspec.DecodeError, pa.ArrowException):
        raise RelboxError(f"{source} is not a predictor; `relbox predict --save FILE` writes one.") from None


def author(predictor: Predictor, folder: Path, source: Path, runtime: Runtime, options: Options) -> ReadyMethod:
    """The very image, or code, that wrote the state. Nothing else may open it."""
    if predictor.image:
        program = runtime.find(predictor.image, str(source))
    else:
        program = runtime.adopt(predictor.method, folder / "code")
    method = ready_program(program, runtime, options)
    check_weights(predictor.weights, method, str(source))
    return method
