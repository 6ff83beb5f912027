"""Refusing splits that cannot be scored, and saying what censoring will leave out of them."""

from collections.abc import Mapping

import numpy as np

from relbox.sources.user.labels.parts import Part
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import Time, show
from relbox.sources.user.labels.tables import Tables
from relbox.sources.user.sql.engine import literal, name
from relbox_sdk import TaskType

SPLIT_WORDS = {"train": "training", "val": "validation", "test": "test"}
_SPLIT_KEYS = {"train": "val_timestamp", "val": "val_timestamp", "test": "test_timestamp"}


def check_splits(query: LabelQuery, parts: Mapping[str, Part], val: Time, test: Time) -> list[str]:
    findings, early = [], 0
    for split, part in parts.items():
        cutoff, in_time = val if split == "val" else test, _existing_at_anchor(query, part)
        early += len(part.rows) - len(in_time)
        kept = scored = in_time
        if not query.spec.rolling:
            kept = part.rows.existing(query.entities(cutoff - query.shift))
            # Trials are fitted on the training rows of entities that exist at the validation cut-off.
            scored = kept.existing(query.entities((test if split == "test" else val) - query.shift))
        if fault := why_unscorable(query, scored, split):
            remedy = "" if query.spec.per_event else ", raise `num_eval_timestamps`,"
            raise query.task.refuse(
                _SPLIT_KEYS[split],
                f"the {SPLIT_WORDS[split]} split {fault}, counting the entities that exist at its cut-off. "
                f"Move the cut-off{remedy} or correct the query.",
            )
        if len(kept) < len(part.rows) and not query.spec.rolling:
            findings.append(
                f"{len(part.rows) - len(kept):,} of {len(part.rows):,} {SPLIT_WORDS[split]} rows are left out"
                f"{' while tuning' * (split == 'val')}: their entities are newer than the cut-off {show(cutoff)}."
                + " `history: rolling` scores new entities too."
                * (split == "test" and len(in_time) > len(kept))
            )
    if query.rows_without_entity:
        findings.append(f"{query.rows_without_entity:,} label rows have no entity and are left out.")
    if early:
        fate = "They are kept; add that it is `<= timestamp` to the query if they should not be."
        findings.append(
            f"{early:,} label rows are dated before their entity's "
            f"{query.tables.built[query.spec.entity_table].time_col}. "
            + ("They are left out." if query.spec.rolling else fate)
        )
    return findings


def why_unscorable(query: LabelQuery, rows: LabelRows, split: str) -> str | None:
    if not len(rows):
        return "has no rows"
    kind = query.spec.task_type
    needs_two = kind == TaskType.BINARY_CLASSIFICATION or (kind, split) == (TaskType.MULTICLASS_CLASSIFICATION, "train")
    if needs_two and rows.all_alike():
        label = rows.target[0] if rows.values is None else repr(rows.values[0].as_py())
        return f"has one class: {query.spec.target_col} is {label} in all {len(rows):,} rows"
    return None


def _existing_at_anchor(query: LabelQuery, part: Part) -> LabelRows:
    if not part.times:
        return part.rows
    counts = query.tables.counts(query.spec.entity_table, [time - query.shift for time in part.times])
    sizes = [len(anchor.rows) for anchor in part.each_anchor()]
    exists = part.rows.entity < np.repeat(counts, sizes)
    return part.rows if exists.all() else part.rows[exists]


def hidden_by_cutoff(tables: Tables, cutoff: Time) -> list[str]:
    findings = []
    for table, built in tables.built.items():
        dated = f"WHERE {name(built.time_col)} <= {literal(cutoff)}" if built.time_col else ""
        late = [f"count_if({name(key)} >= {tables.count(link.parent, cutoff)})" for key, link in built.links.items()]
        filled = [f"count({name(column)})" for column in built.features]
        counts = tables.aggregates([*late, *filled], f"{tables.stored(table)} {dated}")
        for (key, link), count in zip(built.links.items(), counts, strict=False):
            if count:
                findings.append(
                    f"{table}.{key}: {count:,} keys are nulled at the cut-off {show(cutoff)}, because their row in "
                    f"{link.parent} is dated later."
                )
        features = zip(built.features, counts[len(late) :], strict=True)
        if dropped := [column for column, count in features if not count or column.startswith("Unnamed:")]:
            findings.append(f"{table}: methods do not get the empty or unnamed columns {', '.join(dropped)}.")
    return findings
