"""A recommendation task's labels, made from the database by RelBench's rule.

Published labels hold positions in the published tables, so they do not fit another snapshot of the database.
"""

import datetime
from collections.abc import Mapping
from pathlib import Path

import duckdb

from relbox.tasks.task_data import SourceTable
from relbox_sdk import Task


def write_labels(
    visits: str,
    task: Task,
    tables: Mapping[str, SourceTable],
    cutoffs: tuple[datetime.datetime, datetime.datetime],
    folder: Path,
) -> list[str]:
    """Write the three label files. The query `visits` gives rows of a time, an entity and an item.

    Validation and test have one anchor each, at their cut-off. Training anchors go back from there, a window apart.
    """
    with duckdb.connect() as connection:
        for name, table in tables.items():
            connection.read_parquet(str(table.path)).create_view(name)
        connection.execute(f"CREATE TABLE visits(moment, entity, item) AS {visits}")
        [(first,)] = connection.sql("SELECT min(moment) FROM visits").fetchall()
        windows = (cutoffs[0] - first) // task.timedelta
        train = [cutoffs[0] - task.timedelta * step for step in range(1, windows + 1)]
        anchors = {"train": train, "val": [cutoffs[0]], "test": [cutoffs[1]]}
        for part, times in anchors.items():
            connection.sql(
                f"""SELECT anchor AS "{task.time_col}", entity AS "{task.entity_col}",
                      list(DISTINCT item ORDER BY item) AS "{task.target_col}"
                    FROM unnest($times) AS anchors(anchor) JOIN visits ON moment > anchor AND moment <= anchor + $window
                    GROUP BY ALL ORDER BY ALL""",
                params={"times": times, "window": task.timedelta},
            ).write_parquet(str(folder / f"{part}.parquet"))
    return list(anchors)
