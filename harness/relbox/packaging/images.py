"""Building images in three layers: the base, one lock's packages, and the code. Each is tagged by its content."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import docker

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.settings import ASSETS, Settings
from relbox.packaging import code
from relbox.packaging.environments import SITE_PACKAGES, environment
from relbox.packaging.manifest import Flavour, MethodFolder, package_folder, source_files, tree_digest
from relbox_sdk.wire import PROTOCOL_VERSION

IMAGES = ASSETS / "images"
PROTOCOL_LABEL = "org.relbox.protocol"
LOCAL_PREFIX = "localhost/relbox/"
# Torch compiles CUDA kernels at run time, with the C compiler that the full image has.
_OFFICIAL_PYTHON = {"cpu": "python:3.11-slim-bookworm", "cuda": "python:3.11-bookworm"}
_BOOTSTRAPPED_PYTHON = "relbox-python:3.11"


def inspect(api: docker.APIClient, reference: str) -> dict[str, Any] | None:
    try:
        return api.inspect_image(reference)
    except docker.errors.NotFound:
        return None


def method_image(api: docker.APIClient, method: MethodFolder, flavour: Flavour, settings: Settings) -> dict[str, Any]:
    flavour = flavour if method.torch else "cpu"
    digest = code.code_digest(method, flavour)

    def content(venv: Path) -> tuple[Path, Mapping[str, str]]:
        labels = {
            "org.opencontainers.image.title": method.name,
            "org.opencontainers.image.revision": _revision(method.folder),
            "org.relbox.code": f"sha256:{digest}",
        }
        return code.method_code(method, flavour, digest, venv, settings), labels

    return _code_image(api, method.name, "method", digest, method.lock(flavour), content, settings, flavour)


def harness_image(api: docker.APIClient, settings: Settings) -> dict[str, Any]:
    sources = {
        f"{package}/{name}": path
        for package in ("relbox", "relbox_sdk")
        for name, path in source_files(package_folder(package), leave_out={"bundled"}).items()
    }
    digest = tree_digest(sources)

    def content(venv: Path) -> tuple[Path, Mapping[str, str]]:
        labels = {"org.opencontainers.image.title": "relbox", "org.opencontainers.image.revision": _revision(ASSETS)}
        return code.frozen_code(sources, digest, venv, settings, {}), labels

    return _code_image(api, "harness", "harness", digest, IMAGES / "harness.lock", content, settings)


def _code_image(
    api: docker.APIClient,
    name: str,
    recipe: str,
    digest: str,
    lock: Path,
    content: Callable[[Path], tuple[Path, Mapping[str, str]]],
    settings: Settings,
    flavour: Flavour = "cpu",
) -> dict[str, Any]:
    python = _python_image(api, _OFFICIAL_PYTHON[flavour], settings)
    lock_digest = files.file_digest(lock)
    base_key = [python["Id"], _dockerfile("base")]
    packages_key = [base_key, _dockerfile("packages"), lock_digest]

    def base() -> str:
        return _build(api, "base", {"PYTHON_IMAGE": python["Id"]}, None, {})

    def packages() -> str:
        parent = _ensure(api, "base", base_key, base, settings)["Id"]
        folder = environment(lock, settings, for_image=True) / SITE_PACKAGES
        return _build(api, "packages", {"PARENT_IMAGE": parent}, folder, {})

    def top() -> str:
        print(f"Building the image of {name}...", file=sys.stderr)
        parent = _ensure(api, "packages", packages_key, packages, settings)["Id"]
        folder, own_labels = content(environment(lock, settings, for_image=True))
        labels = {**own_labels, PROTOCOL_LABEL: str(PROTOCOL_VERSION), "org.relbox.lock": f"sha256:{lock_digest}"}
        labels["org.relbox.base.id"] = python["Id"]
        # A base that no registry holds has an id but no digest.
        for pullable in python["RepoDigests"][:1] if python["RepoDigests"] else ():
            labels["org.opencontainers.image.base.digest"] = pullable.partition("@")[2]
        return _build(api, recipe, {"PARENT_IMAGE": parent}, folder, labels)

    return _ensure(api, name, [packages_key, _dockerfile(recipe), digest], top, settings)


def _ensure(
    api: docker.APIClient, name: str, key: object, build: Callable[[], str], settings: Settings
) -> dict[str, Any]:
    tag = files.value_digest(key)[:16]
    with files.locked(settings.cache / "locks" / f"image-{tag}"):
        if image := inspect(api, f"{LOCAL_PREFIX}{name}:{tag}"):
            return image
        image_id = build()
        api.tag(image_id, LOCAL_PREFIX + name, tag)
        return api.inspect_image(image_id)


def _dockerfile(recipe: str) -> str:
    return (IMAGES / f"{recipe}.Dockerfile").read_text(encoding="utf-8")


def _build(
    api: docker.APIClient, recipe: str, arguments: Mapping[str, str], content: Path | None, labels: Mapping[str, str]
) -> str:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
        member.uid, member.gid, member.uname, member.gname, member.mode = 0, 0, "", "", mode
        return member

    # One instruction for all labels: the builder starts a container for each instruction.
    pairs = " ".join(f"{key}={json.dumps(value)}" for key, value in labels.items() if value)
    with tempfile.NamedTemporaryFile("w") as dockerfile, tempfile.TemporaryFile() as context:
        print(_dockerfile(recipe), f"LABEL {pairs}" if pairs else "", sep="", file=dockerfile, flush=True)
        with tarfile.open(fileobj=context, mode="w", format=tarfile.GNU_FORMAT) as archive:
            archive.add(dockerfile.name, "Dockerfile", filter=anonymous)
            if content:
                archive.add(content, "content", filter=anonymous)
        context.seek(0)
        # The proxy settings of the user's Docker client would be baked into the image's history.
        steps = api.build(
            fileobj=context, custom_context=True, buildargs=arguments, forcerm=True, decode=True, use_config_proxy=False
        )
        output, image_id = "", ""
        for step in steps:
            output += step.get("stream", "")
            image_id = step.get("aux", {}).get("ID", image_id)
            if "error" in step:
                raise RelboxError(f"Building {recipe}.Dockerfile failed: {step['error']}\n{output[-2000:]}")
    return image_id


def _python_image(api: docker.APIClient, official: str, settings: Settings) -> dict[str, Any]:
    chosen = settings.environ.get("RELBOX_PYTHON_IMAGE")
    for reference in [chosen] if chosen else [official, _BOOTSTRAPPED_PYTHON]:
        if image := inspect(api, reference):
            return image
    script = IMAGES / "bootstrap-python.sh"
    try:
        return pull(api, chosen or official)
    except RelboxError as error:
        if chosen or not shutil.which("mmdebstrap"):
            raise RelboxError(
                f"{error} Set RELBOX_PYTHON_IMAGE to an image with Python 3.11, or install mmdebstrap and relbox will "
                "make one from Debian's packages, or use `--runtime local`."
            ) from None
    print("No registry answers; making a Python image from Debian's packages (once)...", file=sys.stderr)
    if subprocess.run(["sh", script], stdout=subprocess.DEVNULL, env=settings.environ).returncode:
        raise RelboxError(f"{script} failed; set RELBOX_PYTHON_IMAGE to an image with Python 3.11.")
    return api.inspect_image(_BOOTSTRAPPED_PYTHON)


def pull(api: docker.APIClient, reference: str) -> dict[str, Any]:
    print(f"Pulling {reference}...", file=sys.stderr)
    try:
        errors = [step["error"] for step in api.pull(reference, stream=True, decode=True) if "error" in step]
        if not errors:
            return api.inspect_image(reference)
    except docker.errors.APIError as error:
        errors = [str(error.explanation)]
    raise RelboxError(f"The image {reference} could not be pulled: {errors[0].rstrip('.')}.")


def push(api: docker.APIClient, image: str, repository: str, tag: str) -> str:
    """Returns `repository@sha256:...`. The login is the one that `docker login` stored."""
    print(f"Pushing {repository}:{tag}...", file=sys.stderr)
    api.tag(image, repository, tag, force=True)
    steps = list(api.push(repository, tag, stream=True, decode=True))
    for step in steps:
        if found := re.search(r"digest: (sha256:[0-9a-f]{64})", step.get("status", "")):
            return f"{repository}@{found[1]}"
    reason = next((step["error"] for step in steps if "error" in step), "no digest came back")
    raise RelboxError(f"The push to {repository} failed: {reason}. If it needs a login, run `docker login`.")


def _revision(folder: Path) -> str:
    """The commit that the folder is at, marked if it has been edited since. Empty outside a repository."""
    if not shutil.which("git"):
        return ""
    commit, edits = (
        subprocess.run(["git", "-C", folder, *command], capture_output=True, text=True).stdout.strip()
        for command in (["log", "-1", "--format=%H", "--", "."], ["status", "--porcelain", "--", "."])
    )
    return f"{commit}-dirty" if commit and edits else commit
