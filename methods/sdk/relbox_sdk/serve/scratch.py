"""The server's folder: stored files, prepared output, and the splits built on them."""

from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from relbox_sdk.tables import Database, Piece, Split, Table
from relbox_sdk.wire import method_pb2 as pb
from relbox_sdk.wire.messages import from_micros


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
            cutoff=from_micros(message.cutoff_micros),
            prepared=self.prepared(message.phase, pb.STAGE_DATABASE),
        )
        return Split(db=database, prepared=self.prepared(message.phase, pb.STAGE_TASK), **labels)

    def advance(self, split: Split, step: pb.Step) -> Split:
        """The split after a step. What the step leaves alone is the same object as before."""
        assert split.test is not None
        db, val, test, cutoff = split.db, split.val, split.test, from_micros(step.cutoff_micros)
        grown = {
            name: db.table_dict[name].grown(
                self._piece(step.tables[name]) if name in step.tables else None,
                Table([self._piece(step.late_links[name])]).read() if name in step.late_links else None,
            )
            for name in {*step.tables, *step.late_links}
        }
        if grown or cutoff != db.cutoff:
            db = replace(db, table_dict={**db.table_dict, **grown}, cutoff=cutoff)
        if step.HasField("labels"):
            val = val.grown(self._piece(step.labels))
        if step.HasField("anchors"):
            keys = test.fkey_col_to_pkey_table
            test = Table(
                [self._piece(step.anchors)], fkey_col_to_pkey_table=keys, time_col=test.time_col, parts=test.parts
            )
        return replace(split, db=db, val=val, test=test)

    def _piece(self, file: pb.Step.File) -> Piece:
        if file.HasField("digest"):
            return self.blob(file.digest)
        return pq.ParquetFile(pa.BufferReader(file.content), pre_buffer=False).read(use_threads=False)

    def _table(self, message: pb.Table, parts: tuple[str, ...] = ()) -> Table:
        return Table(
            [self.blob(message.digest)],
            pkey_col=message.pkey_col if message.HasField("pkey_col") else None,
            time_col=message.time_col if message.HasField("time_col") else None,
            fkey_col_to_pkey_table={key.column: key.parent for key in message.fkeys},
            parts=parts,
        )
