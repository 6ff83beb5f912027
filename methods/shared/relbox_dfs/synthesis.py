"""Which features deep feature synthesis makes of a schema: those of featuretools, with RelArena's primitives."""

import dataclasses
from collections.abc import Iterator

import polars as pl

from relbox_dfs.features import LABELS, NULL, Aggregate, Attribute, Feature, ForeignKey
from relbox_dfs.store import ColumnStore, kind_of
from relbox_sdk import TaskType
from relbox_sdk.precision import origin_of

MAX_DEPTH = 4
MAX_CATEGORIES = 9
_SAMPLE_ROWS = 1000
_STATISTICS = {"number": ("max", "mean", "min", "std"), "time": ("max", "mean", "min"), "category": ("mode",)}


def synthesise(store: ColumnStore, entity_table: str, depth: int) -> list[Feature]:
    """The entity table's features up to `depth`, which counts the step from the entity to the anchor as well."""
    links = [link for link in store.links if link.child != link.parent]
    found: dict[str, list[Feature]] = {}

    def expand(table: str, steps: int) -> None:
        # A table is expanded once. Reached again, it gives the features that it has by then.
        if table in found or steps < 0:
            return
        features = found[table] = [Feature(column) for column in _columns(store, table)]
        below = [link for link in links if link.parent == table]
        above = [link for link in links if link.child == table]
        for link in below:
            expand(link.child, steps - 1)
        for link in below:
            if link.child in found:
                features += [each for each in _aggregates(link, found[link.child]) if each.steps <= steps]
        for link in above:
            expand(link.parent, steps - 1)
        for link in above:
            copied = (each for each in found.get(link.parent, []) if each.steps <= steps)
            features += [dataclasses.replace(each, hops=(link, *each.hops)) for each in copied]

    # Where a schema has cycles, a shallower walk would find other features than the shallow ones of the deepest walk.
    expand(entity_table, MAX_DEPTH - 1)
    return [feature for feature in found[entity_table] if feature.steps < depth]


def _columns(store: ColumnStore, table: str) -> Iterator[Attribute]:
    is_multiclass = store.task.task_type == TaskType.MULTICLASS_CLASSIFICATION
    for name, arrow_type in store.attributes(table).items():
        kind = kind_of(arrow_type)
        if (table, name) == (LABELS, store.task.target_col) and is_multiclass:
            category, tests = store.class_attributes()
            yield from (category, *tests)
        elif kind == "category":
            cells = store.cells(table, name)
            # Free text shows in the first rows, which saves hashing all of it.
            for part in (cells.head(_SAMPLE_ROWS), cells):
                values = part.unique().collect(engine="streaming").to_series()
                if values.count() > MAX_CATEGORIES:
                    break
            else:
                yield Attribute(table, name, kind, tuple(values.fill_null(NULL).unique().sort()))
        elif kind == "number":
            sample = store.cells(table, name).head(_SAMPLE_ROWS).cast(pl.Float64).collect().to_series()
            yield Attribute(table, name, origin=origin_of(sample.to_numpy()))
        elif kind:
            yield Attribute(table, name, kind)


def _aggregates(link: ForeignKey, features: list[Feature]) -> Iterator[Feature]:
    yield Feature(Aggregate("count", (link,)))
    for feature in features:
        if feature.hops and isinstance(feature.hops[0], ForeignKey) and feature.hops[0].parent == link.parent:
            continue
        inner = feature.value.statistic if isinstance(feature.value, Aggregate) else None
        is_class = feature.column is not None and feature.column.measure == "equals"
        for statistic in ("mean",) if is_class else _STATISTICS[feature.kind]:
            if statistic != inner or statistic in ("mean", "mode"):
                yield Feature(Aggregate(statistic, (link,), feature))  # type: ignore[arg-type]
