"""Building images in three layers: the base, one lock's packages, and the code. Each is tagged by its content."""

import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

import docker

from relbox.core import files
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.settings import ASSETS, Settings
from relbox.packaging import builder, code
from relbox.packaging.base_images import base_image, base_key, python_image
from relbox.packaging.builder import Inspected
from relbox.packaging.environments import environment, site_packages
from relbox.packaging.locks import Lock, current_lock
from relbox.packaging.manifest import Flavour, MethodFolder
from relbox.packaging.sources import package_folder, source_files, tree_digest
from relbox_sdk.wire import PROTOCOL_VERSION

_PROTOCOL_LABEL = "org.relbox.protocol"
_TITLE_LABEL = "org.opencontainers.image.title"
_REVISION_LABEL = "org.opencontainers.image.revision"
CODE_LABEL = "org.relbox.code"
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def check_protocol(method: str, labels: Mapping[str, str]) -> None:
    version = labels.get(_PROTOCOL_LABEL)
    if version not in [str(each) for each in range(1, PROTOCOL_VERSION + 1)]:
        speaks = f"speaks protocol version {version[:20]!r}" if version else f"has no {_PROTOCOL_LABEL} label"
        raise RelboxError(f"The image {method} {speaks}, and this relbox speaks versions up to {PROTOCOL_VERSION}.")


def method_image(api: docker.APIClient, method: MethodFolder, flavour: Flavour, settings: Settings) -> Inspected:
    flavour = flavour if method.torch else "cpu"
    digest, lock = code.code_digest(method, flavour), current_lock(method, flavour)

    def content(venv: Path) -> tuple[Path, Mapping[str, str]]:
        labels = {_TITLE_LABEL: method.name, _REVISION_LABEL: _revision(method.folder), CODE_LABEL: f"sha256:{digest}"}
        return code.method_code(method, flavour, digest, venv, settings), labels

    return _code_image(api, method.name, "method", digest, lock, content, settings, flavour)


def kept_code_image(api: docker.APIClient, folder: Path, settings: Settings) -> Inspected:
    """Of the code folder in a saved predictor."""
    sources, digest = code.kept_code(folder)

    def content(venv: Path) -> tuple[Path, Mapping[str, str]]:
        return code.frozen_code(sources, digest, venv, settings, {}), {CODE_LABEL: f"sha256:{digest}"}

    lock = Lock(folder / code.LOCK_FILE)
    flavour: Flavour = "cuda" if "\nnvidia-" in lock.text and "+cpu" not in lock.text else "cpu"
    return _code_image(api, "saved", "method", digest, lock, content, settings, flavour)


def harness_image(api: docker.APIClient, settings: Settings) -> Inspected:
    sources = {
        f"{package}/{name}": path
        for package in ("relbox", "relbox_sdk")
        for name, path in source_files(package_folder(package), leave_out={"bundled"}).items()
    }
    digest = tree_digest(sources)

    def content(venv: Path) -> tuple[Path, Mapping[str, str]]:
        labels = {_TITLE_LABEL: "relbox", _REVISION_LABEL: _revision(ASSETS)}
        return code.frozen_code(sources, digest, venv, settings, {}), labels

    lock = Lock(builder.IMAGES / "harness.lock")
    return _code_image(api, "harness", "harness", digest, lock, content, settings, "cpu")


def _code_image(
    api: docker.APIClient,
    name: str,
    recipe: str,
    digest: str,
    lock: Lock,
    content: Callable[[Path], tuple[Path, Mapping[str, str]]],
    settings: Settings,
    flavour: Flavour,
) -> Inspected:
    python = python_image(api, settings, lock.python, flavour)
    lock_digest = files.file_digest(lock.path)
    packages_key = [base_key(python, lock.python, lock.system_packages), builder.dockerfile("packages"), lock_digest]

    def venv() -> Path:
        machine = _MACHINES.get(python["Architecture"], python["Architecture"])
        return environment(lock.path, settings, image_machine=machine)

    def packages() -> str:
        parent = base_image(api, python, lock.python, lock.system_packages, settings)["Id"]
        arguments = {"PARENT_IMAGE": parent, "PYTHON_VERSION": lock.python}
        return builder.build(api, "packages", arguments, site_packages(venv()))

    def top() -> str:
        say(f"Building the image of {name}...")
        parent = builder.build_once(api, "packages", packages_key, packages, settings)["Id"]
        folder, own_labels = content(venv())
        labels = {**own_labels, _PROTOCOL_LABEL: str(PROTOCOL_VERSION), "org.relbox.lock": f"sha256:{lock_digest}"}
        labels["org.relbox.base.id"] = python["Id"]
        # A base that no registry holds has an id but no digest.
        pullable = [each for each in python["RepoDigests"] or () if not each.startswith("localhost/")]
        labels["org.opencontainers.image.base.digest"] = pullable[0].partition("@")[2] if pullable else ""
        return builder.build(api, recipe, {"PARENT_IMAGE": parent}, folder, labels)

    return builder.build_once(api, name, [packages_key, builder.dockerfile(recipe), digest], top, settings)


def _revision(folder: Path) -> str:
    """The commit that the folder is at, marked if it has been edited since. Empty outside a repository."""
    if not shutil.which("git"):
        return ""
    # A stranger's folder may hold a repository whose settings name a program for `git status` to run.
    git = ["git", "-c", "core.fsmonitor=false", "-C", str(folder)]
    commit, edits = (
        subprocess.run([*git, *command], capture_output=True, text=True).stdout.strip()
        for command in (["log", "-1", "--format=%H", "--", "."], ["status", "--porcelain", "--", "."])
    )
    return f"{commit}-dirty" if commit and edits else commit
