"""Feature matrices that show what was known at some time, which may be well before the anchor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.features import LABELS, Aggregate, Feature, Latest
from relbox_dfs.store import ColumnStore
from relbox_sdk import Table, Task
from relbox_sdk.children import NEVER, nanoseconds

DAY = 86_400 * 10**9


@dataclass(frozen=True)
class Views:
    """Anchors, each with the last moment of the database, and of the labels, that it may see."""

    entities: np.ndarray
    times: np.ndarray
    rows_until: np.ndarray
    labels_until: np.ndarray

    def __len__(self) -> int:
        return len(self.entities)

    def __getitem__(self, rows: np.ndarray | slice) -> "Views":
        return Views(self.entities[rows], self.times[rows], self.rows_until[rows], self.labels_until[rows])


def prediction_views(store: ColumnStore, task: Task, cutoff: int, table: Table) -> Views:
    entities, stamps = table.read([task.entity_col, task.time_col]).columns
    times = nanoseconds(stamps)
    rows_until = np.minimum(times, cutoff)
    # Labels come in order of time. Those of events close at all times, so the last one marks no gap in them.
    last_label = NEVER if task.per_event else store.times(LABELS)[-1]
    return Views(entities.to_numpy(), times, rows_until, np.minimum(rows_until, last_label))


def training_views(
    store: ColumnStore, task: Task, labels: Table, rows: np.ndarray, staleness: np.ndarray, label_lag: int
) -> tuple[Views, np.ndarray]:
    """View each label row from `staleness` earlier. Return the views whose entity exists by then, and their rows."""
    entities, stamps = labels.read([task.entity_col, task.time_col]).take(rows).columns
    times = nanoseconds(stamps)
    views = Views(entities.to_numpy(), times, times - staleness, times - staleness - label_lag)
    remain = (staleness == 0) | (store.times(task.entity_table)[views.entities] <= views.rows_until)
    return views[remain], rows[remain]


def reads_labels(feature: Feature) -> bool:
    links = [hop.link if isinstance(hop, Latest) else hop for hop in feature.hops]
    links += feature.value.route if isinstance(feature.value, Aggregate) else ()
    return any(link.child == LABELS for link in links)


def compute(
    engine: FeatureEngine, features: Sequence[Feature], views: Views, out: np.ndarray, scaled: bool = True
) -> None:
    """Fill one column for each feature, with times as ages in days. `scaled` makes up for a young database."""
    positions = {feature: position for position, feature in enumerate(features)}
    for of_labels, until in ((False, views.rows_until), (True, views.labels_until)):
        wanted = [feature for feature in features if reads_labels(feature) == of_labels]
        # The engine's cut-off is strict, and a label's window opens only after its anchor.
        for feature, values in engine.compute(wanted, views.entities, until + 1):
            if feature.kind == "time":
                values = (until - values) / DAY
            elif scaled and isinstance(feature.value, Aggregate) and feature.value.statistic in ("count", "sum"):
                values = values / _coverage(engine.store, feature.value, until)
            out[:, positions[feature]] = values


def _coverage(store: ColumnStore, aggregate: Aggregate, until: np.ndarray) -> np.ndarray | float:
    """How much of a total's span its tables had existed for.

    In a young database totals grow merely because history accumulates, and later anchors would all look busier.
    """
    if not (aggregate.window or aggregate.half_life):
        return 1.0
    age = np.maximum(0, until - float(max(store.start(link.child) for link in aggregate.route)))
    share = age / aggregate.window if aggregate.window else 1 - np.exp2(-age / aggregate.half_life)
    return np.clip(share, 0.02, 1)
