"""Doing a group's runs on this machine, several at a time, each in a fixed share of it."""

import dataclasses
import queue
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.machine import available_cpus, available_memory_bytes
from relbox.core.options import Options
from relbox.protocol.method import ReadyMethod
from relbox.runtimes.base import Runtime
from relbox.workflows.sweep.groups import Cell, Group, run_cell


def shares(options: Options, parallel: int) -> list[tuple[Options, int]]:
    """The options and memory cap of each parallel run. Runs that shared cores would distort their recorded times."""
    if parallel < 1:
        raise RelboxError(f"`--jobs` must be 1 or more, not {parallel}.")
    cpus = options.cpus or max(available_cpus() // parallel, 1)
    memory = options.memory_bytes or available_memory_bytes() // parallel
    if cpus * parallel > available_cpus():
        raise RelboxError(
            f"{parallel} jobs need {cpus * parallel} cores, and this machine offers {available_cpus()}; lower `--jobs` "
            "or `--cpus`."
        )
    if parallel > 1 and memory * parallel > available_memory_bytes():
        raise RelboxError(
            f"{parallel} jobs need {memory * parallel >> 20} MiB, and this machine offers "
            f"{available_memory_bytes() >> 20} MiB; lower `--jobs` or `--memory`."
        )
    devices = list(dict.fromkeys(options.gpus.split(","))) if options.gpus else []
    if 0 < len(devices) < parallel:
        raise RelboxError(f"{parallel} jobs need a GPU each; list {parallel} device numbers, as in `--gpus 0,1`.")
    each = len(devices) // parallel
    gpus = [",".join(devices[place * each : (place + 1) * each]) or None for place in range(parallel)]
    return [(dataclasses.replace(options, cpus=cpus, gpus=own), memory) for own in gpus]


def run_here(group: Group, cells: Sequence[Cell], methods: Mapping[str, ReadyMethod], runtime: Runtime) -> None:
    """Threads are enough, because the work is done in the methods' processes."""
    free: queue.SimpleQueue[tuple[Options, int]] = queue.SimpleQueue()
    for share in shares(group.job.options, group.parallel):
        free.put(share)

    def do(cell: Cell) -> None:
        share = free.get()
        try:
            cell.folder.mkdir(parents=True, exist_ok=True)
            run_cell(cell, methods[cell.method].program, runtime, *share)
        except (RelboxError, OSError) as error:
            say(f"{cell.title}: FAILED: {error}")
        finally:
            free.put(share)

    with ThreadPoolExecutor(group.parallel) as pool:
        list(pool.map(do, cells))
