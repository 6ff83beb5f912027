"""A method's preprocessing by itself, so that a later run finds it in the cache."""

import contextlib

from relbox.core.console import Progress, say
from relbox.core.errors import MethodError
from relbox.protocol.method import ReadyMethod
from relbox.protocol.phase import Phase
from relbox.protocol.servers import Servers
from relbox.protocol.solve import within_time_limit
from relbox.protocol.work import Work
from relbox.runtimes.base import Runtime
from relbox.sources.loading import censored_task
from relbox.workflows.bench.job import Job
from relbox_sdk.wire import method_pb2 as pb


def prepare_task(job: Job, method: ReadyMethod, task: str, runtime: Runtime) -> None:
    data = censored_task(task, runtime.settings)
    title = f"{method.name} on {data.name}"
    if not method.description.prepare_stages or not method.supports(data.splits.outer.task):
        say(f"{title}: nothing to prepare")
        return
    with (
        contextlib.closing(Servers(method, runtime)) as servers,
        contextlib.closing(Progress(title, bars=job.bars)) as progress,
    ):
        work = Work(servers, job.options, progress, seed=0)
        try:
            # A container for each, as in a run: nothing made from the outer split may be visible while tuning.
            for name, split in ((pb.PHASE_INNER, data.splits.inner), (pb.PHASE_OUTER, data.splits.outer)):
                with within_time_limit(job.options), Phase(work, {name: split}) as phase:
                    phase.open()
        except MethodError as error:
            output = "\n".join(work.log.steps.values())[-2000:]
            raise MethodError(work.log.clean(f"{title} {error}\n{output}".strip())) from None
    say(f"{title}: prepared; runs will be charged {sum(work.prepare_seconds.values()):.1f} s for it")
