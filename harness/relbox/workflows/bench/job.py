"""Running methods on tasks: everything is checked first, then each run is done, skipped or resumed."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from relbox.core import files
from relbox.core.console import Progress, say
from relbox.core.errors import RelboxError
from relbox.core.image import Image
from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.core.spelling import suggestion
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.protocol.procedure import check_scorable
from relbox.protocol.runner import Runner
from relbox.protocol.servers import Servers
from relbox.records.record import Record
from relbox.runtimes.base import Runtime
from relbox.sources.loading import CensoredTask, censored_task
from relbox.sources.suites import FoundTask
from relbox.workflows.authoring.packed_data import refuse_task_data
from relbox.workflows.bench.recording import execute
from relbox.workflows.bench.run import Run
from relbox.workflows.bench.summary import score_texts
from relbox_sdk import Task

_RETRY_PAUSES_SECONDS = (0.0, 2.0)


@dataclass(frozen=True, kw_only=True)
class Job:
    """Every method on every task with every seed."""

    methods: Sequence[str]
    tasks: Sequence[FoundTask]
    seeds: Sequence[int]
    options: Options
    results: Path
    bars: bool = False
    censored: Mapping[FoundTask, CensoredTask] = field(default_factory=dict)
    """Tasks that were loaded beforehand, for a harness that cannot reach their sources."""


def check_seeds(seeds: Sequence[int]) -> None:
    if not seeds or not all(0 <= seed < 2**31 for seed in seeds):
        raise RelboxError(f"Seeds must be from 0 to {2**31 - 1}, not {list(seeds)}.")


def ready_methods(job: Job, runtime: Runtime, *, prepare_only: bool = False) -> list[ReadyMethod]:
    """Fetch and check all data, and build every method, so that nothing is refused after work has begun."""
    tasks: list[Task] = []
    for found in job.tasks:
        data = censored_task(found, runtime.settings)
        for finding in data.findings:
            say(f"{data.name}: {finding}")
        check_scorable(data.name, data.splits)
        tasks.append(data.splits.outer.task)
    for text in job.methods:
        refuse_task_data(text, [task.file for task in job.tasks if task.file], runtime.settings)
    methods = [ready_method(text, runtime, job.options, prepare_only=prepare_only) for text in job.methods]
    for method in methods:
        unfit = [found.text for found, task in zip(job.tasks, tasks, strict=True) if not method.supports(task)]
        if len(unfit) == len(tasks):
            raise RelboxError(f"{method.name} does not take {tasks[0].task_type} tasks, such as {unfit[0]}.")
        if unfit:
            say(f"{method.name} does not take the task type of {', '.join(unfit)}; left out.")
        _check_config(method, job.options)
    offered = {name for method in methods for name in method.launch.weights}
    if unused := sorted(job.options.weights.keys() - offered):
        raise RelboxError(f"No method here has weights named `{unused[0]}`; they have: {', '.join(offered) or 'none'}.")
    return methods


def _check_config(method: ReadyMethod, options: Options) -> None:
    """A method may read keys that it does not tune, so those are pointed out and not refused."""
    tiers = method.declared.tiers
    known = {each.name for tier in tiers for each in tier.parameters}
    known |= {key for tier in tiers for text in tier.configs_json for key in json.loads(text)}
    for key in options.config.keys() - known:
        tuned = f"{method.name} tunes {', '.join(sorted(known)) or 'nothing'}"
        say(f"{tuned}. `{key}` changes it only if it reads that key of `self.config`.{suggestion(key, known)}")


def make_run(
    job: Job, method: ReadyMethod, task: FoundTask, seed: int, settings: Settings, harness_image: Image | None = None
) -> Run:
    data = job.censored.get(task) or censored_task(task, settings)
    return Run(
        method=method, data=data, seed=seed, options=job.options, results=job.results, harness_image=harness_image
    )


def run_job(
    job: Job, methods: Sequence[ReadyMethod], runtime: Runtime, harness_image: Image | None = None
) -> Iterator[Record]:
    """Each run's record, as it finishes. A failed run stops no other."""
    pairs = [(task, seed) for task in job.tasks for seed in job.seeds]
    for method in methods:
        with contextlib.closing(Servers(method, runtime)) as servers:
            for position, (task, seed) in enumerate(pairs):
                for pause in (*_RETRY_PAUSES_SECONDS, None):
                    # Made again for a retry, which rebuilds a damaged cache entry.
                    run = make_run(job, method, task, seed, runtime.settings, harness_image)
                    if not method.supports(run.splits.outer.task):
                        break
                    servers.expect(len(pairs) - position)
                    record = _finish(run, servers, bars=job.bars)
                    if record.fault != "infrastructure" or pause is None:
                        yield record
                        break
                    servers.discard_started()
                    time.sleep(pause)


def _finish(run: Run, servers: Servers, *, bars: bool) -> Record:
    with files.locked(run.journal.folder):
        if record := run.finished():
            files.remove(run.journal.folder)
            say(f"{run.title}: finished earlier, skipped")
            return run.with_provenance(record)
        start = time.monotonic()
        with contextlib.closing(Progress(run.title, bars=bars)) as progress:
            record = execute(run, Runner(servers, run.options, progress, seed=run.seed))
    if record.error:
        say(f"{run.title}: FAILED: {record.error}")
    else:
        (score,) = score_texts([record.test_score]).values()
        say(f"{run.title}: test {record.metric} {score} ({time.monotonic() - start:.1f} s)")
    return record
