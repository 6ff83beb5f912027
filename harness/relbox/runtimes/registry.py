"""Choosing and opening a runtime."""

import contextlib
import importlib
import sys
from collections.abc import Iterator

from relbox.core import cache
from relbox.core.errors import InfrastructureError
from relbox.core.runtimes import is_isolated
from relbox.core.settings import Settings
from relbox.runtimes.base import Runtime


@contextlib.contextmanager
def open_runtime(name: str | None, settings: Settings) -> Iterator[Runtime]:
    """With no name: Docker where an engine answers, else the local runtime, which is announced."""
    reason = ""
    try:
        runtime = _create(name or "docker", settings)
    except InfrastructureError:
        if name:
            raise
        runtime, reason = _create("local", settings), "No Docker engine answers. "
    if not is_isolated(runtime.name):
        print(f"{reason}Running locally, without isolation; the results are marked so.", file=sys.stderr)
    with contextlib.closing(runtime), cache.in_use(settings.cache):
        yield runtime


def _create(name: str, settings: Settings) -> Runtime:
    # Imported on use: the Docker client takes a tenth of a second.
    return getattr(importlib.import_module(f"relbox.runtimes.{name}"), f"{name.capitalize()}Runtime")(settings)
