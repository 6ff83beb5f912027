"""What a method keeps from one step of the test period to the next, so that a step repeats no earlier work."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.store import ColumnStore
from relbox_sdk import Context, Database, Table, Task

_FEW_ENTITIES = 5000
"""Up to here a call of the engine costs little more for all entities than for some."""


def open_engine(
    context: Context, db: Database, task: Task, *labels: Table, hides_anchor_time: bool = False
) -> FeatureEngine:
    """The engine of the earlier steps, brought up to date, or else a new one."""
    if FeatureEngine in context.cache:
        context.cache[FeatureEngine].store.advance(db, *labels)
    else:
        store = ColumnStore(db, task, *labels, hides_anchor_time=hides_anchor_time)
        context.cache[FeatureEngine] = FeatureEngine(store, context.threads)
    return context.cache[FeatureEngine]


def end_of(db: Database) -> int:
    return int(np.datetime64(db.cutoff, "ns").astype(np.int64))


def by_entity(
    store: ColumnStore, question: Hashable, entities: np.ndarray, compute: Callable[[np.ndarray], Sequence[np.ndarray]]
) -> Sequence[np.ndarray]:
    """`compute(entities)`: arrays with a row for each entity, which depend on nothing but it and the `question`.

    On a frozen database every step asks the same. From the second time on, a small table's rows are looked up.
    """
    size = store.sizes[store.task.entity_table]
    if question not in store.derived or size > _FEW_ENTITIES:
        store.derived[question] = None
        return compute(entities)
    arrays = store.derived[question] = store.derived[question] or compute(np.arange(size))
    return [array[entities] for array in arrays]
