"""What a sweep is made of: groups of runs that share their options, and how one of those runs is done."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from relbox.core import cache
from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.method import ReadyMethod, ready_program
from relbox.records.record import Record
from relbox.runtimes.base import Program, Runtime
from relbox.sources.suites import FoundTask
from relbox.workflows.bench.job import Job, run_job
from relbox_sdk.wire import method_pb2 as pb


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """What to ask of Slurm for each job."""

    cpus: int | None = None
    """It is kept out of `Options`, because those are checked against the machine that submits."""
    job_seconds: float | None = None
    sbatch: Mapping[str, str] = field(default_factory=dict)
    gpu_sbatch: Mapping[str, str] = field(default_factory=dict)
    """On top of `sbatch`, for the jobs that use a GPU."""


@dataclass(frozen=True, kw_only=True)
class Group:
    job: Job
    settings: Settings
    parallel: int = 1
    """Runs at a time on this machine."""
    cluster: Cluster | None = None

    @property
    def gpu_elsewhere(self) -> bool:
        """Whether the runs get a GPU that this machine need not have."""
        return bool(self.cluster and self.job.options.gpus)

    def uses_gpu(self, method: ReadyMethod) -> bool:
        return bool(self.job.options.gpus) and method.description.gpu != pb.Description.GPU_UNUSED

    def cells(self) -> Iterator["Cell"]:
        for task in self.job.tasks:
            for method in self.job.methods:
                yield from (Cell(self, method, task, seed) for seed in self.job.seeds)


@dataclass(frozen=True)
class Cell:
    """One run as the sweep names it, before anything is built or read. Without a seed, its preprocessing alone."""

    group: Group
    method: str
    task: FoundTask
    seed: int | None

    @property
    def title(self) -> str:
        return f"{self.method} on {self.task.text}" + (f", seed {self.seed}" if self.seed else "")

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def folder(self) -> Path:
        """Exists once the run has been started or submitted, and holds Slurm's logs."""
        job, settings, options = self.group.job, self.group.settings, self.group.job.options
        names = [Path(text).resolve() if Path(text).exists() else text for text in (self.method, self.task.text)]
        budget = [options.profile, options.trials, float(options.time_limit), options.trial_time_limit]
        variant = [options.config, options.label]
        given = [options.runtime, options.memory_bytes, bool(options.gpus), options.weights, settings.relbench3]
        return cache.entry_path(
            settings.cache, "sweeps", [job.results.resolve(), names, self.seed, budget, variant, given]
        )


def run_cell(cell: Cell, program: Program, runtime: Runtime, options: Options, memory_bytes: int) -> Record:
    """`options` and `memory_bytes` are the run's share of the machine. The share is no part of the run's id."""
    assert cell.seed is not None
    method = ready_program(program, runtime, options)
    method = dataclasses.replace(method, launch=dataclasses.replace(method.launch, memory_bytes=memory_bytes))
    job = dataclasses.replace(cell.group.job, tasks=[cell.task], seeds=[cell.seed], options=options)
    records = list(run_job(job, [method], runtime))
    if not records:
        raise RelboxError(f"{method.name} does not take the task type of {cell.task.text}.")
    return records[0]
