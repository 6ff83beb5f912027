"""Choosing and opening a runtime. Only the user can choose one that does not isolate."""

import contextlib
import importlib
from collections.abc import Iterator, Sequence

from relbox.core import cache
from relbox.core.console import say
from relbox.core.errors import InfrastructureError
from relbox.core.image import Image
from relbox.core.runtimes import is_isolated
from relbox.core.settings import Settings
from relbox.runtimes.base import Runtime


def open_runtime(name: str | None, settings: Settings) -> contextlib.AbstractContextManager[Runtime]:
    """With no name: Docker where an engine answers, else the sandbox, else this machine for built-in methods only."""
    return _open(name, ("docker", "sandbox"), settings)


def open_runtime_for(
    image: Image | None, name: str | None, settings: Settings
) -> contextlib.AbstractContextManager[Runtime]:
    """For a record or a saved predictor, which may be a stranger's. `name` is the user's choice, never the file's.

    The file says only what must run: `image`, or else a folder of code.
    """
    if image is None:
        return _open(name, ("sandbox", "docker"), settings)
    return _open(name, ("apptainer", "docker") if image.sif_digest else ("docker", "apptainer"), settings)


@contextlib.contextmanager
def _open(name: str | None, defaults: Sequence[str], settings: Settings) -> Iterator[Runtime]:
    runtime = _create(name, settings) if name else _first_available(defaults, settings)
    if not is_isolated(runtime.name):
        reason = "" if name else "There is neither a Docker engine nor a sandbox here. "
        say(f"{reason}Running locally, without isolation; the results are marked so.")
    with contextlib.closing(runtime), cache.in_use(settings.cache):
        yield runtime


def _first_available(names: Sequence[str], settings: Settings) -> Runtime:
    reasons = []
    for name in names:
        try:
            return _create(name, settings)
        except InfrastructureError as error:
            reasons.append(str(error))
    if "sandbox" not in names:
        raise InfrastructureError(f"An image runs only in Docker or Apptainer. {' '.join(reasons)}")
    from relbox.runtimes.local import BuiltInsOnly

    return BuiltInsOnly(settings, " ".join(reasons))


def _create(name: str, settings: Settings) -> Runtime:
    # Imported on use: the Docker client takes a tenth of a second.
    return getattr(importlib.import_module(f"relbox.runtimes.{name}"), f"{name.capitalize()}Runtime")(settings)
