"""`relbox test`."""

import argparse
import os
import subprocess

from relbox.core.settings import Settings
from relbox.packaging.environments import environment
from relbox.packaging.manifest import METHODS, package_folder, require_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD", help="a built-in name or a method folder")
    parser.add_argument(
        "pytest_arguments", nargs=argparse.REMAINDER, metavar="...", help="for pytest; by default the method's folder"
    )


def run(args: argparse.Namespace, settings: Settings) -> int:
    method = require_folder(args.method)
    venv = environment(method.lock("cpu"), settings, extras=["pytest", "hypothesis", *method.test_requirements])
    # The SDK is linked in alone: its neighbours are the harness's packages, which would hide the locked ones.
    link = venv / "sdk" / "relbox_sdk"
    link.parent.mkdir(exist_ok=True)
    if link.resolve() != package_folder("relbox_sdk").resolve():
        link.unlink(missing_ok=True)
        link.symlink_to(package_folder("relbox_sdk"))
    path = os.pathsep.join(map(str, [method.folder, METHODS / "shared", link.parent]))
    command = [str(venv / "bin" / "python"), "-m", "pytest", *(args.pytest_arguments or [str(method.folder)])]
    return 1 if subprocess.run(command, env={**settings.environ, "PYTHONPATH": path}).returncode else 0
