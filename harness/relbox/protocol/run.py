"""Moved to `relbox.workflows.bench.run`."""

from relbox.workflows.bench.run import Run

__all__ = ["Run"]
