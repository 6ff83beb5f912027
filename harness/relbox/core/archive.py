"""Reading and writing relbox's single-file formats, which are ZIP archives. ZIP checks each member's CRC."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.scratch import scratch_folder
from relbox.core.settings import Settings


def pack(target: Path, members: Mapping[str, Path]) -> None:
    with (
        files.atomic(target) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, path in members.items():
            archive.write(path, name)


@contextlib.contextmanager
def unpacked(source: Path, what: str, settings: Settings) -> Iterator[Path]:
    """A temporary folder with the members. `zipfile` makes no links, and keeps every name inside the folder."""
    folder = scratch_folder(settings)
    try:
        try:
            with zipfile.ZipFile(source) as archive:
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise RelboxError(f"{source} is not {what}, or is damaged: {error}.") from None
        yield folder
    finally:
        files.remove(folder)
