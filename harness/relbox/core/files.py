"""Writing files and folders so that a reader sees all of one or none of it, and hashing them."""

import contextlib
import errno
import fcntl
import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import msgspec

from relbox.core.errors import RelboxError

PARTIAL_SUFFIX = ".partial"


@contextlib.contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield an unused path beside `target`. The file or folder made there replaces `target` if no error is raised.

    It takes over the permissions of what it replaces, so that a private file stays private.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial(target)
    try:
        yield partial
        if target.exists() and target.is_dir() == partial.is_dir():
            shutil.copymode(target, partial)
        if partial.is_dir():
            discard(target)
        partial.replace(target)
    finally:
        remove(partial)


def discard(path: Path) -> None:
    """Remove a file or folder so that a kill on the way leaves none of it under its name."""
    with contextlib.suppress(FileNotFoundError):
        remove(path.rename(_partial(path)))


def _partial(target: Path) -> Path:
    return target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_json(target: Path, value: object) -> None:
    with atomic(target) as partial, partial.open("wb") as file:
        file.write(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def locked(target: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock that goes with `target`, across threads and processes. A killed holder releases it.

    Without `wait`, a lock that is held raises BlockingIOError.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    path = target.with_name(f".{target.name}.lock")
    while True:
        with path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Each holder removes the file, so one that was waited for may no longer be the lock.
            try:
                if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    continue
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ESTALE):
                    raise
                continue
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return


def private_folder(folder: Path) -> Path:
    """Make the folder, and close it to other users."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        with contextlib.suppress(PermissionError):  # It is another user's, who has chosen to share it.
            folder.chmod(0o700)
    return folder


def check_folder(folder: Path) -> None:
    """Make the folder, and refuse now what could not be written there after long work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise RelboxError(f"The folder {folder} cannot be written ({error.strerror}); choose another.") from None


def check_writable(target: Path) -> None:
    check_folder(target.parent)
    if target.is_dir():
        raise RelboxError(f"{target} is a folder; name a file.")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: Path) -> tuple[str, int, int, int]:
    """What changes whenever a file does, without reading it."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def value_digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted", enc_hook=str)).hexdigest()
