"""One worker process: runs a method's code, in its main thread, for one prepare stage or one fit."""

import contextlib
import errno
import json
import os
import pickle
import random
import resource
import shutil
import sys
import tempfile
import traceback
from dataclasses import asdict, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from relbox_sdk.method import Context, Method, Refit
from relbox_sdk.serve.failure import place
from relbox_sdk.tables import Database, Split, Table
from relbox_sdk.task import Task
from relbox_sdk.wire import CHUNK_BYTES
from relbox_sdk.wire import method_pb2 as pb
from relbox_sdk.wire.messages import open_task


def work(method: type, connection: Connection) -> None:
    """Answer requests with events until the server hangs up."""
    worker = Worker(method, connection)
    while True:
        call, request = connection.recv()
        try:
            last = pb.Event(done=getattr(worker, call)(request) or pb.Event.Done())
            # Linux counts in KiB, macOS in bytes.
            unit = 1 if sys.platform == "darwin" else 1024
            last.done.peak_memory_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        except BaseException as error:
            traceback.print_exc()
            last = pb.Event(failure=_failure(error))
        sys.stdout.flush()
        sys.stderr.flush()
        worker.send(last)


class Worker:
    def __init__(self, method: type, connection: Connection) -> None:
        self.connection = connection
        self.method_class = method
        self.method: Any = None
        self.session, self.scratch, splits, folder = connection.recv()
        self.task = open_task(splits[0].task)
        self.opened = {message.phase: self.scratch.open_split(message) for message in splits}
        self.phase = pb.PHASE_OUTER
        self.folder = folder
        self.prepared_db = self.opened[max(self.opened)].db
        """The state of the database that `db.prepared` was made from."""
        os.chdir(folder)
        os.environ.update(self.session.secrets, HOME=str(folder), TMPDIR=str(folder))
        tempfile.tempdir = None

    def send(self, event: pb.Event) -> None:
        self.connection.send_bytes(event.SerializeToString())

    def context(self, split: Split | None, threads: int = 0) -> Context:
        return Context(
            settings=self.method_class.profiles[self.session.profile].settings,  # type: ignore[attr-defined]
            threads=threads or self.session.cpus,
            device=self.session.device,
            weights={name: Path(folder) for name, folder in self.session.weights.items()},
            split=split,
            progress=lambda done, total: self.send(pb.Event(progress=pb.Event.Progress(done=done, total=total))),
        )

    def prepare(self, request: pb.PrepareRequest) -> None:
        self._prepare(request.stage, self.opened[request.phase], self.scratch.prepared(request.phase, request.stage))

    def _prepare(self, stage: int, split: Split, folder: Path) -> None:
        _seed(0)
        if stage == pb.STAGE_DATABASE:
            self.method_class(None, self.context(None)).prepare_database(split.db, folder)
        else:
            self.method_class(None, self.context(split)).prepare(self.task, split, folder)

    def fit(self, request: pb.FitRequest) -> pb.Event.Done:
        _seed(request.seed)
        self.phase = request.phase
        split = self.opened[request.phase]
        self.method = self.method_class(json.loads(request.config_json), self.context(split, request.threads))
        self.method.carry = json.loads(request.carry_json or "null")
        union = request.phase == pb.PHASE_OUTER and self.method.refit == Refit.UNION
        train, val = (split.train_and_val, None) if union else (split.train, split.val)
        self.method.fit(self.task, split.db, train, val, seed=request.seed, time_limit=request.time_limit_seconds)
        return pb.Event.Done(carry_json=_json(self.method.carry))

    def predict(self, request: pb.PredictRequest) -> pb.Event.Done | None:
        if request.HasField("step"):
            self.opened[self.phase] = self.scratch.advance(self.opened[self.phase], request.step)
            if not request.step.HasField("anchors"):
                return None
            if not self.method.incremental:
                self._prepare_again()
            self.method.context = replace(self.method.context, split=self.opened[self.phase])
            _seed(0)  # A saved predictor starts from this state too.
        return self._answer(self.method.predict(*self._question()))

    def explain(self, request: pb.FitHandle) -> None:
        self._stream(_json([asdict(each) for each in self.method.explain(*self._question())]).encode())

    def _question(self) -> tuple[Task, Database, Table]:
        split = self.opened[self.phase]
        return self.task, split.db, split.anchors(self.task, "val" if self.phase == pb.PHASE_INNER else "test")

    def _prepare_again(self) -> None:
        """Give the method what it would find if it were a saved predictor, opened on this step's split."""
        split, kind = self.opened[self.phase], type(self.method)
        if kind.prepare_database is not Method.prepare_database and split.db is not self.prepared_db:
            folder = self._in_place_of(split.db.prepared)
            split = replace(split, db=replace(split.db, prepared=folder))
            self._prepare(pb.STAGE_DATABASE, split, folder)
            self.prepared_db = split.db
        if kind.prepare is not Method.prepare:
            folder = self._in_place_of(split.prepared)
            split = replace(split, prepared=folder)
            self._prepare(pb.STAGE_TASK, split, folder)
        self.opened[self.phase] = split

    def _in_place_of(self, prepared: Path | None) -> Path:
        """A new folder. An earlier step's is removed, and the fit's own, which is an input, stays."""
        if prepared and prepared.parent == self.folder:
            shutil.rmtree(prepared)
        return Path(tempfile.mkdtemp(dir=self.folder))

    def run(self, request: pb.RunRequest) -> pb.Event.Done:
        _seed(request.seed)
        inner, outer = self.opened[pb.PHASE_INNER], self.opened[pb.PHASE_OUTER]
        self.method = self.method_class(json.loads(request.config_json or "{}"), self.context(outer))
        limit = request.time_limit_seconds
        return self._answer(self.method.run(self.task, inner, outer, seed=request.seed, time_limit=limit))

    def save(self, request: pb.FitHandle) -> None:
        self._stream(pickle.dumps(self.method))

    def restore(self, request: pb.RestoreRequest) -> None:
        _seed(0)
        self.method = pickle.loads(self.scratch.blob(request.digest).read_bytes())
        self.method.context = self.context(self.opened[pb.PHASE_OUTER])

    def _answer(self, predictions: ArrayLike) -> pb.Event.Done:
        self._stream(self.task.kind.as_array(self.task, predictions).tobytes())
        return pb.Event.Done(notes_json=_json(self.method.notes))

    def _stream(self, data: bytes) -> None:
        for start in range(0, len(data), CHUNK_BYTES):
            self.send(pb.Event(data=data[start : start + CHUNK_BYTES]))


def _seed(seed: int) -> None:
    """A method that draws from a global generator is repeatable too."""
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def _json(value: object) -> str:
    def plain(other: object) -> object:
        if isinstance(other, np.generic | np.ndarray):
            return other.tolist()
        raise TypeError(f"`carry` and `notes` must be JSON values, not {type(other).__name__}")

    return json.dumps(value, default=plain)


def _failure(error: BaseException) -> pb.Event.Failure:
    if isinstance(error, SystemExit):
        return pb.Event.Failure(message=f"exited with status {error.code or 0}{place(error)}")
    if isinstance(error, MemoryError):
        return pb.Event.Failure(message=f"ran out of memory: {error}{place(error)}")
    full = os.strerror(errno.ENOSPC) in str(error)
    with contextlib.suppress(OSError):  # numpy and torch report a full disk in words of their own.
        full = full or shutil.disk_usage(".").free == 0
    message = f"raised {type(error).__name__}: {str(error)[:1700]}{place(error)}".encode(errors="replace").decode()
    return pb.Event.Failure(message=message, cause="CAUSE_MACHINE" if full else "CAUSE_METHOD")
