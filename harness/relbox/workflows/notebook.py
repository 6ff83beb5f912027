"""Tasks and runs as Python objects, for looking at them in a notebook."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.core.options import PathText
from relbox.core.settings import Settings
from relbox.records.folder import Part
from relbox.records.store import find_run
from relbox.sources import loading
from relbox.sources.suites import find_task
from relbox.tasks.splits import SplitFiles
from relbox.tasks.table_file import TableFile
from relbox.tasks.task_data import SourceTable
from relbox.workflows.replay.inputs import RecordedData, recorded_task
from relbox.workflows.replay.rescore import matching_predictions
from relbox_sdk import Database, Split, Table, Task


@dataclass(frozen=True, kw_only=True)
class LoadedTask:
    name: str
    task: Task
    inner_split: Split
    """What a method is tuned on."""
    outer_split: Split
    """What its final fit gets. `test` holds the first step's anchors, without labels."""
    classes: Sequence[str]
    """For a multiclass task, the user's value of each label."""
    findings: Sequence[str]


def load_task(task: PathText) -> LoadedTask:
    """A task's splits as a method gets them. `task` is `database/task` or a YAML file."""
    data = loading.censored_task(find_task(os.fspath(task)), Settings.from_environment())
    return LoadedTask(
        name=data.name,
        task=data.splits.outer.task,
        inner_split=_open_split(data.splits.inner),
        outer_split=_open_split(data.splits.outer),
        classes=data.classes,
        findings=data.findings,
    )


def _open_split(files: SplitFiles) -> Split:
    def table(file: TableFile, *parts: str) -> Table:
        keys = {"pkey_col": file.pkey_col, "time_col": file.time_col}
        return Table([Path(file.path)], fkey_col_to_pkey_table=file.fkeys, parts=parts, **keys)

    db = Database(table_dict={name: table(file) for name, file in files.tables.items()}, cutoff=files.cutoff)
    labels = {part: table(file, part) for part, file in files.labels.items()}
    return Split(db=db, train=labels["train"], val=labels["val"], test=labels.get("test"))


def load_predictions(
    run_id: str, *, results: PathText = "results", part: Part = "test", task: PathText | None = None
) -> pd.DataFrame:
    """A run's predictions beside their labels, with the user's own ids. `task` says where a YAML file is now.

    The columns are the task's entity, time and label, then `prediction` and, for a model, `default_prediction`. For
    a multiclass task those hold the likeliest class, and a column `probability_CLASS` follows for each class.
    """
    stored = find_run(Path(results), run_id)
    record = stored.record
    if part not in ("val", "test"):
        raise RelboxError(f"`part` is `val` or `test`, not {part!r}.")
    if record.status != "ok" or (part == "val" and record.kind == "system"):
        reason = "it failed" if record.status != "ok" else "a system makes none"
        raise RelboxError(f"Run {record.run_id} has no {part} predictions, because {reason}.")
    where, settings = (record, stored.folder.parent, os.fspath(task) if task else None), Settings.from_environment()
    data, source = (
        RecordedData(settings).of(*where, labels_only=True),
        loading.load_task(*recorded_task(*where, settings)),
    )
    found, rows = matching_predictions(stored, data.splits, part), getattr(data.splits, part)
    spec = data.splits.outer.task
    entities = _own_ids(source.tables[spec.entity_table], found.entities)
    columns = dict(entities) if len(entities) > 1 else {spec.entity_col: next(iter(entities.values()))}
    columns[spec.time_col] = rows[spec.time_col].to_pandas() + source.anchor_shift
    labels = rows[spec.target_col].to_pandas()
    given = {"prediction": found.selected, "default_prediction": found.default}
    values = {name: predictions for name, predictions in given.items() if predictions is not None}
    if spec.num_classes:
        names = np.array([*data.classes, None], dtype=object)  # A label outside the classes is -1.
        labels = names[labels]
        values = {name: names[each.argmax(axis=1)] for name, each in values.items()}
        values |= {f"probability_{name}": found.selected[:, code] for code, name in enumerate(data.classes)}
    elif spec.item_table:
        items = source.tables[spec.item_table]
        labels, values = _item_lists(items, labels), {name: _item_lists(items, each) for name, each in values.items()}
    columns[spec.target_col] = labels
    # A column of the user's may itself be called `prediction`.
    return pd.DataFrame(columns | {f"{name}_" if name in columns else name: each for name, each in values.items()})


def _own_ids(table: SourceTable, positions: np.ndarray) -> Mapping[str, pd.Series]:
    """A column for each part of the key."""
    if not table.own_key:
        return {"position": pd.Series(positions)}
    ids = pq.read_table(table.path, columns=list(table.own_key.values())).take(pa.array(positions))
    return {name: ids[stored].to_pandas() for name, stored in table.own_key.items()}


def _item_lists(table: SourceTable, rows: Iterable[np.ndarray]) -> pd.Series:
    """Lists of the items' own ids, without padding. A composite id is a tuple."""
    lists = [np.asarray(row[row >= 0], dtype=np.int64) for row in rows]
    parts = [column.tolist() for column in _own_ids(table, np.concatenate(lists)).values()]
    ids = iter(parts[0] if len(parts) == 1 else zip(*parts, strict=True))
    return pd.Series([[next(ids) for _ in row] for row in lists])
