"""relboost for a probability, a number or a class: features over the task's own time scale, and an ensemble."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from relboost_candidates import Candidates
from relboost_ensemble import Ensemble
from relboost_examples import PAST_LABELS, Examples
from relboost_matrix import DAY, Views, compute, prediction_views, training_views
from relboost_screening import steady_columns, useful_columns

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.features import LABELS, Aggregate, Attribute, Feature, ForeignKey
from relbox_dfs.reasons import explanations
from relbox_dfs.steps import by_entity, end_of
from relbox_dfs.store import ColumnStore
from relbox_dfs.words import Wording, Words, about_anchor, number
from relbox_sdk import Database, Explanation, Split, Table, TaskType
from relbox_sdk.children import nanoseconds
from relbox_sdk.precision import origin_of

_MAX_CANDIDATES = 800
_SCREENED_EXAMPLES = 60_000
_PREDICTION_ROWS = 500_000
_EXPLAINED_OUTPUTS = 20_000
_OF_THE_ANCHOR = [
    Wording(
        "days from the end of the database to the anchor", lambda days: f"the data ends {number(days)} days earlier"
    ),
    about_anchor("weekday"),
    about_anchor("month"),
]
_CALENDAR = [(pc.day_of_week, 7 * DAY), (pc.month, 365 * DAY)]
"""Each part of the date, and its cycle."""


class Forecaster:
    """It learns under the conditions in which it will be used: on a frozen database, also from stale views of it."""

    def __init__(self, engine: FeatureEngine, inner: Split, outer: Split, max_examples: int, seed: int) -> None:
        store, task, threads = engine.store, engine.store.task, engine.threads
        rng, labels, candidates = np.random.default_rng(seed), outer.train_and_val, Candidates(store, task)
        targets = labels.numpy(task.target_col)
        # Labels far from zero are counted from the lowest, where a long tail starts.
        self.origin = float(targets.min()) if task.task_type == TaskType.REGRESSION and origin_of(targets) else 0.0
        self.features = list(dict.fromkeys([_past_labels(store, self.origin), *candidates.choose(_MAX_CANDIDATES)]))
        # A part of the date can be learnt if the window is short beside its cycle, and the labels cover two cycles.
        window, history = task.timedelta.total_seconds() * 1e9, np.ptp(store.times(LABELS))
        self.is_seasonal = [2 * window <= cycle <= history / 2 for _, cycle in _CALENDAR]

        # The validation anchors show how long after the end of a database its predictions are made.
        delays = nanoseconds(inner.val.read([task.time_col])[0]) - end_of(inner.db)
        unlabelled = 0 if task.per_event else max(0, end_of(outer.db) - int(store.times(LABELS).max()))
        label_lag = round(unlabelled / candidates.horizon) * candidates.horizon
        rows, staleness = _draw(len(labels), np.sort(delays[delays > 0]), max_examples, rng)
        views, rows = training_views(store, task, labels, rows, staleness, label_lag)
        targets, size = (targets if task.num_classes else targets - self.origin)[rows], len(np.unique(rows))

        def examples(chosen: np.ndarray | slice) -> Examples:
            part = views[chosen]
            categorical = [False, True, False, *(feature.kind == "category" for feature in self.features)]
            return Examples(
                matrix=self._matrix(engine, part),
                categorical=np.array(categorical),
                labels=targets[chosen],
                entities=part.entities,
                times=part.times,
                horizon=candidates.horizon,
                task=task,
                copies=len(views) / size,
            )

        sample = examples(np.sort(rng.permutation(len(views))[:_SCREENED_EXAMPLES]))
        steady = steady_columns(sample, self.features)
        sample = sample.columns(steady)
        columns = useful_columns(sample, size, seed, threads)
        self.features = [self.features[column - PAST_LABELS] for column in steady[columns][PAST_LABELS:]]
        if len(views) > _SCREENED_EXAMPLES:
            sample, columns = examples(slice(None)), np.arange(len(columns))
        self.ensemble = Ensemble(sample, columns, seed, threads)

    def predict(self, engine: FeatureEngine, db: Database, table: Table) -> np.ndarray:
        task = engine.store.task
        views = prediction_views(engine.store, task, end_of(db), table)
        predictions = np.empty((len(views), *task.kind.shape(task)))
        # In order of entity, so that each entity's rows are read for one chunk only.
        order = np.argsort(views.entities, kind="stable")
        for start in range(0, len(order), _PREDICTION_ROWS):
            rows = order[start : start + _PREDICTION_ROWS]
            predictions[rows] = self.ensemble.predict(self._step_matrix(engine, views[rows]))
        return predictions + self.origin if task.task_type == TaskType.REGRESSION else predictions.clip(0, 1)

    def explain(self, engine: FeatureEngine, db: Database, table: Table) -> list[Explanation]:
        @functools.cache
        def wordings(predicted_class: int) -> list[Wording]:
            return [*_OF_THE_ANCHOR, *map(Words(engine.store, predicted_class).wording, self.features)]

        task, explained = engine.store.task, []
        views, size = prediction_views(engine.store, task, end_of(db), table), task.kind.width(task)
        for start in range(0, len(views), step := 1 + _EXPLAINED_OUTPUTS // size):
            part = views[start : start + step]
            bases, effects, classes = self.ensemble.effects(self._matrix(engine, part))
            values = self._matrix(engine, part, scaled=False)
            explained += explanations(wordings, values, bases + self.origin, effects, classes)
        return explained

    def notes(self, store: ColumnStore) -> dict[str, Any]:
        names = [_OF_THE_ANCHOR[0].topic, "the weekday", "the month", *map(Words(store).name, self.features)]
        return {
            "top_features": top_features(names, self.ensemble.gains),
            "members": {name: round(weight, 4) for name, weight in self.ensemble.weights.items()},
            "holdout_error": self.ensemble.holdout_error,
        }

    def _matrix(self, engine: FeatureEngine, views: Views, scaled: bool = True) -> np.ndarray:
        matrix = np.empty((len(views), PAST_LABELS + len(self.features)), np.float32, order="F")
        compute(engine, self.features, views, out=matrix[:, PAST_LABELS:], scaled=scaled)
        return self._with_anchors(matrix, views)

    def _with_anchors(self, matrix: np.ndarray, views: Views) -> np.ndarray:
        matrix[:, 0] = (views.times - views.rows_until) / DAY
        # An anchor may be a microsecond before midnight, and then stands for the next day.
        dates = pa.array(views.times + 1000, pa.timestamp("ns"))
        for column, ((part, _), is_used) in enumerate(zip(_CALENDAR, self.is_seasonal, strict=True), 1):
            matrix[:, column] = part(dates).to_numpy() if is_used else 0
        return matrix

    def _step_matrix(self, engine: FeatureEngine, views: Views) -> np.ndarray:
        """The same as `_matrix`, and cheaper where step after step sees the same end of the database."""
        if np.ptp(views.rows_until):
            return self._matrix(engine, views)
        ends = int(views.rows_until[0]), int(views.labels_until[0])

        def at_end(entities: np.ndarray) -> list[np.ndarray]:
            rows_until, labels_until = (np.full(len(entities), end) for end in ends)
            return [self._matrix(engine, Views(entities, rows_until, rows_until, labels_until))]

        (matrix,) = by_entity(engine.store, ends, views.entities, at_end)
        return self._with_anchors(matrix, views)


def top_features(names: list[str], gains: np.ndarray) -> list[dict[str, Any]]:
    return [
        {"feature": names[column], "share": round(float(gains[column] / gains.sum()), 4)}
        for column in np.argsort(-gains, kind="stable")[:15]
        if gains[column] > 0
    ]


def _past_labels(store: ColumnStore, origin: float) -> Feature:
    """The mean of the entity's past labels. An event has none, and takes those of its most specific parent."""
    task, links = store.task, store.event_links
    label = store.class_attributes()[1][0] if task.num_classes else Attribute(LABELS, task.target_col, origin=origin)
    if not links:
        return Feature(Aggregate("mean", (ForeignKey(LABELS, task.entity_col, task.entity_table),), Feature(label)))
    up = max(links, key=lambda link: store.sizes[link.parent])
    return Feature(Aggregate("mean", (links[up],), Feature(label)), (up,))


def _draw(labels: int, delays: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Label rows, each once with a fresh database and again with stale ones, spread evenly over the sorted `delays`."""
    stale = int(np.clip(_SCREENED_EXAMPLES // labels - 1, 1, 5)) if len(delays) else 0
    rows = np.sort(rng.permutation(labels)[: most // (1 + stale)])
    offsets = rng.random(len(rows))
    staleness = [np.zeros(len(rows), np.int64)]
    staleness += [delays[((offsets + copy) / stale * len(delays)).astype(int)] for copy in range(stale)]
    is_new = np.diff(staleness, axis=0, prepend=-1) > 0
    return np.broadcast_to(rows, is_new.shape)[is_new], np.array(staleness)[is_new]
