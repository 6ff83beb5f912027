"""Preparing a database once, and opening it for a model, which may have been fitted on an earlier state of it."""

import functools
import pickle
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from relbox_graph.array_files import ArrayFiles
from relbox_graph.cells import Cells
from relbox_graph.columns import ColumnKind, InputColumn, affordable_text, infer_columns
from relbox_graph.encoding import write_column
from relbox_graph.graph import Graph, GraphSchema, write_graph
from relbox_graph.text import TEXT_ENCODER, TextEncoder, load_text_encoder
from relbox_sdk import Context, Database, Table

_LAYOUT = "layout.pickle"


@dataclass(frozen=True)
class Layout:
    """The tables, relations and features that a network is built for."""

    schema: GraphSchema
    columns: Mapping[str, Sequence[InputColumn]]


def prepare(db: Database, folder: Path, context: Context) -> None:
    write_graph(db, folder)
    schema = GraphSchema.of(db)
    inferred = [(table, column) for table in schema.sizes for column in infer_columns(db.table_dict[table])]
    texts = [(table, column.name) for table, column in inferred if column.kind == ColumnKind.TEXT]
    budget = context.settings["text_strings"]
    kept = texts if budget is None else affordable_text(db.table_dict, texts, budget)
    columns: dict[str, list[InputColumn]] = {table: [] for table in schema.sizes}
    encoder = _lazy_encoder(context)
    for table, column in inferred:
        if column.kind == ColumnKind.TEXT and (table, column.name) not in kept:
            print(f"Leaving out the text column {table}.{column.name}: this profile embeds {budget:,} strings.")
        else:
            values = db.table_dict[table].read([column.name])[0]
            columns[table].append(write_column(values, column, _files(folder, table, column), encoder))
    (folder / _LAYOUT).write_bytes(pickle.dumps(Layout(schema, columns)))


class PreparedDatabase:
    """The graph and the cells of a prepared database, in the layout `fitted` or else in its own.

    The database may have grown since it was prepared. Its new rows are encoded in memory, with the layout's statistics.
    """

    def __init__(self, db: Database, context: Context, fitted: Layout | None = None) -> None:
        if db.prepared is None:
            raise ValueError("The database has no prepared folder; call `prepare_database` first.")
        self.folder = db.prepared
        stored: Layout = pickle.loads((self.folder / _LAYOUT).read_bytes())
        self.layout = fitted or stored
        self.graph = Graph(self.folder, stored.schema, self.layout.schema)
        self.cells: dict[str, list[Cells]] = {table: [] for table in self.layout.columns}
        self._encoder = _lazy_encoder(context)
        # The folder can be deleted once its files are open, because a memory map stays valid.
        with tempfile.TemporaryDirectory() as scratch:
            for table, columns in self.layout.columns.items():
                for column in columns:
                    files = _files(self.folder, table, column)
                    if not files.path("cells").exists():
                        # In this state of the database the column got another kind or was left out, so encode it now.
                        files = _files(Path(scratch), table, column)
                        (values,) = _read(db.table_dict[table], [column], 0)
                        write_column(values[: self.graph.sizes[table]], column, files, self._encoder)
                    self.cells[table].append(Cells(column, files))
        self.extend(db)

    def extend(self, db: Database) -> None:
        """Add the rows that `db` has beyond those held so far."""
        before = self.graph.sizes
        self.graph.extend(db)
        for table, cells in self.cells.items():
            if cells and self.graph.sizes[table] > before[table]:
                new = _read(db.table_dict[table], self.layout.columns[table], before[table])
                for each, values in zip(cells, new, strict=True):
                    each.extend(values, self._encoder)


def _read(table: Table, columns: Sequence[InputColumn], start: int) -> list[pa.ChunkedArray]:
    """Each column from row `start` on. One that the table no longer has is all null."""
    present = [column.name for column in columns if column.name in table.schema.names]
    rows = table.read(present, start=start)
    return [
        rows[column.name] if column.name in present else pa.chunked_array([pa.nulls(len(table) - start)])
        for column in columns
    ]


def _files(folder: Path, table: str, column: InputColumn) -> ArrayFiles:
    return ArrayFiles(folder, table, column.name, column.kind, column.separator, str(column.far_from_zero))


def _lazy_encoder(context: Context) -> Callable[[], TextEncoder]:
    return functools.cache(
        lambda: load_text_encoder(
            context.weights[TEXT_ENCODER], max_tokens=context.settings["text_tokens"], device=context.device
        )
    )
