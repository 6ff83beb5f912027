"""One method's score on one task, over its seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from relbox.boards.entrants import Entrant
from relbox.boards.runs import BoardRun
from relbox.boards.wording import listing
from relbox_sdk.metrics import METRICS


@dataclass(frozen=True, kw_only=True)
class Score:
    task: str
    metric: str
    data_state: str
    method: str
    score: float
    """The mean of `seed_scores`."""
    low: float | None
    """The 95% interval from resampling entities: with several seeds, the mean of their bounds."""
    high: float | None
    seed_scores: tuple[float, ...]
    seed_sd: float | None
    default_score: float | None
    """None for a method that tries only one configuration on every task."""
    seconds: float | None
    runs: Sequence[BoardRun]
    sealed: bool

    @property
    def error(self) -> float:
        return METRICS[self.metric].error(self.score)

    @property
    def failed_trials(self) -> int:
        return sum(run.failed_trials for run in self.runs)

    @property
    def spread_text(self) -> str:
        """What follows the score where it is written."""
        return "" if self.seed_sd is None else f" ± {self.seed_sd:.2g}"


def score_of(entrant: Entrant, task: str) -> Score:
    runs = entrant.finished[task]
    scores = tuple(run.test_score for run in runs if run.test_score is not None)
    mean = _mean(scores)
    return Score(
        task=task,
        metric=runs[0].metric,
        data_state=listing(run.data_state for run in runs),
        method=entrant.name,
        score=mean,
        low=mean_if_known([run.test_interval and run.test_interval[0] for run in runs]),
        high=mean_if_known([run.test_interval and run.test_interval[1] for run in runs]),
        seed_scores=scores,
        seed_sd=math.dist(scores, [mean] * len(scores)) / math.sqrt(len(scores) - 1) if len(scores) > 1 else None,
        default_score=mean_if_known([run.default_test_score for run in runs]) if entrant.tunes else None,
        seconds=mean_if_known([run.total_seconds for run in runs]),
        runs=runs,
        sealed=all(run.sealed for run in runs),
    )


def mean_if_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return _mean(known) if len(known) == len(values) else None


def _mean(values: Sequence[float]) -> float:
    """Taken from the least value, so that equal scores have that very score as their mean, and still tie."""
    least = min(values)
    return least + math.fsum(value - least for value in values) / len(values)
