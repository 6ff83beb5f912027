"""Tuning curves: what each further trial gained. They use validation scores, since most trials have no test score."""

from collections.abc import Sequence

from relbox.boards.runs import BoardRun
from relbox.boards.scores import Score
from relbox_sdk.metrics import METRICS


def run_curve(run: BoardRun) -> list[float]:
    """After each trial, the percentage of the first scored trial's validation error that tuning has removed."""
    curve, first, best = [], None, 0.0
    for trial in run.trials:
        if (score := trial.val_metrics.get(run.metric)) is not None:
            error = METRICS[run.metric].error(score)
            first = error if first is None else first
            best = max(best, 100 * (1 - error / first)) if first else best
        curve.append(best)
    return curve


def method_curve(scores: Sequence[Score]) -> list[float]:
    """The mean over seeds, then over tasks. Empty for a method that never tried a second configuration."""
    curves = [(run_curve(run), len(score.runs) * len(scores)) for score in scores for run in score.runs]
    trials = max(len(curve) for curve, _ in curves)
    return [
        sum(curve[min(at, len(curve) - 1)] / share for curve, share in curves if curve)
        for at in range(trials if trials > 1 else 0)
    ]
