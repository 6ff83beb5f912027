"""Removing what one trial leaves behind, so that the next starts clean: stray processes and temporary files."""

import contextlib
import ctypes
import os
import shutil
import signal
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """From now on, a descendant whose parent ends becomes this process's child, however it detached. Linux only."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def children() -> set[int]:
    found: set[int] = set()
    if sys.platform == "linux":
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:  # The usual case, which needs no look at every process of the machine.
            return found
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
            with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:  # noqa: PTH123
                if int(file.read(512).rpartition(b")")[2].split()[1]) == os.getpid():
                    found.add(int(name))
    return found


def kill_children(spared: Collection[int] = ()) -> None:
    """Their own children are adopted when they die, so this goes on until none is left."""
    while strays := children().difference(spared):
        for pid in strays:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


class TemporaryFolders:
    """The writable folders of a container or a sandbox, which its runtime lists in RELBOX_PRIVATE_FOLDERS.

    What they hold when this object is made stays, such as a cache that a library wrote when it was imported.
    """

    def __init__(self, spared: Collection[Path]) -> None:
        names = os.environ.get("RELBOX_PRIVATE_FOLDERS", "").split(os.pathsep)
        self._folders = [Path(name) for name in names if name]
        self._spared = spared
        self._known: set[Path] = set()
        for folder in self._folders:
            for path in self._walk(folder):
                self._known.add(path)

    def remove_new_files(self) -> None:
        for path in [path for folder in self._folders for path in self._walk(folder) if path not in self._known]:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)

    def _walk(self, folder: Path) -> Iterator[Path]:
        """It enters known folders only."""
        for path in folder.glob("*"):
            if path not in self._spared:
                yield path
                if path in self._known and not path.is_symlink():
                    yield from self._walk(path)
