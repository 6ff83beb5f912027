"""Giving entities, items and classes the positions that they had when a saved predictor was fitted."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.user.built import read_parquet
from relbox.sources.user.loading import cached
from relbox.tasks.censor import count_rows
from relbox.tasks.task_data import TaskData

KEY_SEPARATOR = "\x1f"


def id_texts(ids: pa.Array) -> pa.Array:
    """Ids as text, so that they compare equal across versions of a file whose key has changed type."""
    if pa.types.is_struct(ids.type):
        return pc.binary_join_element_wise(*map(id_texts, ids.flatten()), pa.scalar(KEY_SEPARATOR, pa.large_string()))
    if _is_binary(ids):
        return pa.array([key.hex() for key in ids.to_pylist()], pa.large_string())
    texts = ids.cast(pa.large_string())
    return pc.replace_substring_regex(texts, r"( 00:00:00)?\.0+$", "") if pa.types.is_timestamp(ids.type) else texts


def keep_classes(data: TaskData, known: Sequence[str]) -> TaskData:
    """The data with the codes of the `known` classes. Any other class is -1."""
    codes = np.array([known.index(each) if each in known else -1 for each in data.classes])
    train, val = (_moved(rows, [data.task.target_col], codes) for rows in (data.train, data.val))
    task = dataclasses.replace(data.task, num_classes=len(known))
    return dataclasses.replace(data, task=task, classes=known, train=train, val=val)


def keep_positions(
    data: TaskData, name: str, ids: pa.Array, known: pa.Array | None, settings: Settings
) -> tuple[TaskData, pa.Array, np.ndarray]:
    """The data with the `known` rows of a table first and in order, its ids, and each row's new position.

    `ids` has every row of the table. The returned ones end with those that exist at the test cut-off.
    """
    existing, known = count_rows(data.tables[name], data.test_cutoff), ids[:0] if known is None else known
    known = _without_escapes(known, ids)
    found = pc.index_in(id_texts(known), id_texts(ids)).fill_null(-1).to_numpy().astype(np.int64)
    if np.array_equal(found, np.arange(len(known))):
        return data, ids[: max(existing, len(known))], np.arange(len(ids))
    if not (found >= 0).any():
        raise RelboxError(
            f"None of the {len(known):,} ids that the predictor was fitted on, such as {known[0].as_py()!r}, is in "
            f"{name} now. Use it on a later state of the same database, or fit a new one."
        )
    newcomers = np.setdiff1d(np.arange(len(ids)), found)
    order = np.concatenate([found, newcomers])
    moved = np.empty(len(ids), np.int64)
    moved[order[order >= 0]] = np.flatnonzero(order >= 0)
    affected = {other: table for other, table in data.tables.items() if other == name or name in table.fkeys.values()}

    def build(folder: Path) -> list[str]:
        findings: list[str] = []
        for index, (other, table) in enumerate(affected.items()):
            with pq.ParquetFile(table.path) as file:
                batches = file.iter_batches()
                if other == name:
                    rows, findings = _entities(data, name, order, known)
                    batches = rows.to_batches()
                keys = [column for column, parent in table.fkeys.items() if parent == name]
                schema = pa.schema(field.with_nullable(True) for field in file.schema_arrow)
                with pq.ParquetWriter(folder / f"{index}.parquet", schema) as writer:
                    for batch in batches:
                        writer.write_table(_moved(pa.Table.from_arrays(batch.columns, schema=schema), keys, moved))
        return findings

    stamps = [files.file_stamp(table.path) for table in affected.values()]
    key = ["renumbered", stamps, name, data.test_cutoff, hashlib.sha256(order.data).hexdigest()]
    folder, findings = cached(settings, key, list[str], build)
    rewritten = {
        other: dataclasses.replace(table, path=folder / f"{index}.parquet")
        for index, (other, table) in enumerate(affected.items())
    }
    roles = {data.task.entity_col: data.task.entity_table, data.task.target_col: data.task.item_table}
    keys = [column for column, table in roles.items() if table == name]
    train, val = (_moved(rows, keys, moved) for rows in (data.train, data.val))
    data = dataclasses.replace(
        data, tables={**data.tables, **rewritten}, train=train, val=val, findings=(*data.findings, *findings)
    )
    added = ids.take(newcomers[newcomers < existing])
    if known.type != added.type:
        known, added = _as_text(known), _as_text(added)
    return data, pa.concat_arrays([known, added]), moved


def _without_escapes(known: pa.Array, ids: pa.Array) -> pa.Array:
    r"""A predictor of format 1 holds binary ids as text, such as `\xFFa`."""
    if pa.types.is_struct(known.type) and pa.types.is_struct(ids.type):
        parts = map(_without_escapes, known.flatten(), ids.flatten())
        return pa.StructArray.from_arrays(list(parts), known.type.names)
    if _is_binary(ids) and not _is_binary(known) and not pc.any(pc.is_in(id_texts(known), id_texts(ids))).as_py():
        texts = id_texts(known).to_pylist()
        return pa.array([text.encode().decode("unicode_escape").encode("latin-1") for text in texts], ids.type)
    return known


def _is_binary(ids: pa.Array) -> bool:
    return pa.types.is_binary(ids.type) or pa.types.is_large_binary(ids.type)


def _as_text(ids: pa.Array) -> pa.Array:
    if pa.types.is_struct(ids.type):
        return pa.StructArray.from_arrays([_as_text(part) for part in ids.flatten()], ids.type.names)
    return id_texts(ids).cast(pa.string())


def _moved(rows: pa.Table, keys: list[str], moved: np.ndarray) -> pa.Table:
    for key in keys:
        old = rows[key].combine_chunks()
        is_list = pa.types.is_list(old.type)
        new = pa.ListArray.from_arrays(old.offsets, pc.take(moved, old.values)) if is_list else pc.take(moved, old)
        rows = rows.set_column(rows.column_names.index(key), key, new)
    return rows


def _entities(data: TaskData, name: str, order: np.ndarray, known: pa.Array) -> tuple[pa.Table, list[str]]:
    """The table in `order`, where -1 stands for an empty row that holds a deleted one's place."""
    table, deleted = data.tables[name], order < 0
    rows = read_parquet(table.path).take(pa.array(order, mask=deleted))
    rows = rows.set_column(rows.column_names.index(table.pkey_col), table.pkey_col, pa.array(np.arange(len(order))))
    findings = []
    if deleted.any():
        findings.append(
            f"{name}: {deleted.sum():,} rows that the predictor knows are gone; empty rows hold their places."
        )
    if not table.time_col:
        return rows, findings
    # Censoring needs the table sorted by time.
    times = pc.fill_null_backward(pc.fill_null_forward(rows[table.time_col])).to_numpy()
    rising = np.maximum.accumulate(times)
    late = (rising > times) & ~deleted
    hidden = late & (rising > np.datetime64(data.test_cutoff)) & (times <= np.datetime64(data.test_cutoff))
    if late[: len(known)].any() or hidden.any():
        raise RelboxError(
            f"{name}.{table.time_col} has changed since the predictor was fitted, so its rows are in another order "
            f"(first at the id {known[min(int(late.argmax()), len(known) - 1)].as_py()!r}). Fit a new predictor."
        )
    if late.any():
        findings.append(
            f"{name}: {late.sum():,} new rows are dated before the newest one that the predictor knows. "
            "Methods see them as dated with that one."
        )
    return rows.set_column(rows.column_names.index(table.time_col), table.time_col, pa.array(rising)), findings
