"""The guards on the label query, which run it again with rows removed and compare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import Time, show

_MIN_PROBES, _MAX_PROBES = 6, 40
_ROWS_TO_SCAN = 2_000_000
_REPEATS_THAT_CONVINCE = 30


@dataclass(frozen=True)
class Anchor:
    """One anchor's labels, and the time as of which the database gave them."""

    time: Time
    cutoff: Time
    rows: LabelRows


def guard_window(query: LabelQuery, anchors: Sequence[Anchor]) -> list[str]:
    """Refuse a label that looks past its window or not into it. Returns a finding for each waiver."""
    findings = []
    for guard, find_fault in ("after-window", _after_window), ("ignores-window", _ignores_window):
        if reason := query.spec.waive.get(guard):  # type: ignore[call-overload]
            findings.append(f"The guard {guard} is waived: {' '.join(reason.split())}")
        elif fault := find_fault(query, anchors):
            raise query.task.refuse("query", f"{fault} If that is meant, add `waive: {{{guard}: REASON}}`.")
    return findings


def population_is_known(query: LabelQuery, anchors: Sequence[Anchor]) -> bool:
    """Whether the query chooses its entities from rows up to the anchor alone."""
    return all(
        np.array_equal(now.entity, then.entity)
        for now, then in _without_window(query, _anchors_to_probe(query, anchors))
    )


def _anchors_to_probe(query: LabelQuery, anchors: Sequence[Anchor]) -> list[Anchor]:
    """Every anchor of a small task. For a large task, the last anchor and others spaced evenly over the label rows."""
    rows = sum(table.rows for table in query.database.tables.values())
    count = min(max(_ROWS_TO_SCAN // rows, _MIN_PROBES), _MAX_PROBES)
    if len(anchors) <= count:
        return list(anchors)
    total = np.cumsum([len(anchor.rows) for anchor in anchors])
    chosen = total.searchsorted(np.linspace(0, total[-1], count + 1)[1:])
    return [anchors[index] for index in np.unique(chosen)]


def _after_window(query: LabelQuery, anchors: Sequence[Anchor]) -> str | None:
    for anchor in _anchors_to_probe(query, anchors):
        end = query.window.after(anchor.time)
        entities = query.count(query.spec.entity_table, end)
        rows = anchor.rows.existing(entities)
        if not len(changed := _changed(rows, query.probe(anchor.time, anchor.cutoff, end).existing(entities))):
            continue
        example = f"{len(changed):,} at {show(anchor.time)}, such as that of {query.own_id(changed[0])}"
        if len(_changed(rows, query.probe(anchor.time, anchor.cutoff, anchor.cutoff).existing(entities))):
            return (
                f"labels of {query.spec.target_col} change when the query runs for their anchor alone ({example}). "
                "Compute each anchor's labels apart from the others', and break ties in every ORDER BY."
            )
        return (
            f"{query.spec.target_col} depends on rows after its window: labels change or vanish when the rows after "
            f"{show(end)} are removed ({example}). Bound every table by `<= timestamp + INTERVAL '{{timedelta}}'`, "
            "or lengthen `timedelta`."
        )
    return None


def _ignores_window(query: LabelQuery, anchors: Sequence[Anchor]) -> str | None:
    # Try the anchors whose labels vary most first, since a rare event is most likely to occur there.
    varied = sorted(
        anchors, key=lambda anchor: -len(anchor.rows) * float(anchor.rows.target.var() if len(anchor.rows) else 0)
    )
    for now, then in _without_window(query, varied[:_MAX_PROBES]):
        changed = _changed(now, then)
        if np.isin(changed, np.intersect1d(now.entity, then.entity)).any():
            return None
        if len(changed):
            break
    # No label changed. The query may still use the window to choose its rows, or read a date column such as a
    # cancellation date. Accept that, unless each entity has the same label at every anchor.
    undated = _without_window(query, varied[:_MAX_PROBES], blank_dates=True)
    if any(len(_changed(now, then)) for now, then in undated) and not _fixed_per_entity(anchors):
        return None
    return (
        f"{query.spec.target_col} ignores its window: no label changes when the rows after its anchor are removed, so "
        "there is nothing to forecast. Compute it from rows with `time > timestamp AND time <= timestamp + "
        "INTERVAL '{timedelta}'`, in a table that has a `time_col`."
    )


def _without_window(
    query: LabelQuery, anchors: Sequence[Anchor], *, blank_dates: bool = False
) -> Iterator[tuple[LabelRows, LabelRows]]:
    """Each anchor's rows, and those that the query gives when the data end at the anchor."""
    for anchor in anchors:
        entities = query.count(query.spec.entity_table, anchor.time)
        if len(rows := anchor.rows.existing(entities)) or not len(anchor.rows):
            yield rows, query.probe(anchor.time, anchor.cutoff, anchor.time, blank_dates=blank_dates).existing(entities)
        else:
            yield anchor.rows, anchor.rows[:0]


def _fixed_per_entity(anchors: Sequence[Anchor]) -> bool:
    entity = np.concatenate([anchor.rows.entity for anchor in anchors])
    order = entity.argsort()
    target = np.concatenate([anchor.rows.target for anchor in anchors])[order]
    repeats = np.diff(entity[order]) == 0
    return repeats.sum() >= _REPEATS_THAT_CONVINCE and not np.diff(target)[repeats].any()


def _changed(rows: LabelRows, others: LabelRows) -> np.ndarray:
    """The entities whose label differs, or that only one side has."""
    _, here, there = np.intersect1d(rows.entity, others.entity, return_indices=True)
    # A sum of floats may be added up in another order.
    same = np.abs(rows.target[here] - others.target[there]) <= 1e-9 * np.abs(rows.target).max(initial=0)
    return np.union1d(np.setxor1d(rows.entity, others.entity), rows.entity[here][~same])
