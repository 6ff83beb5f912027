"""Comparing two methods: each task's difference gets a paired interval, from the stored predictions and the labels."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from relbox.boards.choices import Choices
from relbox.boards.pair import Pair, TaskDifference, pair
from relbox.boards.runs import Note
from relbox.boards.wording import listing
from relbox.core.declaration import called_with, declared
from relbox.core.errors import RelboxError
from relbox.core.options import Selection
from relbox.core.settings import Settings
from relbox.protocol import scoring
from relbox.records.folder import StoredRun
from relbox.sources.loading import censored_task
from relbox.sources.suites import find_task
from relbox.tasks.splits import Splits
from relbox.workflows.replay.inputs import RecordedData
from relbox.workflows.replay.rescore import matching_predictions
from relbox_sdk.metrics import Weighted

ROUNDS = 1000


@dataclass(frozen=True)
class _Rows:
    a: str
    b: str


@dataclass(frozen=True, kw_only=True)
class CompareRequest(Choices, _Rows):
    relbench3: str = declared(Selection)["relbench3"].default("")


@called_with(CompareRequest)
def compare(request: CompareRequest) -> Pair:
    """A's score minus B's on each task that both have finished, and a verdict over all tasks.

    `a` and `b` name rows of the leaderboard, or labels. A YAML file among `tasks` also says where that task is now.
    """
    return compare_with(request, Settings.from_environment())


def compare_with(request: CompareRequest, settings: Settings) -> Pair:
    settings = replace(settings, relbench3=request.relbench3 or settings.relbench3)
    texts = list(map(os.fspath, request.tasks))
    files = {censored_task(find_task(text), settings).name: text for text in texts if Path(text).is_file()}
    names = [*files, *(text for text in texts if text not in files.values())]
    found = pair(request.a, request.b, replace(request, tasks=names))
    data, tasks, notes, not_run = RecordedData(settings), [], list(found.notes), []
    for task in found.tasks:
        a, b = ([run.stored for run in score.runs if run.stored] for score in (task.a, task.b))
        if not (a and b) or any(run.is_bare for run in a + b):
            not_run.append(task.task)
            tasks.append(task)
            continue
        try:
            splits, *_ = (data.of(run.record, run.folder.parent, files.get(task.task)).splits for run in a + b)
        except RelboxError as error:
            notes.append(Note(f"No interval for {task.task}. {error}"))
            tasks.append(task)
        else:
            tasks.append(TaskDifference(task.a, task.b, *_interval(a, b, splits)))
    if not_run:
        reason = "imported and published scores have no predictions, nor have runs that were kept without them"
        notes.append(Note(f"No interval for {listing(not_run)}: {reason}."))
    return replace(found, tasks=tasks, notes=notes)


def _interval(a: Sequence[StoredRun], b: Sequence[StoredRun], splits: Splits) -> tuple[float, float]:
    """Each round weighs the test entities alike for both methods, and draws each method's seeds anew."""
    first, second = ([_checked_score(run, splits) for run in runs] for runs in (a, b))
    random = np.random.default_rng(1)

    def mean(seeds: Sequence[Weighted], weights: np.ndarray | None) -> float:
        # Drawing as many as there are would understate the spread of a mean of few seeds. One fewer does not.
        drawn = random.integers(len(seeds), size=max(len(seeds) - 1, 1))
        return float(np.mean([seeds[at](weights) for at in drawn]))

    def difference(weights: np.ndarray | None) -> float:
        found = mean(first, weights), mean(second, weights)
        # Equal scores, averaged over different numbers of seeds, may differ in the last digit.
        return 0.0 if math.isclose(*found, rel_tol=1e-12) else found[0] - found[1]

    return scoring.bootstrap(splits.outer.task, splits.test, difference, ROUNDS)


def _checked_score(run: StoredRun, splits: Splits) -> Weighted:
    record = run.record
    task = replace(splits.outer.task, metric=record.metric)
    score = scoring.weighted_score(task, splits.test, matching_predictions(run, splits, "test").selected)
    if not math.isclose(score(None), record.test_score or 0, rel_tol=1e-9):
        raise RelboxError(
            f"Run {record.run_id} records the {record.metric} {record.test_score}, but its predictions score "
            f"{score(None)}. Remove {run.folder} and repeat its `relbox bench` command."
        )
    return score
