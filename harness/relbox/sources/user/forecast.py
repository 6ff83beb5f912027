"""A task as a forecast: every label known by some time, and anchors at that time for the user's own entities."""

import csv
import dataclasses
import datetime
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.user.built import BuiltDatabase
from relbox.sources.user.built_task import BuiltForecast, task_data
from relbox.sources.user.loading import cached, load_database, open_task, task_times
from relbox.sources.user.renumbering import KEY_SEPARATOR, id_texts, keep_classes, keep_positions
from relbox.sources.user.spec.task import TaskFile
from relbox.tasks.censor import read_times
from relbox.tasks.task_data import TaskData


@dataclass(frozen=True)
class Entities:
    """The entity table's rows, to be found by the user's own ids."""

    task: TaskFile
    ids: pa.Array
    """In the table's order, in which the first `existing` are dated up to `when`."""
    existing: int
    when: datetime.datetime

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        return {text: row for row, text in enumerate(id_texts(self.ids).to_pylist())}

    def find(self, ids: Sequence[object]) -> np.ndarray:
        """Their rows. The parts of a composite id are separated by commas, as in a CSV line."""
        keys = texts = [each.hex() if isinstance(each, bytes) else str(each) for each in ids]
        if len(self.task.spec.entity_columns) > 1:
            keys = [KEY_SEPARATOR.join(next(csv.reader([text], skipinitialspace=True), [])) for text in texts]
        rows = np.array([self._rows.get(key, -1) for key in keys], np.int64)
        for wrong, cause in (rows < 0, "are not in"), (rows >= self.existing, f"are dated after {self.when} in"):
            if wrong.any():
                examples = ", ".join(repr(texts[index]) for index in np.flatnonzero(wrong)[:10])
                written = next(iter(self._rows)).replace(KEY_SEPARATOR, ",")
                raise RelboxError(
                    f"{wrong.sum():,} of the {len(texts):,} ids {cause} {self.task.spec.entity_table}: {examples}. "
                    f"Give ids of rows that exist at that time, written as in the table, such as {written!r}."
                )
        return rows


@dataclass(frozen=True, kw_only=True)
class Forecast:
    data: TaskData
    """Its `test` holds each requested entity once, without a target: at `test_cutoff`, or an event at its own time."""
    entity_ids: pa.Array
    """The user's own ids by position, for the entities that exist by then. Structs, for a composite key."""
    requested: pa.Array
    """Positions, in the order to output, with repeats."""
    item_ids: pa.Array | None = None
    """For a recommendation, the same as `entity_ids` for the items."""
    withheld: Mapping[str, str] = field(default_factory=dict)
    """From `table.column` to the reason why a guard keeps it from methods."""
    entities: Entities
    positions: np.ndarray
    """Of each row of `entities`."""
    anchor_times: np.ndarray
    """By position: the test cut-off, or an event's own time."""

    def anchors(self, positions: np.ndarray) -> pa.Table:
        return pa.table({self.data.task.time_col: self.anchor_times[positions], self.data.task.entity_col: positions})


def load_forecast(
    source: Path | TaskFile,
    settings: Settings,
    *,
    at: datetime.datetime | None,
    ids: Sequence[object] | None,
    known_ids: pa.Array | None = None,
    known_items: pa.Array | None = None,
    known_classes: Sequence[str] = (),
    may_be_empty: bool = False,
) -> Forecast:
    """`at`, in UTC, defaults to the file's `at_timestamp`, else the end of the data; `ids` to its `entities`.

    The `known_` arguments are the `entity_ids`, `item_ids` and `data.classes` of an earlier forecast: those keep their
    positions, however the files have changed. If nobody is to be forecast and that `may_be_empty`, the test table
    holds the last entity, because a fit always ends with a prediction.
    """
    task = open_task(source, settings)
    database = load_database(task.database, settings, lambda: [at] if at else task_times(task, "at_timestamp"))

    def build(folder: Path) -> BuiltForecast:
        from relbox.sources.user.build_forecast import build_forecast

        return build_forecast(task, database, at, folder, settings.label_seconds)

    key = ["forecast", database.folder.name, task.spec, task.ask, at]
    folder, built = cached(settings, key, BuiltForecast, build)
    data, table, items = task_data(task, database, folder, built.task), task.spec.entity_table, task.spec.item_table
    entities = Entities(task, _own_ids(task, database, table), built.entities, data.test_cutoff + data.anchor_shift)
    requested, finding = _requested(entities, data, ids, built, may_be_empty)
    data = dataclasses.replace(data, findings=(*data.findings, finding))
    if known_classes:
        data = keep_classes(data, known_classes)
    data, entity_ids, moved = keep_positions(data, table, entities.ids, known_ids, settings)
    item_ids = entity_ids if items else None
    if items and items != table:
        data, item_ids, _ = keep_positions(data, items, _own_ids(task, database, items), known_items, settings)
    times = np.full(len(entity_ids), np.datetime64(data.test_cutoff, "ns"))
    if task.spec.per_event:
        times = read_times(data.tables[table]).astype(times.dtype)
    wanted = Forecast(
        data=data,
        entities=entities,
        positions=moved,
        anchor_times=times,
        entity_ids=entity_ids,
        requested=pa.array(moved[requested]),
        item_ids=item_ids,
        withheld={
            f"{table}.{column}": why for table, found in built.task.withheld.items() for column, why in found.items()
        },
    )
    test = wanted.anchors(np.unique(moved[requested if len(requested) else [built.entities - 1]]))
    return dataclasses.replace(wanted, data=dataclasses.replace(data, test=test))


def _requested(
    entities: Entities, data: TaskData, ids: Sequence[object] | None, built: BuiltForecast, may_be_empty: bool
) -> tuple[np.ndarray, str]:
    """The positions of the entities to forecast for, and a finding that says which those are."""
    task, table, when = entities.task, entities.task.spec.entity_table, entities.when
    every = "whose window is open then" if task.spec.per_event else "that exist then"
    if ids is None and isinstance(task.spec.entities, list):
        ids = task.spec.entities
    if ids is not None:
        requested, who = entities.find(ids), "that were asked for"
    elif task.spec.entities == "all":
        requested, who = np.arange(built.first_open, built.entities), f"{every}, as `entities: all` asks"
    else:
        requested = data.test[data.task.entity_col].to_numpy()
        who = "that the query selects " + ("and whose outcome is open" if task.spec.per_event else "then")
        if not built.query_chooses:
            who = f"{every}, because the query's choice of rows depends on the future"
    if not len(requested) and not may_be_empty:
        raise RelboxError(f"{task.path}: at {when} there are no rows of {table} {who}. Give ids, or another time.")
    return requested, f"Forecasting from {when} for the {len(np.unique(requested)):,} rows of {table} {who}."


def _own_ids(task: TaskFile, database: BuiltDatabase, table: str) -> pa.Array:
    stored = [database.tables[table].own[column] for column in task.database.tables[table].key]
    with pq.ParquetFile(database.path(table)) as file:
        parts = [column.combine_chunks() for column in file.read(stored).select(stored).columns]
    return parts[0] if len(parts) == 1 else pa.StructArray.from_arrays(parts, task.spec.entity_columns)
