"""Runs a command in Linux namespaces of its own, where it sees only the folders that it is given. It needs no root.

    python -I -S confine.py ROOT NETWORK [KIND SOURCE TARGET]... -- [COMMAND...]

ROOT is a folder on which the new root is put together, and NETWORK is `host` or `none`. The kinds of mount are:

    read      the host's file or folder SOURCE, read-only
    write     the same, writable
    memory    a new writable folder in memory, of at most SOURCE bytes
    hide      an empty folder over TARGET

Without a command it only shows whether this machine allows all that. This script starts once for each server, so it
imports next to nothing.
"""

# ruff: noqa: PTH103, PTH110, PTH112, PTH114, PTH120, PTH123, PTH208, PTH211

import _signal  # `signal` would import `enum`, which takes as long as everything else here.
import ctypes
import os
import sys

# From the kernel's headers sched.h, mount.h, prctl.h and sockios.h. They are the same on x86-64 and ARM.
_NEW_USER, _NEW_MOUNTS, _NEW_PIDS, _NEW_IPC = 0x10000000, 0x20000, 0x20000000, 0x8000000
_NEW_HOSTNAME, _NEW_NETWORK = 0x4000000, 0x40000000
_NO_SUID_DEVICES_PROGRAMS, _BIND, _RECURSIVE, _PRIVATE, _DETACH = 0xE, 0x1000, 0x4000, 0x40000, 2
_MOUNT_SETATTR, _AT_CURRENT_FOLDER, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_SET_DEATH_SIGNAL, _DROP_CAPABILITY, _NO_NEW_PRIVILEGES = 1, 24, 38
_INET, _DATAGRAM, _SET_INTERFACE_FLAGS, _UP = 2, 2, 0x8914, 1
_NOBODY = 65534

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> int:
    """Call a function of the C library. Numbers are passed at full width, as `syscall` and `prctl` need."""
    given = [os.fsencode(each) if isinstance(each, str) else each for each in arguments]
    result = getattr(_libc, name)(*(ctypes.c_long(each) if isinstance(each, int) else each for each in given))
    if result == -1:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


def _enter_namespaces(network: str) -> None:
    user, group = os.getuid(), os.getgid()
    own_network = _NEW_NETWORK if network == "none" else 0
    _call("unshare", _NEW_USER | _NEW_MOUNTS | _NEW_PIDS | _NEW_IPC | _NEW_HOSTNAME | own_network)
    # Root becomes `nobody`, because a program started as user 0 would get its capabilities back.
    _write("/proc/self/setgroups", "deny")
    _write("/proc/self/uid_map", f"{user or _NOBODY} {user} 1")
    _write("/proc/self/gid_map", f"{group or _NOBODY} {group} 1")
    if own_network:
        _call("sethostname", "relbox", len("relbox"))
        channel = _call("socket", _INET, _DATAGRAM, 0)
        _call("ioctl", channel, _SET_INTERFACE_FLAGS, b"lo".ljust(16, b"\0") + _UP.to_bytes(24, "little"))
        os.close(channel)


def _mount(kind: str, source: str, target: str) -> None:
    if kind in ("memory", "hide"):
        os.makedirs(target, exist_ok=True)
        _call("mount", "tmpfs", target, "tmpfs", 0, f"size={source}")
        return
    if not os.path.exists(target):
        os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
        if not os.path.isdir(source):
            _write(target, "")
    _call("mount", source, target, None, _BIND | _RECURSIVE, None)


def _change_attributes(target: str, flags: int, *, add: int = 0, remove: int = 0) -> None:
    change = (ctypes.c_uint64 * 4)(add, remove, 0, 0)
    _call("syscall", _MOUNT_SETATTR, _AT_CURRENT_FOLDER, target, flags, change, ctypes.sizeof(change))


def _change_root(root: str, mounts: list[tuple[str, str, str]]) -> None:
    _call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    _mount("memory", "1m", root)
    for kind, source, target in mounts:
        _mount(kind, source, root + target)
    for folder in ("/proc", "/dev"):
        os.makedirs(root + folder, exist_ok=True)
    for name, original in {"fd": "", "stdin": "0", "stdout": "1", "stderr": "2"}.items():
        os.symlink(f"/proc/self/fd/{original}", f"{root}/dev/{name}")
    _call("mount", "proc", f"{root}/proc", "proc", _NO_SUID_DEVICES_PROGRAMS, None)
    _write(f"{root}/proc/sys/user/max_user_namespaces", "0")
    # The kernel's own settings in /proc belong to root, and so to this user if root started relbox.
    for name in os.listdir(f"{root}/proc"):
        if not name.isdigit() and not os.path.islink(path := f"{root}/proc/{name}"):
            _mount("read", path, path)
    _change_attributes(root, _AT_RECURSIVE, add=_READ_ONLY)
    for target in ["/proc", *(target for kind, _, target in mounts if kind in ("write", "memory"))]:
        _change_attributes(root + target, 0, remove=_READ_ONLY)
    os.chdir(root)
    _call("pivot_root", ".", ".")
    _call("umount2", ".", _DETACH)
    os.chdir("/")


def _become(command: list[str]) -> None:
    with open("/proc/sys/kernel/cap_last_cap") as file:
        for capability in range(int(file.read()) + 1):
            _call("prctl", _DROP_CAPABILITY, capability, 0, 0, 0)
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    os.chdir("/tmp")
    os.execv(command[0], command)


def _exit_with(child: int) -> None:
    """Collect every process that ends until `child` does, and then end as it did."""
    while (ended := os.wait())[0] != child:
        pass
    os._exit(os.waitstatus_to_exitcode(ended[1]) & 0xFF)


def main(root: str, network: str, *rest: str) -> None:
    words, command = rest[: rest.index("--")], list(rest[rest.index("--") + 1 :])
    _enter_namespaces(network)
    # The child is process 1 of the sandbox. When it ends, the kernel kills every other process in there.
    if first := os.fork():
        _signal.signal(_signal.SIGTERM, lambda *_: os.kill(first, _signal.SIGKILL))
        _exit_with(first)
    _call("prctl", _SET_DEATH_SIGNAL, _signal.SIGKILL, 0, 0, 0)
    _change_root(root, list(zip(words[::3], words[1::3], words[2::3], strict=True)))
    if not command:
        os._exit(0)
    if server := os.fork():
        _exit_with(server)
    _become(command)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"The sandbox could not be set up: {error}")
