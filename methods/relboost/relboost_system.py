"""relboost: features over the task's own time scale, learnt under the conditions in which they will be used."""

import numpy as np
from relboost_candidates import Candidates
from relboost_ensemble import Ensemble, useful_columns
from relboost_examples import Examples
from relboost_matrix import DAY, Views, compute, open_store, prediction_views, training_views
from relboost_words import describe

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.features import LABELS, Aggregate, Attribute, Feature, ForeignKey
from relbox_sdk import Database, Profile, Split, System, Table, Task
from relbox_sdk.children import nanoseconds

_MAX_CANDIDATES = 800
_SCREENED_EXAMPLES = 60_000
_PREDICTION_ROWS = 500_000
_STALENESS_WORDS = "days from the end of the database to the anchor"


class RelBoost(System):
    profiles = {
        "quick": Profile(settings={"max_examples": 400_000}),
        "paper": Profile(settings={"max_examples": 2_000_000}),
    }

    def run(
        self, task: Task, inner_split: Split, outer_split: Split, *, seed: int, time_limit: float | None = None
    ) -> np.ndarray:
        assert outer_split.test is not None
        rng, threads, labels = np.random.default_rng(seed), self.context.threads, outer_split.train_and_val
        store = open_store(outer_split.db, task, labels)
        engine, candidates = FeatureEngine(store, threads), Candidates(store, task)
        history = ForeignKey(LABELS, task.entity_col, task.entity_table)
        past_labels = Feature(Aggregate("mean", (history,), Feature(Attribute(LABELS, task.target_col))))
        self.features = list(dict.fromkeys([past_labels, *candidates.choose(_MAX_CANDIDATES)]))

        # The validation anchors show how long after the end of a database its predictions are made.
        delays = nanoseconds(inner_split.val.read([task.time_col])[0]) - _moment(inner_split.db)
        unlabelled = max(0, _moment(outer_split.db) - int(store.times(LABELS).max()))
        label_lag = round(unlabelled / candidates.horizon) * candidates.horizon
        rows, staleness = _draw(len(labels), np.sort(delays[delays > 0]), self.context.settings["max_examples"], rng)
        views, rows = training_views(store, task, labels, rows, staleness, label_lag)
        targets, size = labels.read([task.target_col])[0].to_numpy().astype(np.float64)[rows], len(np.unique(rows))

        def examples(chosen: np.ndarray | slice) -> Examples:
            part, categorical = views[chosen], [False, *(feature.kind == "category" for feature in self.features)]
            return Examples(
                matrix=self._matrix(engine, part),
                categorical=np.array(categorical),
                labels=targets[chosen],
                entities=part.entities,
                times=part.times,
                horizon=candidates.horizon,
                binary=task.is_binary,
                metric=task.kind.metrics[task.metric],
                copies=len(views) / size,
            )

        sample = examples(np.sort(rng.permutation(len(views))[:_SCREENED_EXAMPLES]))
        columns = useful_columns(sample, size, seed, threads)
        self.features = [self.features[column - 1] for column in columns[1:]]
        if len(views) > _SCREENED_EXAMPLES:
            sample, columns = examples(slice(None)), np.arange(len(columns))
        self.ensemble = Ensemble(sample, columns, seed, threads)
        self._report(store.links)
        return self._predict(engine, task, outer_split.db, outer_split.test)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        assert self.context.split
        store = open_store(db, task, self.context.split.train_and_val)
        return self._predict(FeatureEngine(store, self.context.threads), task, db, table)

    def _predict(self, engine: FeatureEngine, task: Task, db: Database, table: Table) -> np.ndarray:
        views = prediction_views(engine.store, task, _moment(db), table)
        predictions = np.empty(len(views))
        # In order of entity, so that each entity's rows are read for one chunk only.
        order = np.argsort(views.entities, kind="stable")
        for start in range(0, len(order), _PREDICTION_ROWS):
            rows = order[start : start + _PREDICTION_ROWS]
            predictions[rows] = self.ensemble.predict(self._matrix(engine, views[rows]))
        return predictions.clip(0, 1) if task.is_binary else predictions

    def _matrix(self, engine: FeatureEngine, views: Views) -> np.ndarray:
        matrix = np.empty((len(views), 1 + len(self.features)), np.float32, order="F")
        matrix[:, 0] = (views.times - views.rows_until) / DAY
        compute(engine, self.features, views, out=matrix[:, 1:])
        return matrix

    def _report(self, links: list[ForeignKey]) -> None:
        words = [_STALENESS_WORDS, *(describe(feature, links) for feature in self.features)]
        gains = self.ensemble.gains
        self.notes["top_features"] = [
            {"feature": words[column], "share": round(float(gains[column] / gains.sum()), 4)}
            for column in np.argsort(-gains, kind="stable")[:15]
            if gains[column] > 0
        ]
        self.notes["members"] = {name: round(weight, 4) for name, weight in self.ensemble.weights.items()}
        self.notes["holdout_error"] = self.ensemble.holdout_error


def _moment(db: Database) -> int:
    return int(np.datetime64(db.cutoff, "ns").astype(np.int64))


def _draw(labels: int, delays: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Label rows, each once with a fresh database and again with stale ones, spread evenly over the sorted `delays`."""
    stale = int(np.clip(_SCREENED_EXAMPLES // labels - 1, 1, 5)) if len(delays) else 0
    rows = np.sort(rng.permutation(labels)[: most // (1 + stale)])
    offsets = rng.random(len(rows))
    staleness = [np.zeros(len(rows), np.int64)]
    staleness += [delays[((offsets + copy) / stale * len(delays)).astype(int)] for copy in range(stale)]
    is_new = np.diff(staleness, axis=0, prepend=-1) > 0
    return np.broadcast_to(rows, is_new.shape)[is_new], np.array(staleness)[is_new]
