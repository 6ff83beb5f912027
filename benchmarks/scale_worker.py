"""One measurement of scale.py, in a process of its own so that the peak memory is its own. Imports are not timed."""

import contextlib
import importlib
import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, dict[str, float]]:
    start, cpu_start = time.perf_counter(), time.process_time()
    result = work()
    return result, {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}


def peer(task: str) -> dict[str, float]:
    dataset = importlib.import_module("relarena.dataset")

    def split() -> list[Any]:
        source = dataset.RelBenchDatasetTask(*task.split("/"), download=False)
        return [source.inner_split(), source.outer_split()]

    splits, times = timed(split)
    return times | {"rows": sum(len(table) for each in splits for table in each.db_state.table_dict.values())}


def relbox(task: str, runtime_name: str | None = None) -> dict[str, float]:
    """Load and censor. With a runtime, the seconds are those of sending the outer split to a constant's server."""
    from relbox.core.options import Options
    from relbox.core.settings import Settings
    from relbox.protocol.method import ready_method
    from relbox.runtimes.registry import open_runtime
    from relbox.sources.loading import load_task
    from relbox.sources.suites import find_task
    from relbox.tasks.splits import make_splits
    from relbox_sdk.wire import method_pb2 as pb

    settings = Settings.from_environment()
    splits, times = timed(lambda: make_splits(load_task(find_task(task), settings), settings))
    if not runtime_name:
        return times | {
            "rows": sum(table.rows for each in (splits.inner, splits.outer) for table in each.tables.values())
        }
    sent = {table.digest: Path(table.path) for table in (*splits.outer.tables.values(), *splits.outer.labels.values())}
    with (
        open_runtime(runtime_name, settings) as runtime,
        contextlib.closing(ready_method("constant-global", runtime, Options()).start(runtime)) as session,
    ):
        _, times = timed(lambda: session.load_split(pb.PHASE_OUTER, splits.outer, time.monotonic() + 600))
    return times | {"bytes": sum(path.stat().st_size for path in sent.values())}


if __name__ == "__main__":
    result = peer(sys.argv[2]) if sys.argv[1] == "peer" else relbox(*sys.argv[2:])
    # Unlike getrusage's figure, this one does not start at the size of the parent.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps(result | {"peak_bytes": int(peak) * 1024}))
