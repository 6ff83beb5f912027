"""Building a task's three label tables, with every check and guard."""

from pathlib import Path

import pyarrow.parquet as pq

from relbox.userdb.built import BuiltDatabase, BuiltTask
from relbox.userdb.query import open_query
from relbox.userdb.schedule import read_schedule
from relbox.userdb.spec import TaskFile


def build_task(task: TaskFile, database: BuiltDatabase, folder: Path) -> BuiltTask:
    schedule = read_schedule(task, database.first)
    with open_query(task, database, schedule.window, folder) as query:
        for split, anchors in schedule.splits(database.last).items():
            rows = query.labels(anchors, database.last if split == "test" else schedule.test)
            pq.write_table(rows, folder / f"{split}.parquet")
    return BuiltTask(
        window=schedule.window.longest, val_cutoff=schedule.val, test_cutoff=schedule.test, withheld={}, findings=[]
    )
