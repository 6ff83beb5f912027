"""The conformance suite: what every method must do, checked through its real server on a tiny database."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from relbox.core.options import Options
from relbox.protocol.method import describe, ready_method
from relbox.protocol.servers import Servers
from relbox.runtimes.base import Runtime
from relbox.workflows.verify.behaviour import check_behaviour
from relbox.workflows.verify.declarations import check_description
from relbox.workflows.verify.findings import Finding
from relbox.workflows.verify.sample import Sample
from relbox_sdk import TaskType
from relbox_sdk.wire import method_pb2 as pb
from relbox_sdk.wire.messages import task_type_name


def verify(text: str, runtime: Runtime, options: Options) -> Iterator[Finding]:
    """One finding for each check. Raises RelboxError if the method cannot be started here."""
    described = list(check_description(describe(runtime.resolve(text, options.flavour), runtime, options)))
    yield from described
    if any(finding.verdict == "FAILED" for finding in described):
        return
    method = ready_method(text, runtime, options)
    kinds = [kind for kind in TaskType if task_type_name(kind) in map(pb.TaskType.Name, method.description.task_types)]
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Servers(method, runtime)) as servers:
        servers.expect(len(kinds) + 3)
        for position, kind in enumerate(kinds):
            yield from check_behaviour(Sample(servers, options, kind, Path(folder, kind)), thorough=position == 0)
