"""relbox: a benchmark for relational learning in which every method runs in its own image."""

import importlib
from typing import TYPE_CHECKING, Any

from relbox.core.errors import RelboxError

if TYPE_CHECKING:
    from relbox.boards.assembly import leaderboard
    from relbox.workflows.bench.request import bench
    from relbox.workflows.compare import compare
    from relbox.workflows.forecast.frames import backtest, open_predictor, predict
    from relbox.workflows.notebook import load_predictions, load_task

__version__ = "0.3.0"
__all__ = [
    "RelboxError",
    "backtest",
    "bench",
    "compare",
    "leaderboard",
    "load_predictions",
    "load_task",
    "open_predictor",
    "predict",
]

# Imported on use, so that a command loads only what it needs.
_MODULES = {
    "backtest": "workflows.forecast.frames",
    "bench": "workflows.bench.request",
    "compare": "workflows.compare",
    "leaderboard": "boards.assembly",
    "load_predictions": "workflows.notebook",
    "load_task": "workflows.notebook",
    "open_predictor": "workflows.forecast.frames",
    "predict": "workflows.forecast.frames",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'relbox' has no attribute {name!r}")
    return getattr(importlib.import_module(f"relbox.{_MODULES[name]}"), name)
