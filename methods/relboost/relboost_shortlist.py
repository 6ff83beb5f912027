"""The items worth ranking for each entity at one moment, and the features of each such pair."""

from collections.abc import Iterator, Sequence

import numpy as np
from relboost_interactions import ItemPath, Snapshot, interactions, largest_in_rows
from relboost_matrix import DAY, Views, compute

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.features import Feature
from relbox_dfs.paths import Walk, take
from relbox_dfs.store import ColumnStore
from relbox_dfs.words import Wording, Words, number, span

VISITS, POPULARITY = 1, 7
"""The columns that count a pair, and its item, along the first path and at the second half-life."""
_HALF_LIVES = (1 / 2, 4, np.inf)
"""In horizons: what is current, what is habit, and all there ever was."""
_BASKET_ITEMS, _BASKET_OWNERS, _NEIGHBOURS = 20, 20_000, 30
"""Items go together if they are among the 20 main ones of an owner. These bound the cost of counting that."""


def shortlist_size(k: int) -> int:
    """How many items each way of finding them may put forward."""
    return max(30, 2 * k)


class Shortlist:
    """It offers an entity's own items, the items that go with those, the popular ones and the newest."""

    def __init__(self, engine: FeatureEngine, paths: Sequence[ItemPath], horizon: int, moment: int) -> None:
        store, task = engine.store, engine.store.task
        assert task.item_table
        self.engine, self.paths, self.moment, self.size = engine, paths, moment, shortlist_size(task.k)
        lives, dates = [life * horizon for life in _HALF_LIVES], store.times(task.item_table)
        self.snapshots = [
            Snapshot(interactions(store, path), moment, lives, (store.sizes[path.route[0].parent], len(dates)))
            for path in paths
        ]
        existing = np.flatnonzero(dates <= moment)
        rankings = [each.popularity[life, existing] for each in self.snapshots[:2] for life in (0, 1)]
        rankings += [dates[existing]] if store.tables[task.item_table].time_col else []
        self.common = np.unique([existing[np.argsort(-each, kind="stable")[: self.size]] for each in rankings])

        self.neighbours = []
        for snapshot in self.snapshots[:2]:
            active = np.argsort(-snapshot.activity, kind="stable")[:_BASKET_OWNERS]
            baskets = largest_in_rows(snapshot.matrix[active[snapshot.activity[active] > 0]], _BASKET_ITEMS).sqrt()
            together = (baskets.T @ baskets).tocsr()
            # As a cosine, so that an item does not go with every other merely because it is popular.
            norms = np.sqrt(together.diagonal())
            rows = np.repeat(np.arange(len(norms)), np.diff(together.indptr))
            together.data *= (rows != together.indices) / np.maximum(norms[rows] * norms[together.indices], 1e-100)
            together.eliminate_zeros()
            self.neighbours.append(largest_in_rows(together, _NEIGHBOURS))

    def pairs(
        self, entities: np.ndarray, times: np.ndarray, attributes: tuple[list[Feature], list[Feature]]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Positions in `entities`, ascending; an item for each; and their features, in the order of `wordings`.

        `attributes` are features of the entities, which are taken at their `times`, and of the items.
        """
        walk = Walk(self.engine.store, self.engine.store.task.entity_table, entities, times + 1)
        owners = [walk.follow(path.to_owner).astype(np.int64) for path in self.paths]
        own = [
            largest_in_rows((snapshot.matrix[rows.clip(0)] * (rows >= 0)[:, None]).tocsr(), self.size)
            for snapshot, rows in zip(self.snapshots, owners, strict=True)
        ]
        related = [(mine.sqrt() @ near).tocsr() for mine, near in zip(own, self.neighbours, strict=False)]
        offers = [*own, *(largest_in_rows(each, self.size) for each in related)]
        codes = [np.add.outer(np.arange(len(entities)) << 32, self.common).ravel()]
        codes += [rows.astype(np.int64) << 32 | items for rows, items in (each.nonzero() for each in offers)]
        ordered = np.sort(np.concatenate(codes))  # Several times faster than `np.unique`, which hashes.
        rows, items = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], 2**32)

        columns: list[np.ndarray] = []
        for snapshot, owner in zip(self.snapshots, owners, strict=True):
            places, activity = snapshot.find(owner[rows], items), take(snapshot.activity, owner[rows], 0)
            counts = [take(each, places, 0) for each in snapshot.counts]
            columns += [*counts, take(snapshot.ages, places, np.nan) / DAY, counts[1] / np.maximum(activity, 1e-100)]
            columns += [activity, *(each[items] / max(each.sum(), 1e-100) for each in snapshot.popularity)]
        for each in related:
            each.sort_indices()
            columns.append(each[rows, items] if len(rows) else np.empty(0))
        distinct, item = np.unique(items, return_inverse=True)
        columns += list(self._attributes(attributes[0], entities, times)[rows].T)
        columns += list(self._attributes(attributes[1], distinct, np.full(len(distinct), self.moment))[item].T)
        return rows, items, np.array(columns, np.float32).T

    def _attributes(self, features: list[Feature], rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        matrix = np.empty((len(rows), len(features)), np.float32)
        compute(self.engine, features, Views(rows, times, times, times), matrix)
        return matrix


def wordings(
    store: ColumnStore, paths: Sequence[ItemPath], horizon: int, attributes: tuple[list[Feature], list[Feature]]
) -> Iterator[Wording]:
    words = Words(store)
    spans = [f"lately (half-life {span(life * horizon)})" if life < np.inf else "so far" for life in _HALF_LIVES]
    places = [words.rows(path.route, path.to_owner) for path in paths]
    for rows in places:
        own, popular = f"this item in its {rows}", f"the item's popularity in {rows}"
        yield from (_counted(own, f"this item is in {{}} of its {rows} {when}") for when in spans)
        yield _counted(own, f"this item was last in its {rows} {{}} days ago", f"this item was never in its {rows}")
        yield _share(own, f"this item makes up {{}} of its {rows} {spans[1]}")
        yield _counted(f"number of items in its {rows}", f"{{}} items are in its {rows} {spans[1]}")
        yield from (_share(popular, f"this item makes up {{}} of all in {rows} {when}") for when in spans)
    for rows in places[:2]:
        yield _counted(f"items that go with its {rows}", f"this item goes with others in its {rows} (score {{}})")
    yield from map(words.wording, attributes[0])
    yield from (_of_item(words.wording(feature)) for feature in attributes[1])


def _of_item(wording: Wording) -> Wording:
    return Wording(f"the item's {wording.topic}", lambda value: f"the item's {wording.say(value)}")


def _counted(topic: str, sentence: str, unknown: str = "") -> Wording:
    return Wording(topic, lambda value: unknown if np.isnan(value) else sentence.replace("{}", number(value), 1))


def _share(topic: str, sentence: str) -> Wording:
    return Wording(topic, lambda value: sentence.replace("{}", f"{number(100 * value)}%", 1))
