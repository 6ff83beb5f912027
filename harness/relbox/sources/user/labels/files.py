"""Writing the label tables, in which a class is a code and an anchor is the last moment that methods may see."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.spec import limits
from relbox_sdk import TaskType


def find_classes(query: LabelQuery, *seen: LabelRows) -> list[str]:
    """The classes among the labels that methods may see. Whole numbers are in their own order."""
    if query.spec.task_type != TaskType.MULTICLASS_CLASSIFICATION:
        return []
    found = {value for rows in seen if rows.values for value in rows.values.unique().to_pylist()}
    if len(found) > limits.MAX_CLASSES:
        raise query.task.refuse(
            "target_col",
            f"{query.spec.target_col} has {len(found):,} classes, and the limit is {limits.MAX_CLASSES:,}. "
            "Merge the rare ones with CASE, or ask for a recommendation.",
        )
    return sorted(found, key=lambda value: (len(value) if value.isdigit() else np.inf, value))


def write_labels(query: LabelQuery, splits: Mapping[str, LabelRows], classes: list[str], folder: Path) -> None:
    for split, rows in splits.items():
        target = rows.target if rows.values is None else rows.values
        if classes:
            target = pc.index_in(target, pa.array(classes)).fill_null(-1).cast(pa.int64())
        columns = {"time": rows.time - np.timedelta64(query.shift), "entity": rows.entity, "target": target}
        pq.write_table(pa.table(columns), folder / f"{split}.parquet")
