"""Choosing groups of entities that have similar labels, such as the flights of one carrier at one hour of the day."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from relboost_columns import Readings
from relboost_examples import ranks

from relbox_dfs.features import LABELS, Attribute, Feature
from relbox_dfs.store import ColumnStore, combined

_NEWEST_LABELS = 50_000
_MOST_TRAITS, _MOST_GROUPS, _MOST_CLASSES = 16, 6, 8
_EARLY_SHARE = 0.7
_PRIOR_LABELS = 10
"""A group's mean is shrunk as if it also had this many average labels."""
_LEAST_GAIN = 0.002
"""A group must explain this share of the variance that the groups before it have left."""

Traits = tuple[Feature, ...]


def choose_groups(store: ColumnStore, readings: Callable[[str], Readings]) -> list[Traits]:
    """One or two traits at a time, whose means of earlier labels best predict what is unexplained of later ones."""
    task, labels = store.task, store.tables[LABELS]
    entities, targets = (labels.numpy(name)[-_NEWEST_LABELS:] for name in (task.entity_col, task.target_col))
    if task.num_classes:
        residuals = targets == np.argsort(-np.bincount(targets), kind="stable")[:_MOST_CLASSES, None]
    else:
        residuals = ranks(targets)[None]
    residuals, early = residuals - residuals.mean(axis=1, keepdims=True), int(_EARLY_SHARE * len(targets))
    values = {each: store.trait(each, entities) for each in itertools.islice(_traits(store, readings), _MOST_TRAITS)}
    members = {
        traits: np.unique(combined([values[each] for each in traits], len(entities)), return_inverse=True)[1]
        for size in (1, 2)
        for traits in itertools.combinations(values, size)
    }

    def without(group: np.ndarray) -> np.ndarray:
        sizes = np.bincount(group[:early], minlength=group.max() + 1) + _PRIOR_LABELS
        return np.array(
            [row - (np.bincount(group[:early], row[:early], len(sizes)) / sizes)[group] for row in residuals]
        )

    chosen: list[Traits] = []
    while members and len(chosen) < _MOST_GROUPS:
        variances = {traits: without(group)[:, early:].var(axis=1).sum() for traits, group in members.items()}
        best = min(variances, key=variances.__getitem__)
        if variances[best] >= (1 - _LEAST_GAIN) * residuals[:, early:].var(axis=1).sum():
            break
        chosen.append(best)
        residuals = without(members.pop(best))
    return chosen


def _traits(store: ColumnStore, readings: Callable[[str], Readings]) -> Iterator[Feature]:
    entity = store.task.entity_table
    yield from map(Feature, readings(entity).traits)
    if store.task.per_event and (time := store.tables[entity].time_col):
        for part in ("hour", "weekday", "month"):
            yield Feature(Attribute(entity, time, measure="calendar", argument=part))
    for up in store.links:
        if up.child == entity:
            yield from (Feature(column, (up,)) for column in readings(up.parent).traits)
