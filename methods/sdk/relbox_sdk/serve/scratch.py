"""The server's folder: stored files, prepared output, and the splits built on them."""

import datetime
from dataclasses import dataclass
from pathlib import Path

from relbox_sdk.tables import Database, Split, Table
from relbox_sdk.task import Task, TaskType
from relbox_sdk.wire import method_pb2 as pb


@dataclass(frozen=True)
class Scratch:
    root: Path

    @property
    def inputs(self) -> Path:
        return self.root / "inputs"

    def blob(self, digest: str) -> Path:
        return self.inputs / digest

    def prepared(self, phase: int, stage: int) -> Path:
        return self.inputs / f"prepared-{phase}-{stage}"

    def stamps(self) -> dict[Path, tuple[int, int]]:
        """Changes with any edit of an input: a process cannot set a file's change time back."""
        found = ((path, path.lstat()) for path in self.inputs.rglob("*"))
        return {path: (status.st_size, status.st_ctime_ns) for path, status in found}

    def open_split(self, message: pb.Split) -> Split:
        labels = {table.name: self._table(table, parts=(table.name,)) for table in message.labels}
        database = Database(
            table_dict={table.name: self._table(table) for table in message.tables},
            cutoff=datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=message.cutoff_micros),
            prepared=self.prepared(message.phase, pb.STAGE_DATABASE),
        )
        return Split(db=database, prepared=self.prepared(message.phase, pb.STAGE_TASK), **labels)

    def _table(self, message: pb.Table, parts: tuple[str, ...] = ()) -> Table:
        return Table(
            [self.blob(message.digest)],
            pkey_col=message.pkey_col if message.HasField("pkey_col") else None,
            time_col=message.time_col if message.HasField("time_col") else None,
            fkey_col_to_pkey_table={key.column: key.parent for key in message.fkeys},
            parts=parts,
        )


def open_task(message: pb.Task) -> Task:
    return Task(
        task_type=TaskType(pb.TaskType.Name(message.task_type).removeprefix("TASK_TYPE_").lower()),
        entity_table=message.entity_table,
        entity_col=message.entity_col,
        time_col=message.time_col,
        target_col=message.target_col,
        timedelta=datetime.timedelta(microseconds=message.window_micros),
    )
