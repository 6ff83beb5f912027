"""A task as a forecast: every label known by some time, and anchors at that time for the user's own entities."""

import csv
import dataclasses
import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.user.built import BuiltDatabase
from relbox.sources.user.built_task import BuiltForecast, task_data
from relbox.sources.user.loading import cached, load_database, task_times
from relbox.sources.user.renumbering import KEY_SEPARATOR, id_texts, keep_positions
from relbox.sources.user.spec.task import TaskFile, read_task
from relbox.tasks.task_data import TaskData


@dataclass(frozen=True, kw_only=True)
class Forecast:
    data: TaskData
    """Its `test` holds each requested entity once, without a target, at `test_cutoff`."""
    entity_ids: pa.Array
    """The user's own ids by position, for the entities that exist by then. Structs, for a composite key."""
    requested: pa.Array
    """Positions, in the order to output, with repeats."""


def load_forecast(
    path: Path,
    settings: Settings,
    *,
    at: datetime.datetime | None,
    ids: Sequence[str] | None,
    known_ids: pa.Array | None = None,
) -> Forecast:
    """`at`, in UTC, defaults to the file's `at_timestamp`, else the end of the data; `ids` to its `entities`.

    The parts of a composite id are separated by commas, as in a CSV line. `known_ids` is the `entity_ids` of an
    earlier forecast: those entities keep their positions, however the files have changed since.
    """
    task = read_task(path)
    database = load_database(task.database, settings, lambda: [at] if at else task_times(task, "at_timestamp"))

    def build(folder: Path) -> BuiltForecast:
        from relbox.sources.user.build import build_forecast

        return build_forecast(task, database, at, folder)

    folder, built = cached(settings, ["forecast", database.folder.name, task.spec, at], BuiltForecast, build)
    data, own_ids = task_data(task, database, folder, built), _own_ids(task, database)
    table, when = task.spec.entity_table, built.test_cutoff
    if ids is None and isinstance(task.spec.entities, list):
        ids = [str(entity) for entity in task.spec.entities]
    if ids is not None:
        requested, who = _positions(task, own_ids, ids, built), "that were asked for"
    elif task.spec.entities == "all":
        requested, who = np.arange(built.entities), "that exist then, as `entities: all` asks"
    else:
        requested = data.test[data.task.entity_col].to_numpy()
        who = "that the query selects then"
        if not built.query_chooses:
            who = "that exist then, because the query's choice of rows depends on the future"
    if not len(requested):
        raise RelboxError(f"{path}: at {when} there are no rows of {table} {who}. Give ids, or another time.")
    finding = f"Forecasting from {when} for the {len(np.unique(requested)):,} rows of {table} {who}."
    data = dataclasses.replace(data, findings=(*data.findings, finding))
    entity_ids = own_ids[: built.entities]
    if known_ids is not None:
        data, entity_ids, moved = keep_positions(data, own_ids, built.entities, known_ids, settings)
        requested = moved[requested]
    entities = np.unique(requested)
    test = pa.table(
        {data.task.time_col: np.full(len(entities), np.datetime64(when, "ns")), data.task.entity_col: entities}
    )
    return Forecast(data=dataclasses.replace(data, test=test), entity_ids=entity_ids, requested=pa.array(requested))


def _own_ids(task: TaskFile, database: BuiltDatabase) -> pa.Array:
    table = task.spec.entity_table
    stored = [database.tables[table].own[column] for column in task.database.tables[table].key]
    with pq.ParquetFile(database.path(table)) as file:
        parts = [column.combine_chunks() for column in file.read(stored).select(stored).columns]
    return parts[0] if len(parts) == 1 else pa.StructArray.from_arrays(parts, task.spec.entity_columns)


def _positions(task: TaskFile, own_ids: pa.Array, ids: Sequence[str], built: BuiltForecast) -> np.ndarray:
    texts = [str(text) for text in ids]
    keys = texts
    if len(task.spec.entity_columns) > 1:
        keys = [KEY_SEPARATOR.join(next(csv.reader([text], skipinitialspace=True), [])) for text in texts]
    positions = (
        pc.index_in(pa.array(keys, pa.large_string()), id_texts(own_ids)).fill_null(-1).to_numpy().astype(np.int64)
    )
    for wrong, cause in (
        (positions < 0, "are not in"),
        (positions >= built.entities, f"are dated after {built.test_cutoff} in"),
    ):
        if wrong.any():
            examples = ", ".join(repr(texts[index]) for index in np.flatnonzero(wrong)[:10])
            written = id_texts(own_ids[:1])[0].as_py().replace(KEY_SEPARATOR, ",")
            raise RelboxError(
                f"{task.path}: {wrong.sum():,} of the {len(texts):,} ids {cause} {task.spec.entity_table}: {examples}. "
                f"Give ids of rows that exist at that time, written as in the table, such as {written!r}."
            )
    return positions
