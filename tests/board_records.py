"""Made-up result records, for the tests and the benchmark of leaderboards and reports."""

from relbox.core.files import value_digest
from relbox.records.folder import write_run
from relbox.records.record import FinalFit, Hardware, Record, Rows, Seconds, Trial


def record(method, task, score, **fields):
    """A finished AUROC run with one trial, or a failed one if `score` is None."""
    metric = fields.get("metric", "roc_auc")
    defaults = {
        "format_version": 1,
        "run_id": value_digest([method, task, score, repr(fields)])[:16],
        "created": "2027-01-01T00:00:00Z",
        "method": method,
        "kind": "model",
        "code_digest": value_digest(method),
        "task": task,
        "task_type": "regression" if metric == "mae" else "binary_classification",
        "data_state": "relbench-2.1.2",
        "data_fingerprint": value_digest(task),
        "rows": Rows(train=100, val=20, test=30),
        "seed": 0,
        "profile": "quick",
        "trial_budget": 0,
        "status": "failed" if score is None else "ok",
        "metric": metric,
        "test_score": score,
        "default_test_score": score,
        "seconds": Seconds(prepare=4, tuning=3, refit=2, predict=1, total=10),
        "runtime": "docker",
        "harness_version": "0.1.0",
        "protocol_version": 1,
        "hardware": Hardware(cpu="Test CPU", architecture="x86_64", cpus=2, memory_bytes=2**32),
    }
    if score is not None:
        defaults["trials"] = [Trial(index=0, config={}, val_metrics={metric: score}, fit_seconds=3)]
        defaults["final_fits"] = [FinalFit(trial=0, test_metrics={metric: score}, fit_seconds=2, predict_seconds=1)]
    return Record(**defaults | fields)


def runs(method, scores, **fields):
    """One record for each of the tasks db/t0, db/t1, ..."""
    return [record(method, f"db/t{index}", score, **fields) for index, score in enumerate(scores)]


def save(folder, *groups):
    for group in groups:
        for each in group:
            write_run(folder / each.run_id, each, {}, {})
    return folder
