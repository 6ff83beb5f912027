"""An environment that needs no download: copies of the SDK's requirements, as they were installed with relbox.

The constants run in it, so that they work offline from the first command on. It is a copy because relbox's own
environment also holds uncensored tables, which no method may see.
"""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from relbox.core import files
from relbox.core.console import say
from relbox.core.settings import Settings
from relbox.packaging.environments import build_once, compile_packages, site_packages
from relbox.packaging.locks import entries
from relbox.packaging.manifest import SDK_LOCK


def copied_environment(settings: Settings) -> Path:
    def fill(venv: Path) -> None:
        say("Copying the packages that the constants need (once)...")
        _copy(entries(SDK_LOCK.with_suffix(".in").read_text(encoding="utf-8")), site_packages(venv), set())
        compile_packages(venv)

    key = ["copied", sys.base_prefix, sys.version, files.file_digest(SDK_LOCK)]
    return build_once(key, sys.executable, fill, settings)


def _copy(requirements: Iterable[str], target: Path, copied: set[str]) -> None:
    """These packages and all that they require, without their commands and bytecode."""
    from importlib.metadata import distribution

    from packaging.requirements import Requirement

    for requirement in map(Requirement, requirements):
        if requirement.name in copied or (requirement.marker and not requirement.marker.evaluate({"extra": ""})):
            continue
        copied.add(requirement.name)
        package = distribution(requirement.name)
        for file in package.files or ():
            if not {"..", "__pycache__"} & set(file.parts):
                (target / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file.locate(), target / file)
        _copy(package.requires or (), target, copied)
