"""Print the validation scores on which tasks are admitted to the `open` suite. No test row is predicted."""

import argparse
import tempfile
from pathlib import Path

from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.protocol.procedure import configurations
from relbox.protocol.runner import open_runner
from relbox.protocol.tuning import tune
from relbox.records.journal import Journal
from relbox.runtimes.base import Runtime
from relbox.runtimes.registry import open_runtime
from relbox.sources.loading import censored_task
from relbox.sources.suites import choose_tasks
from relbox.tasks.splits import Splits

METHODS = ("constant-global", "constant-per-entity", "dfs-lightgbm")
OPTIONS = Options(trials=0)
# The default overfits a weak signal, and its depth does not reach the late columns of a parent's other rows.
CAUTIOUS = {"max_depth": 3, "learning_rate": 0.04, "num_leaves": 8, "min_data_in_leaf": 64, "feature_fraction": 0.5}


def validation_score(method: ReadyMethod, splits: Splits, runtime: Runtime) -> float:
    """Of the method's default configuration or, if it is better, of `dfs-lightgbm`'s cautious one."""
    configs = configurations(method, OPTIONS, splits, seed=0) + [CAUTIOUS] * (method.name == "dfs-lightgbm")
    with tempfile.TemporaryDirectory() as folder, open_runner(method, runtime, OPTIONS, title=method.name) as runner:
        tuning = tune(runner, splits, dict(enumerate(configs)), Journal(Path(folder)))
    if tuning.error:
        raise tuning.error
    return tuning.trials[tuning.selected or 0].val_metrics[splits.inner.task.metric]


def verdict(metric: str, scores: list[float]) -> str:
    """The first score is that of `constant-global`."""
    if metric == "roc_auc":
        learnable, suspect = max(scores) >= 0.6, max(scores) > 0.97
    elif metric == "map":
        learnable, suspect = max(scores) >= 0.05, max(scores) > 0.9
    else:
        learnable, suspect = min(scores) <= 0.97 * scores[0], min(scores) < 0.1 * scores[0]
    return "too near perfect" if suspect else "admitted" if learnable else "too little to learn"


def main(tasks: list[str]) -> None:
    settings = Settings.from_environment()
    with open_runtime("local", settings) as runtime:
        methods = [ready_method(name, runtime, OPTIONS) for name in METHODS]
        for found in choose_tasks(None if tasks else "open", tasks):
            data = censored_task(found, settings)
            task = data.splits.inner.task
            scores = [validation_score(method, data.splits, runtime) for method in methods if method.supports(task)]
            print(
                data.name,
                task.metric,
                *(f"{score:#.4g}" for score in scores),
                verdict(task.metric, scores),
                sep="\t",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="names or YAML files (default: the whole suite)")
    main(parser.parse_args().tasks)
