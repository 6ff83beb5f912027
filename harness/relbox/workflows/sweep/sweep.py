"""A whole sweep: every group is checked and built before the first run starts."""

import contextlib
from collections.abc import Iterator, Sequence

from relbox.core.console import say
from relbox.runtimes.base import Runtime
from relbox.runtimes.registry import open_runtime
from relbox.workflows.bench.job import ready_methods
from relbox.workflows.sweep import local, slurm
from relbox.workflows.sweep.groups import Group
from relbox.workflows.sweep.survey import RunStatus, survey


def survey_groups(groups: Sequence[Group]) -> list[RunStatus]:
    """The state of every run. Nothing is started."""
    with _opened(groups) as runtimes:
        return [each for group, runtime in zip(groups, runtimes, strict=True) for each in survey(group, runtime)]


def sweep(groups: Sequence[Group], *, retry_failed: bool, wait: bool) -> list[RunStatus]:
    """Start the runs that are due, and return the state of all. Slurm's are waited for only with `wait`."""
    with _opened(groups) as runtimes:
        ready = []
        for group, runtime in zip(groups, runtimes, strict=True):
            methods = ready_methods(group.job, runtime, prepare_only=group.gpu_elsewhere)
            ready.append((group, runtime, dict(zip(group.job.methods, methods, strict=True))))
        for group, runtime, built in ready:
            statuses = survey(group, runtime, built)
            due = [each.cell for each in statuses if each.is_due(retry_failed=retry_failed)]
            say(f"{', '.join(method.name for method in built.values())}: {len(due)} of {len(statuses)} runs to do")
            if group.cluster:
                slurm.submit(group, due, built)
            else:
                local.run_here(group, due, built, runtime)
        if wait and (submitted := [cell for group in groups if group.cluster for cell in group.cells()]):
            slurm.wait(submitted)
        return [each for group, runtime, built in ready for each in survey(group, runtime, built)]


@contextlib.contextmanager
def _opened(groups: Sequence[Group]) -> Iterator[list[Runtime]]:
    for group in groups:
        if group.cluster:
            slurm.check(group.cluster, group.job.options)
        else:
            local.shares(group.job.options, group.parallel)
    with contextlib.ExitStack() as stack:
        wanted = {(group.job.options.runtime, group.settings.relbench3): group.settings for group in groups}
        opened = {key: stack.enter_context(open_runtime(key[0], settings)) for key, settings in wanted.items()}
        yield [opened[group.job.options.runtime, group.settings.relbench3] for group in groups]
