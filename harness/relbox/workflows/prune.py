"""What the cache holds, by kind, and removing what is no longer used."""

import contextlib
import functools
import os
import re
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from relbox.core import cache, files
from relbox.core.errors import InfrastructureError, RelboxError
from relbox.core.settings import Settings
from relbox.packaging.builder import LOCAL_PREFIX
from relbox.packaging.engine import connect, engine_errors
from relbox.workflows.sweep import queue

LEFTOVERS = "leftovers"
IMAGES = "images"
KINDS = {
    "censored": "databases as of a cut-off",
    "labels": "label tables",
    "userdb": "your own databases and tasks, typed and checked",
    "checks": "comparisons with RelBench's published data",
    "prepared": "methods' preprocessing",
    "environments": "methods' packages",
    "code": "methods' compiled sources",
    "descriptions": "what each image says of itself",
    "weights": "model weights, as they are mounted",
    "hub": "downloads from Hugging Face",
    "sif": "Apptainer's images",
    "unpacked": "the same, for machines without FUSE",
    "sweeps": "Slurm's logs",
    "held-out": "the runs that forecasts rest on",
    LEFTOVERS: "scratch and half-written folders",
    IMAGES: "images in the Docker engine",
}
_UNTAGGED = "<none>:<none>"
# Nothing else is touched, in case RELBOX_CACHE_DIR names a folder that holds other things too.
_ENTRY_NAME = re.compile(r"[0-9a-f]{16,24}|(models|datasets)--.+")


@dataclass(frozen=True, kw_only=True)
class Item:
    kind: str
    size_bytes: int
    last_use: float
    """Seconds since 1970. An image's is when it was built."""
    remove: Callable[[], None]
    """Raises BlockingIOError if the item is in use."""


def inventory(settings: Settings, kinds: Collection[str]) -> list[Item]:
    items = list(_images(settings)) if IMAGES in kinds else []
    counted: set[int] = set()
    for kind, path, owner in _paths(settings.cache):
        if kind in kinds:
            with contextlib.suppress(FileNotFoundError):
                size, remove = _size(path, counted), functools.partial(_remove, path, owner)
                items.append(Item(kind=kind, size_bytes=size, last_use=path.stat().st_mtime, remove=remove))
    return items


def stale(settings: Settings, kinds: Collection[str], idle_seconds: float) -> list[Item]:
    """The leftovers, and what has not been used for that long."""
    before = time.time() - idle_seconds
    return [item for item in inventory(settings, kinds) if item.kind == LEFTOVERS or item.last_use <= before]


def prune(settings: Settings, kinds: Collection[str], idle_seconds: float) -> list[Item]:
    """Remove what is stale, and return it. Refused while any run, here or on another node, may need the cache."""
    removed = []
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(cache.in_use(settings.cache, alone=True))
        except BlockingIOError:
            raise RelboxError(f"A relbox command is using {settings.cache}; prune when it has ended.") from None
        submitted = {script.parent.name for script in settings.cache.glob("sweeps/*/*_submission.sh")}
        if submitted and shutil.which("squeue") and submitted & queue.read().keys():
            raise RelboxError(f"Jobs in Slurm's queue need {settings.cache}; prune when they have ended.")
        for item in stale(settings, kinds, idle_seconds):
            with contextlib.suppress(BlockingIOError):
                item.remove()
                removed.append(item)
    return removed


def _paths(root: Path) -> Iterator[tuple[str, Path, Path]]:
    """Each item's kind and path, and the entry whose lock is held while it is written."""
    for kind in KINDS:
        for path in (root / kind).glob("*"):
            if _ENTRY_NAME.fullmatch(path.name):
                yield kind, path, path
            elif path.name.startswith(".") and path.name.endswith(files.PARTIAL_SUFFIX):
                yield LEFTOVERS, path, path.with_name(path.name.split(".")[1])
    yield from ((LEFTOVERS, path, path) for path in (root / "scratch").glob("tmp*"))


def _remove(path: Path, owner: Path) -> None:
    with files.locked(owner, wait=False):
        files.discard(path)


def _size(path: Path, counted: set[int]) -> int:
    """Environments share files by hard links, and each counts once. An unreadable folder adds nothing."""
    paths = (
        [f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names] if path.is_dir() else [str(path)]
    )
    sizes = {status.st_ino: status.st_size for status in map(os.lstat, paths) if status.st_ino not in counted}
    counted.update(sizes)
    return sum(sizes.values())


def _images(settings: Settings) -> Iterator[Item]:
    try:
        api = connect(settings)
    except InfrastructureError:
        return

    def remove(tags: list[str]) -> None:
        try:
            with engine_errors():
                for tag in tags:
                    api.remove_image(tag)
        except InfrastructureError as error:  # A container has it.
            raise BlockingIOError from error

    with engine_errors():
        found = {image["Id"]: image for image in api.images(all=True)}
    # The largest first, so that an image goes before those that it is built on.
    for image in sorted(found.values(), key=lambda image: -image["Size"]):
        if tags := [tag for tag in image["RepoTags"] or () if tag.startswith(LOCAL_PREFIX)]:
            parent = found.get(image["ParentId"])
            while parent and (parent["RepoTags"] or [_UNTAGGED]) == [_UNTAGGED]:
                parent = found.get(parent["ParentId"])
            own = image["Size"] - (parent["Size"] if parent else 0)
            yield Item(kind=IMAGES, size_bytes=own, last_use=image["Created"], remove=functools.partial(remove, tags))
