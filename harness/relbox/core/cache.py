"""Cache entries: folders that are built once, noticed when damaged, and then built again.

Entries hold copies of the user's data, so only their owner can read them.
"""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from relbox.core import files
from relbox.core.errors import InfrastructureError

T = TypeVar("T")
INDEX_FILE = "entry.json"
_MOUNTED_KINDS = ("code", "weights", "unpacked")
"""A container's user must read these entries' files. The folder of their kind is closed to others all the same."""


class _Index(msgspec.Struct):
    value: Any
    stamps: dict[str, tuple[int, int]]
    checksum: str


def entry_path(cache: Path, kind: str, key: object) -> Path:
    return cache / kind / files.value_digest(key)[:24]


def cached(entry: Path, kind: type[T], build: Callable[[Path], T]) -> T:
    """What `build` returned when it filled the folder that is now `entry`."""
    return cached_together([entry], kind, lambda folders: [build(folders[entry])])[0]


def cached_together(
    entries: Sequence[Path], kind: type[T], build: Callable[[Mapping[Path, Path]], Sequence[T]]
) -> list[T]:
    """For entries that are cheaper to build at once. `build` gets a folder for each missing one, in order."""
    with contextlib.ExitStack() as stack:
        for entry in sorted(set(entries)):  # One order for everyone, so that no two wait for each other.
            files.private_folder(entry.parent)
            stack.enter_context(files.locked(entry))
        values = {entry: value for entry in entries if (value := lookup(entry, kind)) is not None}
        if missing := [entry for entry in dict.fromkeys(entries) if entry not in values]:
            folders = {entry: stack.enter_context(files.atomic(entry)) for entry in missing}
            for folder in folders.values():
                folder.mkdir()
            values |= zip(missing, build(folders), strict=True)
            for entry, folder in folders.items():
                plain = msgspec.json.decode(msgspec.json.encode(values[entry]))
                files.write_json(folder / INDEX_FILE, _Index(plain, _stamps(folder), files.value_digest(plain)))
                if entry.parent.name not in _MOUNTED_KINDS:
                    _close_to_others(folder)
    return [values[entry] for entry in entries]


def lookup(entry: Path, kind: type[T]) -> T | None:
    """The entry's value, or None if it is absent or damaged."""
    try:
        index = msgspec.json.decode((entry / INDEX_FILE).read_bytes(), type=_Index)
        if index.stamps != _stamps(entry) or index.checksum != files.value_digest(index.value):
            return None
        value = msgspec.convert(index.value, kind)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    with contextlib.suppress(PermissionError):  # Another user's entry on a shared folder.
        os.utime(entry)  # Pruning goes by last use.
    return value


def require_intact(entry: Path) -> None:
    if lookup(entry, object) is None:
        raise InfrastructureError(f"The cache entry {entry} was damaged, and the next command makes it again.")


@contextlib.contextmanager
def in_use(cache: Path, *, alone: bool = False) -> Iterator[None]:
    """Whoever runs methods shares this lock. Pruning needs it `alone`, and gets BlockingIOError if it is held."""
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / ".in-use").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        yield


def _close_to_others(folder: Path) -> None:
    for path in folder, *folder.rglob("*"):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & 0o700)


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    paths = [path for path in folder.rglob("*") if not path.is_symlink() and path.is_file()]
    stamps = {str(path.relative_to(folder)): (path.stat().st_size, path.stat().st_mtime_ns) for path in paths}
    stamps.pop(INDEX_FILE, None)
    return stamps
