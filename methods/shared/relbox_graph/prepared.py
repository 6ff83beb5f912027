"""Preparing a database once, and opening it for a model that may have been fitted on an earlier state of it."""

import functools
import pickle
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox_graph.array_files import ArrayFiles
from relbox_graph.cells import Cells
from relbox_graph.columns import ColumnKind, InputColumn, affordable_text, infer_columns, write_column
from relbox_graph.graph import Graph, GraphSchema, write_graph
from relbox_graph.text import TEXT_ENCODER, TextEncoder, load_text_encoder
from relbox_sdk import Context, Database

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
            columns[table].append(write_column(db.table_dict[table], column, _files(folder, table, column), encoder))
    (folder / _LAYOUT).write_bytes(pickle.dumps(Layout(schema, columns)))


class PreparedDatabase:
    """The graph and the cells of a prepared database, in the layout `fitted` or else in its own."""

    def __init__(self, db: Database, context: Context, fitted: Layout | None = None) -> None:
        if db.prepared is None:
            raise ValueError("The database has no prepared folder; call `prepare_database` first.")
        self.layout: Layout = fitted or pickle.loads((db.prepared / _LAYOUT).read_bytes())
        self.graph = Graph(db, db.prepared, self.layout.schema)
        self.cells: dict[str, list[Cells]] = {table: [] for table in self.layout.columns}
        encoder = _lazy_encoder(context)
        # The folder can be deleted once its files are open, because a memory map stays valid.
        with tempfile.TemporaryDirectory() as scratch:
            for table, columns in self.layout.columns.items():
                for column in columns:
                    files = _files(db.prepared, table, column)
                    if not files.path("cells").exists():
                        # In this state of the database the column got another kind or was left out, so encode it now.
                        files = _files(Path(scratch), table, column)
                        write_column(db.table_dict[table], column, files, encoder)
                    self.cells[table].append(Cells(column, files))


def _files(folder: Path, table: str, column: InputColumn) -> ArrayFiles:
    return ArrayFiles(folder, table, column.name, column.kind, column.separator)


def _lazy_encoder(context: Context) -> Callable[[], TextEncoder]:
    return functools.cache(
        lambda: load_text_encoder(
            context.weights[TEXT_ENCODER], max_tokens=context.settings["text_tokens"], device=context.device
        )
    )
