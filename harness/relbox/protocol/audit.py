"""Checking that no answer in a stretch of events depended on the stretch's later events.

Early events are asked again, alone, in another server. The audited run cannot tell which: they are drawn afterwards.
"""

from dataclasses import replace

import numpy as np

from relbox.core.errors import MethodError
from relbox.protocol.stepping import Stepper
from relbox.tasks.splits import Splits
from relbox.tasks.steps import cut_stretch, later_steps
from relbox_sdk.arrays import from_numpy, to_numpy

_AUDITED_STRETCHES = 4
# Sums in another order, as other batches give, differ by about this much in float32. GPUs use fewer digits.
_CPU_TOLERANCE, _GPU_TOLERANCE = 1e-4, 3e-2
# Rounding may swap items whose scores are nearly equal, in at most this share of the rows.
_REORDERED_SHARE = 0.02
# Changes within the tolerance could still reorder the rows, so the error may not fall by more than this share of it.
_SCORE_MARGIN = 0.05


def needs_audit(splits: Splits) -> bool:
    return bool(np.any(splits.timeline.starts < splits.timeline.ends))


def audit(stepper: Stepper, splits: Splits, predictions: np.ndarray, *, on_gpu: bool) -> None:
    """Raises MethodError if the answers change. `stepper` is the same fitted method, before any later step."""
    task, timeline, random = splits.outer.task, splits.timeline, np.random.default_rng()
    times = to_numpy(splits.test[task.time_col])
    stretches = np.flatnonzero(timeline.starts < timeline.ends)
    sizes = np.diff(timeline.bounds)[stretches]
    chosen = random.choice(stretches, min(_AUDITED_STRETCHES, len(stretches)), replace=False, p=sizes / sizes.sum())
    rows, answers = [], []
    for number, step in zip(range(1, chosen.max() + 1), later_steps(splits), strict=False):
        if number in chosen:
            own = times[timeline.bounds[number] : timeline.bounds[number + 1]]
            early, step = cut_stretch(step, splits.outer, int(random.choice(own[own < own[-1]])))
            answers.append(stepper.predict(early))
            rows.append(timeline.bounds[number] + np.arange(len(answers[-1])))
        stepper.predict(replace(step, anchors=None))
    asked, alone = np.concatenate(rows), np.concatenate(answers)
    if problem := _difference(splits, asked, predictions[asked], alone, _GPU_TOLERANCE if on_gpu else _CPU_TOLERANCE):
        raise MethodError(
            f"saw the future: {problem} when they were asked without the later events of their step. Let no prediction "
            "depend on rows or anchors later than its own"
        )


def _difference(splits: Splits, rows: np.ndarray, given: np.ndarray, alone: np.ndarray, tolerance: float) -> str | None:
    task = splits.outer.task
    metric, labels = (
        task.kind.metrics[task.metric],
        task.kind.labels(splits.test.take(from_numpy(rows))[task.target_col]),
    )
    if task.item_table:
        changed = np.count_nonzero((given != alone).any(axis=1))
        changed *= changed > max(_REORDERED_SHARE, 10 * tolerance) * len(rows)
    else:
        scale = np.std(to_numpy(splits.val[task.target_col])) if metric.in_label_units else 1
        is_close = np.isclose(given, alone, rtol=1e-6, atol=tolerance * scale)
        changed = np.count_nonzero(~is_close.reshape(len(rows), -1).all(axis=1))
    if changed:
        return f"its answers for {changed} of {len(rows)} events changed"
    if metric.error(metric(labels, given)) < (1 - _SCORE_MARGIN) * metric.error(metric(labels, alone)) - tolerance:
        return f"its {metric.title} on {len(rows)} events got worse"
    return None
