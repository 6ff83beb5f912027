"""The cache: one folder for each built database or set of labels, rebuilt whenever a file in it has changed."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from relbox import files
from relbox.settings import Settings

T = TypeVar("T")
_INDEX = "entry.json"


class _Entry(msgspec.Struct, Generic[T]):
    stamps: dict[str, tuple[int, ...]]
    value: T
    digest: str


def cached(settings: Settings, inputs: object, kind: type[T], build: Callable[[Path], T]) -> tuple[Path, T]:
    """The folder that `build` fills for these inputs, and the description that it returns."""
    folder = settings.cache / "userdb" / files.value_digest([_code_digest(), inputs])[:24]
    if (value := _read(folder, kind)) is None:
        with files.locked(folder):
            if (value := _read(folder, kind)) is None:
                for left_by_a_killed_build in folder.parent.glob(f".{folder.name}.*{files.PARTIAL_SUFFIX}"):
                    files.remove(left_by_a_killed_build)
                with files.atomic(folder) as partial:
                    partial.mkdir()
                    value = build(partial)
                    files.write_json(partial / _INDEX, _Entry(_stamps(partial), value, files.value_digest(value)))
    return folder, value


def _read(folder: Path, kind: type[T]) -> T | None:
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        entry = msgspec.json.decode((folder / _INDEX).read_bytes(), type=_Entry[kind])  # type: ignore[valid-type]
        if entry.stamps == _stamps(folder) and entry.digest == files.value_digest(entry.value):
            return entry.value
    return None


def _stamps(folder: Path) -> dict[str, tuple[int, ...]]:
    return {path.name: files.file_stamp(path)[1:] for path in folder.iterdir() if path.name != _INDEX}


@functools.cache
def _code_digest() -> str:
    return files.value_digest([files.file_digest(path) for path in sorted(Path(__file__).parent.glob("*.py"))])
