"""Locking a method's environment, and running its tests there."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from relbox.core.settings import Settings
from relbox.packaging.catalog import METHODS
from relbox.packaging.environments import environment
from relbox.packaging.locking import lock_method
from relbox.packaging.locks import current_lock
from relbox.packaging.manifest import MethodFolder, built_in_methods, read_folder, require_folder
from relbox.packaging.sources import package_folder


def lock(text: str, settings: Settings) -> Sequence[Path]:
    """Returns the files written."""
    return lock_method(_any_method_of(text), settings)


def run_tests(text: str, pytest_arguments: Sequence[str], settings: Settings) -> bool:
    method = _any_method_of(text)
    lock = current_lock(method, "cuda" if selects_gpu_tests(pytest_arguments) else "cpu").path
    venv = environment(lock, settings, trusted=True, extras=["pytest", "hypothesis", *method.test_requirements])
    # Only the SDK is linked in, because the harness's packages beside it would hide the locked ones.
    link = venv / "sdk" / "relbox_sdk"
    link.parent.mkdir(exist_ok=True)
    if link.resolve() != package_folder("relbox_sdk").resolve():
        link.unlink(missing_ok=True)
        link.symlink_to(package_folder("relbox_sdk"))
    path = os.pathsep.join(map(str, [method.folder, METHODS / "shared", link.parent]))
    command = [str(venv / "bin" / "python"), "-m", "pytest", *(pytest_arguments or [str(method.folder)])]
    return subprocess.run(command, env={**settings.environ, "PYTHONPATH": path}).returncode == 0


def selects_gpu_tests(pytest_arguments: Sequence[str]) -> bool:
    """Whether `-m` asks for the marker `gpu`."""
    expressions = re.findall(r"(?:^|\0)-m[\0=]?([^\0]+)", "\0".join(pytest_arguments))
    return any(re.search(r"(?<!not )\bgpu\b", each) for each in expressions)


def _any_method_of(text: str) -> MethodFolder:
    """The methods of one folder share their environment, so the folder alone is enough."""
    if text not in built_in_methods() and Path(text).is_dir():
        return read_folder(Path(text))[0]
    return require_folder(text)
