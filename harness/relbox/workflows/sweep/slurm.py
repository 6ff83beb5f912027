"""Submitting a group's runs to Slurm through submitit, one job each, and what such a job does on its node."""

import contextlib
import dataclasses
import math
import os
import re
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from relbox.core import files
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.machine import available_cpus
from relbox.core.options import Options
from relbox.protocol.method import ReadyMethod, ready_program
from relbox.runtimes.base import Program
from relbox.runtimes.registry import open_runtime
from relbox.workflows.sweep import queue
from relbox.workflows.sweep.groups import Cell, Cluster, Group, run_cell
from relbox.workflows.sweep.preparation import prepare_task, prepares_on_gpu

_HARNESS_BYTES = 2 << 30
_UNCHARGED_SECONDS = 3600
"""Room for what a run's time limit does not count, such as loading its data and writing its record."""
_NOTICE_SECONDS = 3
_OWN_OPTIONS = {"job-name", "time", "dependency", "signal", "output", "error", "array", "nodes", "ntasks"}


def check(cluster: Cluster, options: Options) -> None:
    if options.runtime == "docker":
        raise RelboxError("Docker's containers would run outside a Slurm job's allocation; use `--runtime apptainer`.")
    if options.gpus not in (None, "all"):
        raise RelboxError("Slurm chooses the devices: pass `--gpus all`, and `--gpu-sbatch gres=...` for their kind.")
    if cluster.job_seconds is not None and cluster.job_seconds < 300:
        raise RelboxError("`--job-time` must be 5m or more, because a job is requeued 90 s before its end.")
    for name, value in (*cluster.sbatch.items(), *cluster.gpu_sbatch.items()):
        if name in _OWN_OPTIONS:
            raise RelboxError(f"relbox sets the sbatch option `{name}` itself; a job's time limit is `--job-time`.")
        if not re.fullmatch(r"[a-z][a-z-]+", name) or "\n" in value:
            raise RelboxError(f"`{name}={value}` is not an sbatch option by its long name, such as partition=cpu.")


def submit(group: Group, cells: Sequence[Cell], methods: Mapping[str, ReadyMethod]) -> None:
    """A GPU job may wait for a CPU job that does its preprocessing. What is in the queue already is left there."""
    with files.locked(group.settings.cache / "locks" / "slurm"):
        ids = {name: job.id for name, job in queue.read().items()}

        def ensure(cell: Cell, *, gpu: bool, after: str | None = None) -> str:
            if (name := cell.key) not in ids:
                ids[name] = _submit(cell, methods[cell.method].program, gpu, after)
                say(f"{cell.title}: {'prepare ' if cell.seed is None else ''}job {ids[name]}")
            return ids[name]

        for cell in cells:
            method = methods[cell.method]
            gpu, after = group.uses_gpu(method), None
            if gpu and method.description.prepare_stages and not prepares_on_gpu(method) and cell.key not in ids:
                after = ensure(dataclasses.replace(cell, seed=None), gpu=False)
            ensure(cell, gpu=gpu, after=after)


def wait(cells: Sequence[Cell]) -> None:
    names, start = {cell.key for cell in cells}, time.monotonic()
    while names & queue.read().keys():
        time.sleep(min(0.5 + (time.monotonic() - start) / 20, 60))


def _submit(cell: Cell, program: Program, gpu: bool, after: str | None) -> str:
    group, cluster, options = cell.group, cell.group.cluster, cell.group.job.options
    assert cluster
    longest = options.time_limit + _UNCHARGED_SECONDS
    seconds = cluster.job_seconds or longest
    sbatch: dict[str, Any] = {"requeue": True, "cpus-per-task": cluster.cpus or 1}
    if options.memory_bytes:
        sbatch["mem"] = f"{(options.memory_bytes + _HARNESS_BYTES) >> 20}M"
    sbatch |= cluster.sbatch
    if gpu:
        names_gpus = any(name.startswith("gpus") for name in cluster.gpu_sbatch)
        sbatch |= {**({} if names_gpus else {"gres": "gpu:1"}), **cluster.gpu_sbatch}
    executor = submitit.SlurmExecutor(cell.folder, max_num_timeout=2 * math.ceil(longest / seconds))
    executor.update_parameters(
        job_name=queue.PREFIX + cell.key,
        comment=re.sub(r"[^\w ,./:@-]", "_", cell.title)[-200:],
        time=math.ceil(seconds / 60),
        # After any ending: if preprocessing fails, it is the run that records why.
        dependency=after and f"afterany:{after}",
        wckey=None,
        stderr_to_stdout=True,
        # From Slurm 22.05 on, a step does not inherit this from its job.
        srun_args=[f"--cpus-per-task={sbatch['cpus-per-task']}"],
        additional_parameters={name: value or True for name, value in sbatch.items()},
    )
    # The environment may hold secrets, so it reaches the job through Slurm and not through submitit's pickle.
    bare = dataclasses.replace(group, settings=dataclasses.replace(group.settings, environ={}))
    try:
        with _outside_any_job():
            return executor.submit(_OnNode(dataclasses.replace(cell, group=bare), program)).job_id
    except FailedJobError as error:
        files.remove(cell.folder)
        raise RelboxError(f"Slurm refused the job of {cell.title}: {str(error).strip()}") from None


@contextlib.contextmanager
def _outside_any_job() -> Iterator[None]:
    """A job that is submitted from inside another would inherit that one's memory, cores and devices."""
    # submitit also hides where the cluster's settings are, and the user's own defaults for sbatch.
    kept = {name: value for name, value in os.environ.items() if name.startswith(("SLURM_CONF", "SBATCH_"))}
    with submitit.helpers.clean_env(["CUDA_VISIBLE_DEVICES"]):
        os.environ.update(kept)
        yield


class _Terminated(BaseException):
    pass


@dataclass(frozen=True)
class _OnNode:
    """The program was built where the sweep was submitted, so a node needs neither Docker nor a network."""

    cell: Cell
    program: Program

    def __call__(self) -> None:
        # submitit ignores SIGTERM. A harness that lived on would blame the method for the processes that Slurm ended.
        def terminate(*_: object) -> None:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            raise _Terminated

        signal.signal(signal.SIGTERM, terminate)
        try:
            self._work()
        except _Terminated:
            time.sleep(_NOTICE_SECONDS)  # If it is pre-emption, the signal on which submitit requeues comes next.
            raise RelboxError("Slurm ended the job. Its finished trials are kept.") from None

    def checkpoint(self) -> Any:
        """The run's journal is the checkpoint, so the job is requeued as it is."""
        return submitit.helpers.DelayedSubmission(self)

    def _work(self) -> None:
        group = self.cell.group
        cpus = min(int(os.environ.get("SLURM_CPUS_PER_TASK", 1)), available_cpus())
        options = dataclasses.replace(group.job.options, cpus=cpus)
        granted = int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * cpus
        memory = options.memory_bytes or (granted << 20) * 9 // 10 or options.memory_cap
        with open_runtime(options.runtime, dataclasses.replace(group.settings, environ=dict(os.environ))) as runtime:
            if self.cell.seed is None:
                options = dataclasses.replace(options, memory_bytes=memory)
                method = ready_program(self.program, runtime, options, prepare_only=True)
                prepare_task(group.job, method, self.cell.task, runtime)
            elif error := run_cell(self.cell, self.program, runtime, options, memory).error:
                raise RelboxError(error)
