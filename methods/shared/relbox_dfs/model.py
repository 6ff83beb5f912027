"""The base class of models on synthesised features: computed once in `prepare`, read by every trial."""

import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.features import Feature
from relbox_dfs.store import ColumnStore
from relbox_dfs.synthesis import synthesise
from relbox_sdk import Model, Refit, Split, Table, Task
from relbox_sdk.children import nanoseconds

_CALENDAR = {"year": pc.year, "month": pc.month, "day": pc.day, "weekday": pc.day_of_week}


class FeatureModel(Model):
    """Each profile must set `prepared_depth`, the greatest depth that a configuration may ask for."""

    sees_anchor_time = False
    _chosen: list[Feature] | None = None

    def prepare(self, task: Task, split: Split, folder: Path) -> None:
        store = self._store(task, split)
        features = synthesise(store, task.entity_table, self.context.settings["prepared_depth"])
        parts = {name: part for name in ("train", "val", "test") if (part := getattr(split, name)) is not None}
        anchors = pa.concat_tables(part.read([task.entity_col, task.time_col]) for part in parts.values())
        files = {feature: f"{number}.npy" for number, feature in enumerate(features)}
        engine = FeatureEngine(store, self.context.threads)
        for feature, values in engine.compute(features, anchors[0].to_numpy(), nanoseconds(anchors[1])):
            np.save(folder / files[feature], values)
        ends = np.cumsum([len(part) for part in parts.values()])
        spans = {name: (end - len(part), end) for (name, part), end in zip(parts.items(), ends, strict=True)}
        (folder / "index.pickle").write_bytes(pickle.dumps((task, files, spans)))

    def features(self, table: Table, max_depth: int, rows: ArrayLike | None = None) -> pa.Table:
        """The finished features of a part of the split, in its order, or of the row positions `rows`, in theirs.

        Numbers are floats, null where missing, and come first; categories are dictionaries of strings. The first call
        fixes the features, so that a saved model gets the same columns on newer data.
        """
        split = self.context.split
        assert split and split.prepared
        task, files, spans = pickle.loads((split.prepared / "index.pickle").read_bytes())
        if max_depth > self.context.settings["prepared_depth"]:
            raise ValueError(f"max_depth is {max_depth}, but this profile prepares less; use a deeper profile.")
        if self._chosen is None:
            self._chosen = list(files)
        wanted = [feature for feature in self._chosen if feature.steps < max_depth]
        positions = np.arange(len(table)) if rows is None else np.asarray(rows, dtype=np.int64)
        entities, times = table.read([task.entity_col, task.time_col]).take(positions).columns

        stored = np.concatenate([np.arange(*spans[part]) for part in table.parts])[positions]
        values = {each: np.load(split.prepared / files[each], "r")[stored] for each in wanted if each in files}
        # On newer data a column may have gained categories, so that `prepare` chose other features than the fit had.
        if missing := [feature for feature in wanted if feature not in files]:
            engine = FeatureEngine(self._store(task, split), self.context.threads)
            values.update(engine.compute(missing, entities.to_numpy(), nanoseconds(times)))
        return _finish(task, {feature: values[feature] for feature in wanted}, entities, times)

    def _store(self, task: Task, split: Split) -> ColumnStore:
        union = split.test is not None and self.refit == Refit.UNION
        return ColumnStore(split.db, task, split.train_and_val if union else split.train)


def _finish(
    task: Task, values: dict[Feature, np.ndarray], entities: pa.ChunkedArray, times: pa.ChunkedArray
) -> pa.Table:
    cutoff = nanoseconds(times).astype(np.float64)
    numbers = {task.time_col: pa.array(cutoff)}
    numbers |= {f"{task.time_col}.{name}": part(times).cast(pa.float32()) for name, part in _CALENDAR.items()}
    categories = {task.entity_col: entities.cast(pa.string()).combine_chunks().dictionary_encode()}
    for feature, column in values.items():
        name = f"{task.entity_table}.{feature.name}"
        if feature.column and feature.kind == "category":
            codes = pa.array(column, from_pandas=True).cast(pa.int32())
            categories[name] = pa.DictionaryArray.from_arrays(codes, pa.array(feature.column.categories, pa.string()))
        else:
            numbers[name] = pa.array(cutoff - column if feature.kind == "time" else column, from_pandas=True)
    return pa.table(numbers | categories)
