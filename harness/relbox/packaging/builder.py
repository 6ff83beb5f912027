"""Building one of the Dockerfiles in `images/`, once, under a tag that is made from its content."""

import json
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import docker

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.settings import ASSETS, Settings

IMAGES = ASSETS / "images"
LOCAL_PREFIX = "localhost/relbox/"
Inspected = dict[str, Any]
"""What the engine says about an image."""


def inspect(api: docker.APIClient, reference: str) -> Inspected | None:
    try:
        return api.inspect_image(reference)
    except docker.errors.NotFound:
        return None


def build_once(
    api: docker.APIClient, name: str, key: object, build: Callable[[], str], settings: Settings
) -> Inspected:
    tag = files.value_digest(key)[:16]
    with files.locked(settings.cache / "locks" / f"image-{tag}"):
        if image := inspect(api, f"{LOCAL_PREFIX}{name}:{tag}"):
            return image
        image_id = build()
        api.tag(image_id, LOCAL_PREFIX + name, tag)
        return api.inspect_image(image_id)


def dockerfile(recipe: str) -> str:
    return (IMAGES / f"{recipe}.Dockerfile").read_text(encoding="utf-8")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    member.uid, member.gid, member.uname, member.gname, member.mode = 0, 0, "", "", mode
    return member


def build(
    api: docker.APIClient,
    recipe: str,
    arguments: Mapping[str, str],
    content: Path | None = None,
    labels: Mapping[str, str] | None = None,
) -> str:
    # One instruction for all labels: the builder starts a container for each instruction.
    pairs = " ".join(f"{key}={json.dumps(value)}" for key, value in (labels or {}).items() if value)
    with tempfile.NamedTemporaryFile("w") as text, tempfile.TemporaryFile() as context:
        print(dockerfile(recipe), f"LABEL {pairs}" if pairs else "", sep="", file=text, flush=True)
        with tarfile.open(fileobj=context, mode="w", format=tarfile.GNU_FORMAT) as archive:
            archive.add(text.name, "Dockerfile", filter=anonymous)
            if content:
                archive.add(content, "content", filter=anonymous)
        context.seek(0)
        # apt gets the host's network and proxy. The engine keeps proxy arguments out of the image's history.
        steps = api.build(
            fileobj=context,
            custom_context=True,
            buildargs=dict(arguments),
            network_mode="host",
            forcerm=True,
            decode=True,
        )
        output, image_id = "", ""
        for step in steps:
            output += step.get("stream", "")
            image_id = step.get("aux", {}).get("ID", image_id)
            if "error" in step:
                raise RelboxError(f"Building {recipe}.Dockerfile failed: {step['error']}\n{output[-2000:]}")
    return image_id
