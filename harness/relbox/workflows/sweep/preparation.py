"""A method's preprocessing by itself, so that a later run finds it in the cache."""

from relbox.core.console import say
from relbox.core.errors import MethodError
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.method import ReadyMethod
from relbox.protocol.runner import open_runner
from relbox.runtimes.base import Runtime
from relbox.sources.loading import censored_task
from relbox.sources.suites import FoundTask
from relbox.workflows.bench.job import Job
from relbox_sdk.wire import method_pb2 as pb


def prepares_on_gpu(method: ReadyMethod) -> bool:
    """A method that cannot run without a GPU may need it for its preprocessing too."""
    return method.description.gpu == pb.Description.GPU_REQUIRED


def prepare_task(job: Job, method: ReadyMethod, task: FoundTask, runtime: Runtime) -> None:
    data = censored_task(task, runtime.settings)
    title = f"{method.name} on {data.name}"
    if not method.description.prepare_stages or not method.supports(data.splits.outer.task):
        say(f"{title}: nothing to prepare")
        return
    with open_runner(method, runtime, job.options, title=title) as runner:
        try:
            # A container for each, as in a run: nothing made from the outer split may be visible while tuning.
            for name, split in ((pb.PHASE_INNER, data.splits.inner), (pb.PHASE_OUTER, data.splits.outer)):
                with runner.time_limit(), LoadedServer(runner, {name: split}) as server:
                    server.session()
        except MethodError as error:
            output = "\n".join(runner.log.steps.values())[-2000:]
            raise MethodError(runner.log.clean(f"{title} {error}\n{output}".strip())) from None
    say(f"{title}: prepared; runs will be charged {sum(runner.prepare_seconds.values()):.1f} s for it")
