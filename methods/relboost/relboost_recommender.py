"""relboost for recommendation: a shortlist of items for each entity, put in order by boosted trees."""

from collections.abc import Iterator
from typing import Any

import lightgbm
import numpy as np
from relboost_candidates import Candidates
from relboost_forecaster import top_features
from relboost_interactions import item_paths, label_lists
from relboost_shortlist import POPULARITY, VISITS, Shortlist, shortlist_size, wordings

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.features import LABELS
from relbox_dfs.reasons import explanations
from relbox_dfs.steps import end_of
from relbox_dfs.store import ColumnStore
from relbox_sdk import Database, Explanation, Table
from relbox_sdk.children import ranges
from relbox_tabular.effects import tree_parts

_MOST_MOMENTS = 16
"""It learns from the labels of this many of the latest anchor times. Each costs a pass over all interactions."""
_MOST_ATTRIBUTES = 12
_PAIRS_AT_ONCE = 200_000
_ROUNDS = 200


class Recommender:
    def __init__(self, engine: FeatureEngine, max_examples: int, seed: int) -> None:
        store, task, rng = engine.store, engine.store.task, np.random.default_rng(seed)
        assert task.item_table
        candidates = Candidates(store, task)
        self.horizon, self.paths = candidates.horizon, item_paths(store)
        own, of_items = (
            list(candidates.row((), each))[:_MOST_ATTRIBUTES] for each in (task.entity_table, task.item_table)
        )
        self.attributes = own, of_items

        entities, times = (store.tables[LABELS].numpy(name) for name in (task.entity_col, task.time_col))
        moments = self._moments(store, times)
        recent = np.flatnonzero(moments >= np.unique(moments)[-_MOST_MOMENTS:][0])
        recent = np.sort(rng.permutation(recent)[: max(1, max_examples // shortlist_size(task.k))])
        starts, true_items = label_lists(store, LABELS)
        matrices, hits, groups = [], [], []
        for part, rows, items, matrix in self._pairs(engine, entities[recent], times[recent]):
            labels = recent[part]
            counts = starts[labels + 1] - starts[labels]
            true = np.repeat(np.arange(len(labels)), counts) << 32 | true_items[ranges(starts[labels], counts)]
            hit = np.isin(rows << 32 | items, true)
            # A shortlist without a true item teaches nothing about order.
            useful = np.isin(rows, rows[hit])
            matrices.append(matrix[useful])
            hits.append(hit[useful])
            groups.append(np.unique(rows[useful], return_counts=True)[1])
        self.booster = self._train(engine, np.concatenate(matrices), np.concatenate(hits), np.concatenate(groups), seed)

    def _train(
        self, engine: FeatureEngine, matrix: np.ndarray, hits: np.ndarray, groups: np.ndarray, seed: int
    ) -> lightgbm.Booster | None:
        if not len(groups):
            return None
        attributes = [*self.attributes[0], *self.attributes[1]]
        first = matrix.shape[1] - len(attributes)
        categorical = [first + place for place, feature in enumerate(attributes) if feature.kind == "category"]
        parameters = {
            "objective": "lambdarank",
            "lambdarank_truncation_level": engine.store.task.k + 5,
            "learning_rate": 0.05,
            "num_leaves": int(np.clip(len(groups) ** 0.5 / 2, 4, 48)),
            "min_data_in_leaf": 50,
            "feature_fraction": 0.5,
            "lambda_l2": 5,
            "max_bin": 63,
            "seed": seed,
            "num_threads": engine.threads,
            "verbosity": -1,
            "deterministic": True,
            "force_col_wise": True,
        }
        data = lightgbm.Dataset(matrix, hits.astype(np.float32), group=groups, categorical_feature=categorical)
        return lightgbm.train(parameters, data, _ROUNDS)

    def predict(self, engine: FeatureEngine, db: Database, table: Table) -> np.ndarray:
        k = engine.store.task.k
        recommended = np.full((len(table), k), -1)
        for part, rows, items, matrix in self._pairs(engine, *self._anchors(engine.store, db, table)):
            order, places = self._ranked(engine, rows, matrix)
            best = order[places < k]
            recommended[part[rows[best]], places[places < k]] = items[best]
        return recommended

    def explain(self, engine: FeatureEngine, db: Database, table: Table) -> list[Explanation]:
        """The reasons for the score of each row's first item."""
        explained = [Explanation(base=0.0, reasons=[], covered=0.0)] * len(table)
        words = list(wordings(engine.store, self.paths, self.horizon, self.attributes))
        for part, rows, _, matrix in self._pairs(engine, *self._anchors(engine.store, db, table)):
            if self.booster and len(rows):
                order, places = self._ranked(engine, rows, matrix)
                first = order[places == 0]
                start, parts = tree_parts(self.booster, matrix[first], engine.threads)
                found = explanations(lambda _: words, matrix[first], start[:, 0], parts[:, 0], np.zeros(len(first)))
                for row, explanation in zip(part[rows[first]], found, strict=True):
                    explained[row] = explanation
        return explained

    def notes(self, store: ColumnStore) -> dict[str, Any]:
        topics = [wording.topic for wording in wordings(store, self.paths, self.horizon, self.attributes)]
        names, topic = np.unique(topics, return_inverse=True)
        gains = self.booster.feature_importance("gain") if self.booster else np.zeros(len(topics))
        return {"top_features": top_features(names.tolist(), np.bincount(topic, gains))}

    def _anchors(self, store: ColumnStore, db: Database, table: Table) -> tuple[np.ndarray, np.ndarray]:
        return table.numpy(store.task.entity_col), np.minimum(table.numpy(store.task.time_col), end_of(db))

    def _moments(self, store: ColumnStore, times: np.ndarray) -> np.ndarray:
        """Events have too many times to count the interactions at each, so they use the last whole horizon."""
        return times - times % self.horizon if store.task.per_event else times

    def _pairs(
        self, engine: FeatureEngine, entities: np.ndarray, times: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Some of the anchors at a time, with what `Shortlist.pairs` gives for them."""
        store, moments = engine.store, self._moments(engine.store, times)
        for moment in np.unique(moments).tolist():
            # Every step on a frozen database asks for the same moment.
            if Shortlist not in store.derived or store.derived[Shortlist].moment != moment:
                store.derived[Shortlist] = Shortlist(engine, self.paths, self.horizon, moment)
            shortlist, anchors = store.derived[Shortlist], np.flatnonzero(moments == moment)
            for part in np.array_split(anchors, 1 + len(anchors) * shortlist.size // _PAIRS_AT_ONCE):
                rows, items, matrix = shortlist.pairs(entities[part], times[part], self.attributes)
                yield part, rows, items, matrix

    def _ranked(self, engine: FeatureEngine, rows: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs by anchor, best first, and each one's place in its anchor's list."""
        scores = self.booster.predict(matrix, num_threads=engine.threads) if self.booster and len(rows) else 0.0
        # With too few labels to learn from, scores tie, and past visits and then popularity decide.
        order = np.lexsort((-matrix[:, POPULARITY], -matrix[:, VISITS], -(scores + np.zeros(len(rows))), rows))
        return order, np.arange(len(rows)) - np.searchsorted(rows, rows)
