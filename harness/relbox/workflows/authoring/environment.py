"""Locking a method's environment, and running its tests there."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from relbox.core.settings import Settings
from relbox.packaging.environments import environment, lock_method
from relbox.packaging.manifest import (
    METHODS,
    MethodFolder,
    built_in_methods,
    package_folder,
    read_folder,
    require_folder,
)


def lock(text: str, settings: Settings) -> Sequence[Path]:
    """Returns the files written."""
    return lock_method(_any_method_of(text), settings)


def run_tests(text: str, pytest_arguments: Sequence[str], settings: Settings) -> bool:
    method = _any_method_of(text)
    venv = environment(method.lock("cpu"), settings, extras=["pytest", "hypothesis", *method.test_requirements])
    # Only the SDK is linked in, because the harness's packages beside it would hide the locked ones.
    link = venv / "sdk" / "relbox_sdk"
    link.parent.mkdir(exist_ok=True)
    if link.resolve() != package_folder("relbox_sdk").resolve():
        link.unlink(missing_ok=True)
        link.symlink_to(package_folder("relbox_sdk"))
    path = os.pathsep.join(map(str, [method.folder, METHODS / "shared", link.parent]))
    command = [str(venv / "bin" / "python"), "-m", "pytest", *(pytest_arguments or [str(method.folder)])]
    return subprocess.run(command, env={**settings.environ, "PYTHONPATH": path}).returncode == 0


def _any_method_of(text: str) -> MethodFolder:
    """The methods of one folder share their environment, so the folder alone is enough."""
    if text not in built_in_methods() and Path(text).is_dir():
        return read_folder(Path(text))[0]
    return require_folder(text)
