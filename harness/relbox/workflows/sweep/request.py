"""A sweep's own options, and how they and a sweep file's become groups of runs."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.core.declaration import Option, declared, duration
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.workflows.bench.request import Benchmark
from relbox.workflows.sweep.file import Values, overlay, read_sweep
from relbox.workflows.sweep.groups import Cluster, Group


@dataclass(frozen=True, kw_only=True)
class Scheduling:
    jobs: int = Option("runs at a time, in equal shares of this machine", "N", int).default(1)
    slurm: bool = Option("submit a job for each run; the runtime is then apptainer", parse=bool).default(False)
    job_time: float | None = Option("for each job; a longer run is requeued", "DURATION", duration).default(None)
    sbatch: Mapping[str, str] = Option("an option for every job", "NAME=VALUE", shape="pairs").default({})
    gpu_sbatch: Mapping[str, str] = Option("an option for jobs that use a GPU", "NAME=VALUE", shape="pairs").default({})


OPTIONS = declared(Benchmark) | declared(Scheduling)


def make_groups(methods: Sequence[str], given: Values, settings: Settings, *, read_only: bool) -> list[Group]:
    """`methods` may be one sweep file, whose options the `given` ones replace."""
    described: list[Values] = [{"methods": methods}]
    if any(text.lower().endswith(".toml") for text in methods):
        if len(methods) > 1:
            raise RelboxError("Give either methods or one sweep file.")
        described = read_sweep(Path(methods[0]), OPTIONS)
    return [_group(overlay(each, given), settings, read_only) for each in described]


def _group(values: Values, settings: Settings, read_only: bool) -> Group:
    plan = Scheduling(**{name: values.pop(name) for name in declared(Scheduling) if name in values})
    cluster = None
    if plan.slurm:
        common, gpu = (
            {name.removeprefix("--").replace("_", "-"): value for name, value in pairs.items()}
            for pairs in (plan.sbatch, plan.gpu_sbatch)
        )
        cluster = Cluster(cpus=values.pop("cpus", None), job_seconds=plan.job_time, sbatch=common, gpu_sbatch=gpu)
        values.setdefault("runtime", "apptainer")
    elif plan.sbatch or plan.gpu_sbatch or plan.job_time:
        raise RelboxError("Slurm's options were given without `--slurm`; add it, or leave them out.")
    request = Benchmark(**values)
    job = request.job(read_only=read_only)
    job = dataclasses.replace(job, bars=job.bars and not cluster)
    return Group(job=job, settings=request.settings(settings), parallel=plan.jobs, cluster=cluster)
