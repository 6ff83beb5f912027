"""One measurement of scale.py, in a process of its own so that the peak memory is its own. Imports are not timed."""

import importlib
import json
import re
import sys
import time
from pathlib import Path


def peer(task: str) -> dict[str, float]:
    dataset = importlib.import_module("relarena.dataset")
    start = time.perf_counter()
    source = dataset.RelBenchDatasetTask(*task.split("/"), download=False)
    inner, outer = source.inner_split(), source.outer_split()
    seconds = time.perf_counter() - start
    return {
        "seconds": seconds,
        "rows": sum(len(table) for s in (inner, outer) for table in s.db_state.table_dict.values()),
    }


def relbox(task: str, runtime_name: str | None = None) -> dict[str, float]:
    """Load and censor. With a runtime, the seconds are those of sending the outer split to a constant's server."""
    from relbox.data.splits import make_splits
    from relbox.data.tasks import load_task
    from relbox.options import Options
    from relbox.protocol.method import ready_method
    from relbox.runtimes.choice import open_runtime
    from relbox.settings import Settings
    from relbox_sdk.wire import method_pb2 as pb

    settings = Settings.from_environment()
    start = time.perf_counter()
    splits = make_splits(load_task(task, settings), settings)
    if not runtime_name:
        seconds = time.perf_counter() - start
        return {
            "seconds": seconds,
            "rows": sum(t.rows for s in (splits.inner, splits.outer) for t in s.tables.values()),
        }
    sent = {table.digest: Path(table.path) for table in (*splits.outer.tables.values(), *splits.outer.labels.values())}
    with open_runtime(runtime_name, settings) as runtime:
        session = ready_method("constant-global", runtime, Options()).start(runtime)
        try:
            start = time.perf_counter()
            session.load_split(pb.PHASE_OUTER, splits.outer, time.monotonic() + 600)
            return {"seconds": time.perf_counter() - start, "bytes": sum(path.stat().st_size for path in sent.values())}
        finally:
            session.close()


if __name__ == "__main__":
    result = peer(sys.argv[2]) if sys.argv[1] == "peer" else relbox(*sys.argv[2:])
    # Unlike getrusage's figure, this one does not start at the size of the parent.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps(result | {"peak_bytes": int(peak) * 1024, "cpu_seconds": time.process_time()}))
