"""A saved predictor's file: a fitted method's state, what wrote it, what data it expects, and how it did."""

import datetime
import shutil
from pathlib import Path
from typing import Literal

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core import archive, files
from relbox.core.errors import RelboxError
from relbox.core.image import Image
from relbox.core.options import Options
from relbox.protocol.method import ReadyMethod, ready_program
from relbox.runtimes.base import Runtime
from relbox.sources.user import Forecast
from relbox.workflows.forecast.correction import Correction
from relbox.workflows.forecast.evidence import Evidence
from relbox.workflows.replay.inputs import check_weights

FORMAT_VERSION = 2
STATE_FILE = "state"
_INDEX_FILE = "predictor.json"
_ENTITIES_FILE = "entities.parquet"
_ITEMS_FILE = "items.parquet"


class Predictor(msgspec.Struct, kw_only=True):
    """A field that format 1 lacks has the default that is true of it."""

    format_version: int
    method: str
    profile: str
    seed: int
    image: Image | None
    """None where no image ran. The method's code and lock are then in the file."""
    weights: dict[str, str]
    fitted_at: datetime.datetime
    """It has learned from labels up to this time."""
    metric: str
    asked_metric: str | None = None
    """The task's, which a regressor that knows only the median, or only the mean, does not follow."""
    held_out: dict[str, float]
    """The score of the method, and then of the constants."""
    evidence: list[Evidence] = []
    """The same runs, period by period."""
    backtest: list[Evidence] = []
    """Made only for a report."""
    correction: Correction = msgspec.field(default_factory=Correction)
    classes: list[str] = []
    layout: dict[str, str]
    definitions: dict[str, str] = {}

    @property
    def statistic(self) -> Literal["median", "mean"] | None:
        """What a regression forecast is."""
        return "median" if self.metric == "mae" else "mean" if self.metric == "rmse" else None


def save(
    target: Path, folder: Path, predictor: Predictor, forecast: Forecast, method: ReadyMethod, runtime: Runtime
) -> None:
    """`folder` holds the state, and nothing else."""
    files.write_json(folder / _INDEX_FILE, predictor)
    for name, ids in (_ENTITIES_FILE, forecast.entity_ids), (_ITEMS_FILE, forecast.item_ids):
        if ids is not None:
            pq.write_table(pa.table({"id": ids}), folder / name)
    runtime.keep(method.program)
    if predictor.image is None:
        shutil.copytree(str(method.program.code), folder / "code", ignore=shutil.ignore_patterns("__pycache__"))
    archive.pack(target, {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()})


def read(folder: Path, source: Path) -> tuple[Predictor, pa.Array, pa.Array | None]:
    """From the folder into which `source` was unpacked: the predictor, and its entities' and items' ids by position."""

    def ids(name: str) -> pa.Array:
        return pq.read_table(folder / name)["id"].combine_chunks()

    try:
        document = msgspec.json.decode((folder / _INDEX_FILE).read_bytes(), type=dict)
        if (version := document.get("format_version")) not in range(1, FORMAT_VERSION + 1):
            raise RelboxError(f"{source} has format {version}, and this relbox reads {FORMAT_VERSION}; upgrade relbox.")
        predictor = msgspec.convert(document, Predictor)
        items = ids(_ITEMS_FILE) if (folder / _ITEMS_FILE).exists() else None
        return predictor, ids(_ENTITIES_FILE), items
    except (OSError, KeyError, msgspec.DecodeError, pa.ArrowException):
        raise RelboxError(f"{source} is not a predictor; `relbox predict --save FILE` writes one.") from None


def fitted_method(predictor: Predictor, folder: Path, source: Path, runtime: Runtime, options: Options) -> ReadyMethod:
    """The very image, or code, that wrote the state. Nothing else may open it."""
    if predictor.image:
        program = runtime.find(predictor.image, str(source))
    else:
        program = runtime.adopt(predictor.method, folder / "code")
    method = ready_program(program, runtime, options)
    check_weights(predictor.weights, method, str(source))
    return method
