"""The conformance checks on a method's answers: their shape, that they repeat, and what they are fitted on."""

from collections.abc import Iterator

import numpy as np

from relbox.protocol.fit import Fit, FitResult
from relbox.protocol.plan import plan
from relbox.workflows.verify.findings import Finding, finding_of
from relbox.workflows.verify.leaks import check_time, check_validation_labels
from relbox.workflows.verify.sample import Sample, is_close, relabelled
from relbox_sdk.wire import method_pb2 as pb


def check_behaviour(sample: Sample, *, thorough: bool) -> Iterator[Finding]:
    method, kind, fit = sample.method, sample.task.kind.title, Fit(title="final fit")
    if not method.is_system:
        configs = plan(method.declared, budget=0, train_rows=sample.splits.inner.labels["train"].rows, seed=0)
        (trial,) = sample.trials(configs, sample.splits)
        problem = trial.error and f"With {configs[0]} it {trial.error}. Fix that, or take {kind} out of `task_types`."
        yield finding_of(f"{kind}: shape and range of trials' predictions", problem)
        if problem:
            return
        fit = Fit(title="final fit", config=configs[0], carry=trial.carry)
    stepped = sample.final(fit, sample.splits)
    if stepped.error:
        yield _name_the_cause(sample, fit, stepped.error)
        return
    yield Finding(f"{kind}: final fit, with unseen entities")
    if not thorough:
        return
    independence = list(_check_independence(sample, fit, stepped.predictions))
    yield from independence
    # The other checks compare answers, which tells nothing about a method that fails these.
    if any(finding.verdict == "FAILED" for finding in independence):
        return
    if not method.is_system:
        if method.description.refit == pb.Description.REFIT_UNION:
            yield _check_union(sample, fit, stepped.predictions)
        yield check_validation_labels(sample)
    if not stepped.sealed:
        advice = "It answers only once, so its scores on tasks with several test times will be marked as unsealed."
        yield Finding("steps", "note", f"{advice} Give it a `predict`.")
        return
    time_findings = list(check_time(sample, fit))
    yield from time_findings
    if not method.description.refuses_events and all(finding.verdict == "ok" for finding in time_findings):
        error = sample.final(fit, sample.per_event()).error
        yield finding_of("per-event tasks", error and f"It {error}. Fix that, or set `takes_events = False`.")


def _name_the_cause(sample: Sample, fit: Fit, error: str) -> Finding:
    kind, entity = sample.task.kind.title, sample.task.entity_col
    seen = np.isin(sample.splits.test[entity].to_numpy(), sample.data.train[entity].to_numpy())
    if not sample.final_at_once(fit, np.arange(len(seen))).error:
        advice = "`predict` is called for each step of the test period: answer the `table` that it is given."
        return Finding(f"{kind}: steps", "FAILED", f"Asked step by step, it {error}. {advice}")
    if not sample.final_at_once(fit, np.flatnonzero(seen)).error:
        advice = "Give entities without labels or history a fallback, such as the overall mean."
        return Finding(f"{kind}: unseen entities", "FAILED", f"It {error}. {advice}")
    if sample.method.is_system:
        return Finding(f"{kind}: shape and range of predictions", "FAILED", f"It {error}.")
    advice = "With `Refit.UNION`, `val_table` is None in the final fit: handle that, or set `Refit.TRAIN_ONLY`."
    return Finding(f"{kind}: refit regime", "FAILED", f"Its trial passed, but its final fit {error}. {advice}")


def _check_independence(sample: Sample, fit: Fit, expected: np.ndarray) -> Iterator[Finding]:
    rows = np.random.default_rng(0).permutation(len(expected))[: len(expected) * 2 // 3]
    shuffled = sample.final_at_once(fit, rows)
    # Equal answers in another order, from another server, show both properties at once.
    exact = not shuffled.error and np.array_equal(shuffled.predictions, expected[rows])
    again = FitResult(predictions=expected) if exact else sample.final(fit, sample.splits)
    if again.error or not np.array_equal(again.predictions, expected):
        advice = "Take all randomness from `seed`, and make threaded code deterministic."
        yield finding_of("repeatability", f"A second fit with the same seed {_differs(again, expected)}. {advice}")
        return
    yield Finding("repeatability")
    close = not shuffled.error and is_close(shuffled.predictions, expected[rows])
    advice = "Answer in the order of `table`, and let no prediction depend on the other rows in the call."
    problem = None if close else f"On some of the anchors, shuffled, it {_differs(shuffled, expected[rows])}. {advice}"
    yield finding_of("independence of row order", problem)


def _check_union(sample: Sample, fit: Fit, expected: np.ndarray) -> Finding:
    def learns_from(part: str) -> bool:
        rows = getattr(sample.data, part)
        # Mostly zeros move a median as well as a mean.
        changed = relabelled(rows, sample.task, (np.arange(len(rows)) % 20 == 0).astype(np.int64))
        return not np.array_equal(sample.final(fit, sample.changed(**{part: changed})).predictions, expected)

    ignores = not learns_from("val") and learns_from("train")
    advice = "Its final fit ignores the validation labels. Fit on all of `train_table`, or set `Refit.TRAIN_ONLY`."
    return finding_of("refit regime", advice if ignores else None)


def _differs(result: FitResult, expected: np.ndarray) -> str:
    return result.error or f"gave predictions that differ by up to {np.abs(result.predictions - expected).max():.3g}"
