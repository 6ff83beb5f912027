"""Running methods' preprocessing for a list of tasks, ahead of their runs."""

from relbox.core.console import say
from relbox.core.errors import MethodError
from relbox.core.settings import Settings
from relbox.protocol.method import ready_program
from relbox.runtimes.registry import open_runtime
from relbox.workflows.bench.job import ready_methods
from relbox.workflows.bench.request import Benchmark
from relbox.workflows.sweep.preparation import prepare_task, prepares_on_gpu


def prepare(request: Benchmark, settings: Settings) -> bool:
    """True if all succeeded. One that fails stops no other."""
    job, succeeded = request.job(read_only=True), True
    with open_runtime(request.runtime, request.settings(settings)) as runtime:
        for method in ready_methods(job, runtime, prepare_only=True):
            if prepares_on_gpu(method):
                method = ready_program(method.program, runtime, job.options)
            for task in job.tasks:
                try:
                    prepare_task(job, method, task, runtime)
                except MethodError as error:
                    say(f"FAILED: {error}")
                    succeeded = False
    return succeeded
