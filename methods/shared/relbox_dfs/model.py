"""The base class of models on synthesised features: computed once in `prepare`, read by every trial."""

import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.features import Feature
from relbox_dfs.steps import by_entity, end_of, open_engine
from relbox_dfs.synthesis import synthesise
from relbox_dfs.words import Wording, Words, about_anchor
from relbox_sdk import Model, Refit, Split, Table, Task
from relbox_sdk.children import nanoseconds

_CALENDAR = {"year": pc.year, "month": pc.month, "day": pc.day, "weekday": pc.day_of_week}
# XGBoost refuses the first three of these characters in a feature's name, and LightGBM the last five.
_REFUSED = str.maketrans('<[]{}",:>', "(()()___)")
_DAY = 86_400e9


class FeatureModel(Model):
    """Each profile must set `prepared_depth`, the greatest depth that a configuration may ask for."""

    sees_anchor_time = False
    _chosen: list[Feature] | None = None

    def prepare(self, task: Task, split: Split, folder: Path) -> None:
        engine = self._engine(task, split)
        features = synthesise(engine.store, task.entity_table, self.context.settings["prepared_depth"])
        parts = {name: part for name in ("train", "val", "test") if (part := getattr(split, name)) is not None}
        anchors = pa.concat_tables(part.read([task.entity_col, task.time_col]) for part in parts.values())
        entities, cutoffs = anchors[0].to_numpy(), _cutoffs(task, anchors[1])
        files = {feature: f"{number}.npy" for number, feature in enumerate(features)}
        for feature, values in engine.compute(features, entities, cutoffs):
            np.save(folder / files[feature], values)
        np.save(folder / "anchors.npy", [entities, cutoffs])
        ends = np.cumsum([len(part) for part in parts.values()])
        spans = {name: (end - len(part), end) for (name, part), end in zip(parts.items(), ends, strict=True)}
        (folder / "index.pickle").write_bytes(pickle.dumps((task, files, spans)))

    def features(self, table: Table, max_depth: int, rows: ArrayLike | None = None) -> pa.Table:
        """The finished features of a table of anchors, in its order, or of the row positions `rows`, in theirs.

        Numbers are floats, null where missing, and come first; categories are dictionaries of strings. The first call
        fixes the features, so that a saved model gets the same columns on newer data.
        """
        split = self.context.split
        assert split and split.prepared
        if max_depth > self.context.settings["prepared_depth"]:
            raise ValueError(f"max_depth is {max_depth}, but this profile prepares less; use a deeper profile.")
        task, files, spans = self._index()
        wanted = self._wanted(max_depth)
        positions = np.arange(len(table)) if rows is None else np.asarray(rows, dtype=np.int64)
        keys, times = table.read([task.entity_col, task.time_col]).take(positions).columns
        entities, cutoffs = keys.to_numpy(), _cutoffs(task, times)

        # `prepare` has seen neither the anchors of later steps nor, on newer data, all the features of the fit.
        values = {}
        stored = np.concatenate([np.arange(0), *(np.arange(*spans[part]) for part in table.parts)])
        if len(stored) == len(table):
            stored = stored[positions]
            if np.array_equal(np.load(split.prepared / "anchors.npy", "r")[:, stored], [entities, cutoffs]):
                values = {each: np.load(split.prepared / files[each], "r")[stored] for each in wanted if each in files}
        if missing := [feature for feature in wanted if feature not in values]:
            values.update(zip(missing, self._compute(task, split, missing, entities, cutoffs), strict=True))
        return _finish(task, {feature: values[feature] for feature in wanted}, keys, times)

    def wordings(self, max_depth: int, predicted_class: int | None = None) -> dict[str, Wording]:
        """For each column of `features`, how to say its value, a category's being its position in the dictionary."""
        assert self.context.split
        task = self._index()[0]
        words = Words(self._engine(task, self.context.split).store, predicted_class)
        own = [about_anchor(part) for part in (None, *_CALENDAR)]
        own += [] if task.per_event else [words.about_entity()]
        wanted = self._wanted(max_depth)
        return dict(zip(_names(task, wanted), [*own, *(words.wording(each, _DAY) for each in wanted)], strict=True))

    def _index(self) -> tuple[Task, dict[Feature, str], dict[str, tuple[int, int]]]:
        assert self.context.split and self.context.split.prepared
        return pickle.loads((self.context.split.prepared / "index.pickle").read_bytes())

    def _wanted(self, max_depth: int) -> list[Feature]:
        if self._chosen is None:
            self._chosen = list(self._index()[1])
        return [feature for feature in self._chosen if feature.steps < max_depth]

    def _compute(
        self, task: Task, split: Split, features: list[Feature], entities: np.ndarray, cutoffs: np.ndarray
    ) -> Sequence[np.ndarray]:
        engine, end = self._engine(task, split), end_of(split.db)

        def compute(rows: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
            values = dict(engine.compute(features, rows, times))
            return [values[feature] for feature in features]

        if task.history == "rolling" or np.any(cutoffs <= end):
            return compute(entities, cutoffs)
        # Every anchor after the end of a frozen database sees all of it.
        return by_entity(
            engine.store, tuple(features), entities, lambda rows: compute(rows, np.full(len(rows), end + 1))
        )

    def _engine(self, task: Task, split: Split) -> FeatureEngine:
        with_val = task.history == "rolling" or (split.test is not None and self.refit == Refit.UNION)
        labels = (split.train, split.val) if with_val else (split.train,)
        return open_engine(self.context, split.db, task, *labels, hides_anchor_time=not task.per_event)


def _cutoffs(task: Task, anchors: pa.ChunkedArray) -> np.ndarray:
    """The engine shows the rows before a cut-off. An event must see its own row, and those dated with it."""
    return nanoseconds(anchors) + task.per_event


def _names(task: Task, features: Iterable[Feature]) -> list[str]:
    """The names of the anchor's columns, then of the features. A repeated name gets a number."""
    anchor = [task.time_col, *(f"{task.time_col}.{part}" for part in _CALENDAR)]
    anchor += [] if task.per_event else [task.entity_col]
    names: dict[str, None] = {}
    for name in [*anchor, *(f"{task.entity_table}.{feature.name}" for feature in features)]:
        name = name.translate(_REFUSED)
        while name in names:
            name += f" {len(names)}"
        names[name] = None
    return list(names)


def _finish(
    task: Task, values: dict[Feature, np.ndarray], entities: pa.ChunkedArray, times: pa.ChunkedArray
) -> pa.Table:
    cutoff = nanoseconds(times).astype(np.float64)
    columns = [pa.array(cutoff), *(part(times).cast(pa.float32()) for part in _CALENDAR.values())]
    # An event's key is never met again, so nothing can be learnt from it.
    columns += [] if task.per_event else [entities.cast(pa.string()).combine_chunks().dictionary_encode()]
    for feature, column in values.items():
        if feature.column and feature.kind == "category":
            codes = pa.array(column, from_pandas=True).cast(pa.int32())
            columns.append(pa.DictionaryArray.from_arrays(codes, pa.array(feature.column.categories, pa.string())))
        else:
            columns.append(pa.array(cutoff - column if feature.kind == "time" else column, from_pandas=True))
    named = zip(_names(task, values), columns, strict=True)
    return pa.table(dict(sorted(named, key=lambda pair: pa.types.is_dictionary(pair[1].type))))
