"""One fit in the foreground, for a method's author. Nothing is recorded."""

import json
import pickle
import shutil
from collections.abc import Mapping
from typing import Any

from relbox.core.console import say
from relbox.core.errors import MethodError, RelboxError
from relbox.core.runtimes import RUNTIMES
from relbox.core.scratch import scratch_folder
from relbox.core.settings import Settings
from relbox.protocol import scoring
from relbox.protocol.client import split_message
from relbox.protocol.method import ReadyMethod
from relbox.protocol.procedure import configurations
from relbox.runtimes.host import HostRuntime
from relbox.runtimes.registry import open_runtime_for
from relbox.sources.loading import censored_task
from relbox.tasks.splits import SplitFiles, Splits
from relbox.workflows.bench.job import ready_methods
from relbox.workflows.bench.request import Benchmark
from relbox.workflows.bench.summary import score_texts
from relbox_sdk.serve import debug as served
from relbox_sdk.serve.scratch import Scratch
from relbox_sdk.wire import method_pb2 as pb

_NEEDS_HOST = "`--debug` runs a method's folder in the sandbox, or with `--runtime local` on this machine"


def debug(request: Benchmark, settings: Settings) -> bool:
    """Fit the default configuration on the first task that the method takes. True if it gave valid predictions.

    A model is scored on the validation rows. A system answers test rows, which are checked and not scored.
    """
    job = request.job(read_only=True)
    if len(job.methods) > 1:
        raise RelboxError("`--debug` runs one method; name only that one.")
    if request.runtime and RUNTIMES[request.runtime].runs_images:
        raise RelboxError(f"{_NEEDS_HOST}, and not in {request.runtime}.")
    with open_runtime_for(None, request.runtime, request.settings(settings)) as runtime:
        if not isinstance(runtime, HostRuntime):
            raise RelboxError(f"{_NEEDS_HOST}. There is no sandbox here, so pass that option if you trust the code.")
        (method,) = ready_methods(job, runtime)
        tasks = (censored_task(task, runtime.settings) for task in job.tasks)
        data = next(each for each in tasks if method.supports(each.splits.outer.task))
        splits, seed, scratch = data.splits, job.seeds[0], Scratch(scratch_folder(runtime.settings))
        given = {pb.PHASE_INNER: splits.inner} | ({pb.PHASE_OUTER: splits.outer} if method.is_system else {})
        _write_order(scratch, method, given, _calls(method, request, splits, seed))
        say(f"{method.name} on {data.name}: one fit in the foreground; nothing is recorded")
        if runtime.run_attached(method.program, method.launch, served.__name__, scratch.root):
            return False
        answer = (scratch.root / served.ANSWER_FILE).read_bytes()
    task = splits.outer.task
    rows = splits.outer.labels["test"].rows if method.is_system else len(splits.val)
    items = given[max(given)].tables[task.item_table].rows if task.item_table else 0
    try:
        predictions = scoring.read_predictions(task, answer, rows, items)
    except MethodError as error:
        raise MethodError(f"{method.name} {error}") from None
    if method.is_system:
        print(f"{method.name} on {data.name}: {rows:,} valid predictions")
    else:
        (score,) = score_texts([scoring.score(task, splits.val, predictions)[task.metric]]).values()
        print(f"{method.name} on {data.name}: validation {task.metric} {score}")
    return True


def _write_order(
    scratch: Scratch, method: ReadyMethod, splits: Mapping[pb.Phase, SplitFiles], calls: list[tuple[str, object]]
) -> None:
    """The method gets copies of the tables, so it cannot change the cache."""
    scratch.inputs.mkdir()
    preparing: list[tuple[str, object]] = []
    for phase, split in splits.items():
        for table in (*split.tables.values(), *split.labels.values()):
            shutil.copyfile(table.path, scratch.blob(table.digest))
        for stage in sorted(method.description.prepare_stages):
            scratch.prepared(phase, stage).mkdir()
            preparing.append(("prepare", pb.PrepareRequest(phase=phase, stage=stage)))
    device = "cuda" if method.launch.gpus else "cpu"
    session = pb.Session(profile=method.profile, device=device, secrets=method.secrets, cpus=method.launch.cpus)
    order = session, [split_message(*item) for item in splits.items()], preparing + calls
    (scratch.root / served.ORDER_FILE).write_bytes(pickle.dumps(order, protocol=4))


def _calls(method: ReadyMethod, request: Benchmark, splits: Splits, seed: int) -> list[tuple[str, object]]:
    """The worker's calls after preprocessing, by name."""
    common: dict[str, Any] = {"seed": seed, "time_limit_seconds": request.time_limit}
    if method.is_system:
        return [("run", pb.RunRequest(config_json=json.dumps(request.config), **common))]
    config = configurations(method, request.options, splits, seed)[0]
    fit = pb.FitRequest(phase=pb.PHASE_INNER, config_json=json.dumps(config), **common)
    return [("fit", fit), ("predict", pb.PredictRequest())]
