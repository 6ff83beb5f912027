"""What this machine offers to methods: its cores and memory, within the limits of a pod or a job, and its proxy."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


def available_cpus(root: Path = Path("/")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits(root, "", "cpu.max"), *_limits(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores, *(max(quota // period, 1) for quota, period in quotas)])


def available_memory_bytes(root: Path = Path("/")) -> int:
    """Nine tenths of the memory. The rest is for the harness and the system."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*_limits(root, "", "memory.max"), *_limits(root, "memory", "memory.limit_in_bytes")]
    return min([physical, *(limit for (limit,) in limits)]) * 9 // 10


def proxy_variables(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name.lower() in _PROXY_VARIABLES}


def _limits(root: Path, controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control group and each one above it that sets a limit.

    Version 1 of control groups has a tree for each controller. Version 2 has one tree, whose controller is "".
    """
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            for each in (Path(group), *Path(group).parents):
                folder = root / "sys/fs/cgroup" / controller / each.relative_to("/")
                with contextlib.suppress(OSError):  # A container sees its own group only, at the top of the tree.
                    words = " ".join((folder / name).read_text() for name in names).split()
                    if all(word.isdigit() for word in words):  # No limit is written `max` or -1.
                        yield [int(word) for word in words]
