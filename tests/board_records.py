"""Made-up result records, for the tests and the benchmark of leaderboards and reports."""

import random
from itertools import product

from relbox.boards.runs import TASK_TYPES
from relbox.core.files import value_digest
from relbox.records.folder import write_run
from relbox.records.record import FORMAT_VERSION, FinalFit, Hardware, Record, Rows, Seconds, Trial
from relbox_sdk.metrics import METRICS


def record(method, task, score, **fields):
    """A finished, sealed ROC AUC run with one trial, or a failed one if `score` is None."""
    metric = fields.get("metric", "roc_auc")
    defaults = {
        "format_version": FORMAT_VERSION,
        "run_id": value_digest([method, task, score, repr(fields)])[:16],
        "created": "2027-01-01T00:00:00Z",
        "method": method,
        "kind": "model",
        "code_digest": value_digest(method),
        "task": task,
        "task_type": TASK_TYPES[metric],
        "data_state": "relbench-2.1.2",
        "data_fingerprint": value_digest(task),
        "rows": Rows(train=100, val=20, test=30),
        "seed": 0,
        "profile": "quick",
        "trial_budget": 0,
        "sealed": True,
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


def many_runs(methods, tasks, seeds, trials):
    """Tasks of every kind in ten databases. Later methods are better and slower, and the last is a system."""
    draw, metrics = random.Random(0), list(TASK_TYPES)
    names = ["constant-global", *(f"method-{at}" for at in range(1, methods))]
    for task, (at, method), seed in product(range(tasks), enumerate(names), range(seeds)):
        metric, system = metrics[(task + task // 10) % len(metrics)], at == methods - 1
        error = 0.5 - 0.2 * at / methods + random.Random(f"{task} {at}").gauss(0, 0.04) + draw.gauss(0, 0.01)
        score = 1 - error if METRICS[metric].higher_is_better else error * 3 ** (task % 10)
        configs = [{"depth": draw.randrange(12), "rate": draw.random()} for _ in range(trials if at else 1)]
        tried = [
            Trial(index=index, config=config, val_metrics={metric: score * draw.uniform(0.95, 1.05)}, fit_seconds=3)
            for index, config in enumerate(configs)
        ]
        yield record(
            method,
            f"db{task % 10}/task-{task}",
            score,
            metric=metric,
            seed=seed,
            per_event=task % 7 == 0,
            kind="system" if system else "model",
            trials=[] if system else tried,
            default_test_score=score * draw.uniform(0.97, 1.03),
            test_interval=(score * 0.97, score * 1.03),
            seconds=Seconds(total=1.6**at * draw.uniform(0.5, 2) * (1 + at % 3)),
        )


def some_kinds_each():
    """A task of each kind, the regression one per-event. Only the constant takes them all."""
    tasks = {"a/churn": "roc_auc", "b/late": "rmse", "a/class": "log_loss", "b/items": "map"}
    takes = {
        "constant-global": list(tasks),
        "gnn": list(tasks)[:3],
        "trees": list(tasks)[:3],
        "mine": list(tasks)[:2],
        "ranker": ["b/items"],
    }
    for at, (method, own) in enumerate(takes.items()):
        kinds = [TASK_TYPES[tasks[task]] for task in own]
        for task in own:
            score = 0.5 + (at if METRICS[tasks[task]].higher_is_better else -at) / 20
            yield record(method, task, score, metric=tasks[task], task_types=kinds, per_event=task == "b/late")
