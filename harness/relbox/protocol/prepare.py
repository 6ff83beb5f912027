"""Preprocessing: run once for exactly these inputs, kept as an opaque file, and charged at its original cost."""

import time
from pathlib import Path

import msgspec

from relbox.core import cache
from relbox.core.errors import MethodError
from relbox.protocol.client import Session
from relbox.protocol.runner import Listener, Runner
from relbox.tasks.splits import SplitFiles
from relbox_sdk.wire import method_pb2 as pb

_OUTPUT_FILE = "output"


class _Prepared(msgspec.Struct):
    method: str
    digest: str
    seconds: float
    peak_memory_bytes: int


def max_output_bytes(split: SplitFiles) -> int:
    """What a method may send back in one call. Deep features can be far larger than their compressed tables."""
    return (8 << 30) + 200 * sum(Path(table.path).stat().st_size for table in split.tables.values())


def prepare(runner: Runner, session: Session, phase: pb.Phase, split: SplitFiles) -> None:
    for stage in (pb.STAGE_DATABASE, pb.STAGE_TASK):
        if stage in runner.method.description.prepare_stages:
            try:
                _prepare_stage(runner, session, pb.PrepareRequest(phase=phase, stage=stage), split)
            except MethodError as error:
                raise type(error)(f"{error} (in prepare)") from None


def _prepare_stage(runner: Runner, session: Session, request: pb.PrepareRequest, split: SplitFiles) -> None:
    method = runner.method
    title = f"prepare {'inner' if request.phase == pb.PHASE_INNER else 'outer'}"
    given = split.database_fingerprint if request.stage == pb.STAGE_DATABASE else split.fingerprint
    key = [method.program.identity, method.profile, method.weight_digests, request.stage, given]
    key += [method.device] * (method.description.gpu == pb.Description.GPU_REQUIRED)
    entry = cache.entry_path(runner.cache, "prepared", key)
    fresh = False

    def run(folder: Path) -> _Prepared:
        nonlocal fresh
        fresh, start = True, time.monotonic()
        with (folder / _OUTPUT_FILE).open("wb") as file:
            listener = Listener(runner, title, file, max_output_bytes(split))
            done = session.call("Prepare", request, runner.deadline, listener)
        return _Prepared(method.name, listener.digest.hexdigest(), time.monotonic() - start, done.peak_memory_bytes)

    runner.progress.show(title)
    prepared = cache.cached(entry, _Prepared, run)
    if not fresh:
        if (request.phase, request.stage) not in runner.prepare_seconds:
            runner.charge(prepared.seconds)
        session.put(entry / _OUTPUT_FILE, prepared.digest, runner.deadline)
        request.cached_digest = prepared.digest
        session.call("Prepare", request, runner.deadline, Listener(runner, title))
    runner.prepare_seconds[request.phase, request.stage] = prepared.seconds
    runner.prepare_memory_bytes = max(runner.prepare_memory_bytes, prepared.peak_memory_bytes)
