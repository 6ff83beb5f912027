"""Preprocessing: run once for exactly these inputs, kept as an opaque file, and charged at its original cost."""

import time
from pathlib import Path

import msgspec

from relbox.core import cache
from relbox.core.errors import MethodError
from relbox.protocol.client import Session
from relbox.protocol.work import Listener, Work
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


def prepare(work: Work, session: Session, phase: pb.Phase, split: SplitFiles) -> None:
    for stage in (pb.STAGE_DATABASE, pb.STAGE_TASK):
        if stage in work.method.description.prepare_stages:
            try:
                _prepare_stage(work, session, pb.PrepareRequest(phase=phase, stage=stage), split)
            except MethodError as error:
                raise type(error)(f"{error} (in prepare)") from None


def _prepare_stage(work: Work, session: Session, request: pb.PrepareRequest, split: SplitFiles) -> None:
    method = work.method
    step = f"prepare {'inner' if request.phase == pb.PHASE_INNER else 'outer'}"
    given = split.database_fingerprint if request.stage == pb.STAGE_DATABASE else split.fingerprint
    key = [method.program.identity, method.profile, method.weight_digests, request.stage, given]
    entry = cache.entry_path(work.cache, "prepared", key)
    fresh = False

    def run(folder: Path) -> _Prepared:
        nonlocal fresh
        fresh, start = True, time.monotonic()
        with (folder / _OUTPUT_FILE).open("wb") as file:
            listener = Listener(work, step, file, max_output_bytes(split))
            done = session.call("Prepare", request, work.deadline, listener)
        return _Prepared(method.name, listener.digest.hexdigest(), time.monotonic() - start, done.peak_memory_bytes)

    work.progress.show(step)
    prepared = cache.cached(entry, _Prepared, run)
    if not fresh:
        if (request.phase, request.stage) not in work.prepare_seconds:
            work.charge(prepared.seconds)
        session.put(entry / _OUTPUT_FILE, prepared.digest, work.deadline)
        request.cached_digest = prepared.digest
        session.call("Prepare", request, work.deadline, Listener(work, step))
    work.prepare_seconds[request.phase, request.stage] = prepared.seconds
    work.prepare_memory_bytes = max(work.prepare_memory_bytes, prepared.peak_memory_bytes)
