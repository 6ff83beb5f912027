"""What answering step by step costs a method, and what recommending among many items does.

sealing   a whole `quick` run on rel-f1, beside the same run with all test anchors answered at once
rolling   the median of 50 equal steps, on a database of 0.4 and of 4 million rows
events    50,000 test events at distinct times, stepped and audited, beside the same rows at once
items     peak memory with 100,000 entities and 100,000 items
one-id    a prediction for one entity, and its reasons, from a method that stays open
"""

import argparse
import contextlib
import dataclasses
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from stepped_shop import Shop
from timing import SHARED

from relbox.core.options import RUNTIMES, Options
from relbox.core.settings import Settings
from relbox.protocol.final import final_fits
from relbox.protocol.fit import Fit, FitHandle
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.protocol.procedure import RunResult, configurations, run_protocol
from relbox.protocol.runner import Runner, open_runner
from relbox.records.journal import Journal
from relbox.runtimes.base import Runtime
from relbox.runtimes.registry import open_runtime
from relbox.sources.loading import load_task
from relbox.sources.suites import find_task
from relbox.tasks.splits import Splits, anchors_of, make_splits
from relbox.tasks.steps import Step, later_steps
from relbox.tasks.task_data import TaskData
from relbox_sdk.wire import method_pb2 as pb


def seconds(call: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


@dataclasses.dataclass
class Bench:
    method: ReadyMethod
    runtime: Runtime
    root: Path

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.root))

    def split(self, data: TaskData) -> Splits:
        return make_splits(data, dataclasses.replace(self.runtime.settings, cache=self.root))

    def runner(self, trials: int | None = None) -> contextlib.AbstractContextManager[Runner]:
        """It finds nothing prepared."""
        return open_runner(self.method, self.runtime, Options(trials=trials), title="steps", prepared=self.folder())

    def run(self, splits: Splits, trials: int | None = None) -> tuple[RunResult, float]:
        start = time.perf_counter()
        with self.runner(trials) as runner:
            result = run_protocol(runner, splits, Journal(self.folder() / "journal"))
        if result.error:
            raise result.error
        return result, time.perf_counter() - start

    @contextlib.contextmanager
    def fitted(self, splits: Splits) -> Iterator[FitHandle]:
        """In its default configuration, after the first step."""
        phases = {pb.PHASE_INNER: splits.inner} if self.method.is_system else {}
        config = {} if self.method.is_system else configurations(self.method, Options(trials=0), splits, 0)[0]
        with self.runner() as runner, LoadedServer(runner, {**phases, pb.PHASE_OUTER: splits.first}) as server:
            fit = Fit(title="fit", config=config)
            handle = FitHandle(server, server.session(), fit, threads=self.method.launch.cpus, seconds=3600)
            handle.fit_and_predict()
            yield handle

    def beside_one_step(self, splits: Splits, trials: int | None = None) -> str:
        result, whole = self.run(splits, trials)
        chosen = [result.trials[index] for index in result.finals if index is not None]

        def final(sealed: bool) -> float:
            with self.runner() as runner:
                return seconds(final_fits, runner, splits, chosen, sealed=sealed)

        stepped, at_once = final(True), final(False)
        return (
            f"final fit and test {stepped:.2f} s in {result.steps} steps, {at_once:.2f} s at once "
            f"({stepped / at_once:.2f}x); of a run of {whole:.2f} s that adds "
            f"{(stepped - at_once) / (whole - stepped + at_once):.0%}"
        )


def sealing(bench: Bench) -> Iterator[str]:
    for name in ("driver-dnf", "driver-position"):
        data = load_task(find_task(f"rel-f1/{name}"), bench.runtime.settings)
        yield f"{name}: {bench.beside_one_step(bench.split(data))}"


def rolling(bench: Bench) -> Iterator[str]:
    for rows in (400_000, 4_000_000):
        shop = Shop(bench.folder(), users=rows // 20, items=rows // 100, known=rows, later=100_000)
        with bench.fitted(splits := bench.split(shop.daily(anchors=300))) as handle:
            times = [seconds(handle.predict, step) for step in later_steps(splits)]
        yield f"{rows:,} rows: {1000 * statistics.median(times):.0f} ms a step, {1000 * max(times):.0f} ms the slowest"


def events(bench: Bench) -> Iterator[str]:
    shop = Shop(bench.folder(), users=10_000, items=1000, known=200_000, later=50_000)
    yield bench.beside_one_step(bench.split(shop.events()), trials=0)


def items(bench: Bench) -> Iterator[str]:
    shop = Shop(bench.folder(), users=100_000, items=100_000, known=1_600_000, later=400_000)
    result, whole = bench.run(splits := bench.split(shop.baskets()))
    peak = max(fit.peak_memory_bytes for fit in result.finals.values())
    yield f"{len(splits.test):,} test rows: {peak / 1e9:.2f} GB, {whole:.1f} s"


def one_id(bench: Bench) -> Iterator[str]:
    shop = Shop(bench.folder(), users=20_000, items=4000, known=400_000, later=100_000)
    with bench.fitted(splits := bench.split(shop.daily(anchors=300))) as handle:
        anchors, predicting, explaining = anchors_of(splits.test, splits.first.task), [], []
        for row in range(30):
            predicting.append(seconds(handle.predict, Step(cutoff=splits.first.cutoff, anchors=anchors[row : row + 1])))
            explaining.append(seconds(handle.explain))
    yield f"{1000 * statistics.median(predicting):.0f} ms, reasons {1000 * statistics.median(explaining):.0f} ms"


CASES = {
    "sealing": (sealing, ["lightgbm", "relboost"]),
    "rolling": (rolling, ["dfs-lightgbm", "relboost"]),
    "events": (events, ["dfs-lightgbm"]),
    "items": (items, ["constant-per-entity", "relboost"]),
    "one-id": (one_id, ["dfs-lightgbm", "relboost"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("methods", nargs="*", metavar="METHOD")
    parser.add_argument("--runtime", choices=RUNTIMES, default="local")
    arguments = parser.parse_args()
    os.environ.setdefault("RELBENCH_CACHE_DIR", str(SHARED / "data" / "relbench"))
    measure, methods = CASES[arguments.case]
    with open_runtime(arguments.runtime, Settings.from_environment()) as runtime, tempfile.TemporaryDirectory() as root:
        for name in arguments.methods or methods:
            for line in measure(Bench(ready_method(name, runtime, Options()), runtime, Path(root))):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
