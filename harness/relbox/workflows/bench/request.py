"""What a user asks `bench` for, and the two ways in: `relbox.bench` and the command."""

import dataclasses
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.core import files
from relbox.core.declaration import called_with
from relbox.core.options import Options, PathText, Selection
from relbox.core.settings import Settings
from relbox.packaging.manifest import find_folder
from relbox.records.record import Record
from relbox.records.store import UNFINISHED
from relbox.runtimes.registry import open_runtime
from relbox.sources.suites import choose_tasks
from relbox.workflows.bench.job import Job, check_seeds, ready_methods, run_job
from relbox.workflows.bench.summary import report


@dataclass(frozen=True)
class Benchmark(Options, Selection):
    methods: PathText | Sequence[PathText]

    def settings(self, base: Settings) -> Settings:
        return dataclasses.replace(base, relbench3=self.relbench3 or base.relbench3, label_seconds=self.time_limit)

    def job(self, *, read_only: bool = False) -> Job:
        """Refuses what can be refused without building or reading anything. `read_only` leaves `results` alone."""
        methods, results = _texts(self.methods), Path(self.results)
        for method in methods:
            find_folder(method)
        tasks = choose_tasks(self.suite, _texts(self.tasks))
        check_seeds(self.seeds)
        if not read_only:
            files.check_folder(results)
            (results / UNFINISHED).mkdir(exist_ok=True)
        return Job(
            methods=list(dict.fromkeys(methods)),
            tasks=tasks,
            seeds=list(dict.fromkeys(self.seeds)),
            options=self.options,
            results=results,
            bars=sys.stderr.isatty(),
        )


@called_with(Benchmark)
def bench(request: Benchmark) -> list[Record]:
    """What `relbox bench` does. A refused input raises RelboxError. A failed run has the status `failed`."""
    job = request.job()
    with open_runtime(request.runtime, request.settings(Settings.from_environment())) as runtime:
        return list(run_job(job, ready_methods(job, runtime), runtime))


def bench_and_print(request: Benchmark, settings: Settings, *, as_json: bool, harness_in_container: bool) -> int:
    """Returns the command's exit status."""
    job = request.job()
    with open_runtime(request.runtime, request.settings(settings)) as runtime:
        methods = ready_methods(job, runtime)
        if harness_in_container and runtime.name == "docker":
            from relbox.workflows.bench.in_container import run_in_container

            return run_in_container(job, methods, runtime, as_json=as_json)
        return report(run_job(job, methods, runtime), job.results, as_json=as_json)


def _texts(value: PathText | Sequence[PathText]) -> list[str]:
    return [os.fspath(each) for each in ([value] if isinstance(value, str | os.PathLike) else value)]
