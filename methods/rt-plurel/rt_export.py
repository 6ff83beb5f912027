"""Writing a split in the layout that relational-transformer reads, and turning it into that library's tensors."""

import datetime
import json
import tempfile
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml
from rt_recipe import EMBEDDER

from relbox_sdk import Database, Split, Table, Task

DATABASE = "database"
MOST_FOREIGN_KEYS = 5
"""A limit compiled into the sampler, which drops every anchor whose context meets a row with more."""
_READABLE = (
    pa.types.is_boolean,
    pa.types.is_integer,
    pa.types.is_timestamp,
    pa.types.is_date,
    pa.types.is_duration,
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_list,
    pa.types.is_large_list,
)


@dataclass(frozen=True)
class Phase:
    """One split as the library sees it: rows to learn from, and rows to score."""

    task: Task
    split: Split

    @property
    def fitted(self) -> Table:
        return self.split.train if self.split.test is None else self.split.train_and_val

    @property
    def scored_part(self) -> str:
        return "val" if self.split.test is None else "test"

    @property
    def scored(self) -> Table:
        return getattr(self.split, self.scored_part)

    @property
    def scored_order(self) -> np.ndarray:
        """The order of export. The sampler seeds by position, which must not follow the caller's order."""
        keys = [(self.task.time_col, "ascending"), (self.task.entity_col, "ascending")]
        return pc.sort_indices(self.scored.arrow, keys).to_numpy()

    @property
    def label_table(self) -> str:
        name = "task"
        while name in self.split.db.table_dict:
            name += "_"
        return name

    @property
    def cutoff_seconds(self) -> int:
        return (self.split.db.cutoff - datetime.datetime(1970, 1, 1)) // datetime.timedelta(seconds=1)


def preprocess(phase: Phase, folder: Path, *, embedder: Path, device: str, placeholder: float = 0.0) -> None:
    """Fill `folder`, the library's `pre_dir`. Test rows need some label, and get `placeholder`."""
    from rt.rustler import preprocess as convert

    with tempfile.TemporaryDirectory() as export:
        _write_database(phase.split.db, Path(export))
        _write_labels(phase, Path(export, "tasks", phase.label_table), placeholder)
        convert(export, str(folder), source=DATABASE, skip_tasks=False)
    _embed(folder / DATABASE, embedder, device)


def _write_database(db: Database, folder: Path) -> None:
    (folder / "db").mkdir()
    tables = {}
    for name, table in db.table_dict.items():
        keys = list(table.fkey_col_to_pkey_table.items())
        surplus = [column for column, _ in keys[MOST_FOREIGN_KEYS:]]
        if surplus:
            print(f"RT reads {MOST_FOREIGN_KEYS} foreign keys a table, so {name} loses {', '.join(surplus)}.")
        pq.write_table(_readable(table.read().drop_columns(surplus)), folder / "db" / f"{_stem(name)}.parquet")
        parents = {column: _stem(parent) for column, parent in keys[:MOST_FOREIGN_KEYS]}
        tables[_stem(name)] = {"pkey": table.pkey_col, "time_col": table.time_col, "fkeys": parents}
    (folder / "manifest.yaml").write_text(yaml.safe_dump({"name": DATABASE, "tables": tables}))


def _stem(table_name: str) -> str:
    return urllib.parse.quote(table_name, safe=" ")


def _readable(rows: pa.Table) -> pa.Table:
    """Leave out what the converter would abort on: infinities, and types such as structs."""
    columns = {}
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            numbers = column.cast(pa.float64())
            columns[name] = pc.if_else(pc.is_finite(numbers), numbers, None)
        elif any(accepts(column.type) for accepts in _READABLE):
            columns[name] = column
    return pa.table(columns)


def _write_labels(phase: Phase, folder: Path, placeholder: float) -> None:
    task = phase.task
    folder.mkdir(parents=True)
    fitted = phase.fitted.arrow
    scored = phase.scored.arrow.take(phase.scored_order)
    schema = pa.schema({task.time_col: pa.timestamp("ns"), task.entity_col: pa.int64(), task.target_col: pa.float64()})
    # Contexts reach up to the cut-off inclusive, so a scored row dated on it would show its label, true or
    # placeholder, to every later one. A second later it is out of reach, and still sees the same database.
    times = pc.add(scored[task.time_col], pa.scalar(datetime.timedelta(seconds=1), pa.duration("ns")))
    labels = scored[task.target_col] if phase.scored_part == "val" else np.full(len(scored), placeholder)
    scored = pa.table([times, scored[task.entity_col], labels], names=schema.names)
    for part, rows in [("train", fitted), (phase.scored_part, scored)]:
        pq.write_table(rows.select(schema.names).cast(schema), folder / f"{part}.parquet")
    manifest = {
        "name": phase.label_table,
        "kind": "forecast",
        "task_type": task.task_type.value,
        "entity_table": _stem(task.entity_table),
        "entity_col": task.entity_col,
        "target_col": task.target_col,
        "time_col": task.time_col,
    }
    (folder / "manifest.yaml").write_text(yaml.safe_dump(manifest))


def _embed(folder: Path, embedder: Path, device: str) -> None:
    # The library's own step names the encoder by its hub id, and a method has no network.
    from ml_dtypes import bfloat16
    from rt.preprocess import update_meta_with_embeddings
    from sentence_transformers import SentenceTransformer

    precision = {"dtype": "float32" if device == "cpu" else "bfloat16"}
    encoder = SentenceTransformer(str(embedder), device=device, local_files_only=True, model_kwargs=precision)
    texts = json.loads((folder / "text.json").read_bytes())
    chunk = 100_000
    with (folder / f"text_emb_{EMBEDDER}.bin").open("wb") as file:
        for start in range(0, len(texts), chunk):
            vectors = encoder.encode(texts[start : start + chunk], batch_size=512)
            file.write(vectors.astype(bfloat16).tobytes())
    update_meta_with_embeddings(folder, EMBEDDER, vectors.shape[1])
