"""What the constants predict for each kind of label. `overall` is for all entities, and `of` for each one."""

import numpy as np

from relbox_sdk import Table, Task
from relbox_sdk.arrays import to_numpy
from relbox_sdk.children import ranges

_PRIOR_LABELS = 2
"""An entity's class shares start from the overall ones, as if it had this many labels of them."""


class Number:
    """The median where the task's metric is MAE, otherwise the mean, which for a binary label is the positive rate."""

    def __init__(self, task: Task, table: Table) -> None:
        labels = table.numpy(task.target_col)
        self.overall = float(np.median(labels) if task.metric == "mae" else np.mean(labels))

    def learn_entities(self, task: Task, table: Table) -> None:
        entities, labels = table.numpy(task.entity_col), table.numpy(task.target_col)
        counts = np.bincount(entities)
        self.entities = np.flatnonzero(counts)
        counts = counts[self.entities]
        if task.metric == "mae":
            ordered = labels[np.lexsort((labels, entities))]
            starts = np.cumsum(counts) - counts
            self.values = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
        else:
            self.values = np.bincount(entities, labels)[self.entities] / counts

    def of(self, entities: np.ndarray) -> np.ndarray:
        nearest = np.searchsorted(self.entities, entities).clip(max=len(self.entities) - 1)
        return np.where(self.entities[nearest] == entities, self.values[nearest], self.overall)


class Classes:
    """Each class's share of the labels. Every class counts once more than it occurs, so that none gets zero."""

    def __init__(self, task: Task, table: Table) -> None:
        counts = np.bincount(table.numpy(task.target_col), minlength=task.num_classes) + 1
        self.overall = counts / counts.sum()

    def learn_entities(self, task: Task, table: Table) -> None:
        self.entities, self.classes, self.counts = _pairs(table.numpy(task.entity_col), table.numpy(task.target_col))

    def of(self, entities: np.ndarray) -> np.ndarray:
        rows, _, pairs = _find(self.entities, entities)
        counts = np.tile(_PRIOR_LABELS * self.overall, (len(entities), 1))
        counts[rows, self.classes[pairs]] += self.counts[pairs]
        return counts / counts.sum(axis=1, keepdims=True)


class Items:
    """The `k` items that are in the most labels. An entity's own come first, and of equals the more popular one."""

    def __init__(self, task: Task, table: Table) -> None:
        popularity = np.bincount(to_numpy(table.arrow[task.target_col].combine_chunks().flatten()))
        ranking = np.argsort(-popularity, kind="stable")
        self.places = np.argsort(ranking)
        self.overall = np.full(task.k, -1)
        found = min(task.k, np.count_nonzero(popularity))
        self.overall[:found] = ranking[:found]

    def learn_entities(self, task: Task, table: Table) -> None:
        lists = table.arrow[task.target_col].combine_chunks()
        owners = table.numpy(task.entity_col)[to_numpy(lists.value_parent_indices())]
        entities, items, counts = _pairs(owners, to_numpy(lists.flatten()))
        items = items[np.lexsort((self.places[items], -counts, entities))]
        best = np.arange(len(entities)) - np.searchsorted(entities, entities) < task.k
        self.entities, self.items = entities[best], items[best]

    def of(self, entities: np.ndarray) -> np.ndarray:
        k, (rows, columns, pairs) = len(self.overall), _find(self.entities, entities)
        items, places = self.items[pairs], self.places[self.items[pairs]]
        own, popular = np.full((len(entities), k), -1), np.tile(self.overall, (len(entities), 1))
        own[rows, columns] = items
        popular[rows[places < k], places[places < k]] = -1
        both = np.hstack([own, popular])
        return np.take_along_axis(both, np.argsort(both < 0, axis=1, kind="stable")[:, :k], axis=1)


def _pairs(entities: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs of an entity and a value, sorted, and how often each occurs."""
    pairs, counts = np.unique(entities << 32 | values, return_counts=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, counts


def _find(known: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each match of an asked entity in the sorted `known`: the asked row, the match's number in it, and its place."""
    starts = np.searchsorted(known, asked)
    counts = np.searchsorted(known, asked, side="right") - starts
    return np.repeat(np.arange(len(asked)), counts), ranges(np.zeros_like(counts), counts), ranges(starts, counts)
