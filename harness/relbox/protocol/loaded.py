"""The life of one server: started, sent its splits, prepared, and replaced if it is lost."""

from collections.abc import Mapping
from typing import Self

from relbox.core.errors import UnclearError
from relbox.protocol.client import Session
from relbox.protocol.prepare import prepare
from relbox.protocol.runner import Runner
from relbox.tasks.splits import SplitFiles
from relbox_sdk.wire import method_pb2 as pb


class LoadedServer:
    """It starts on first use. A system's has both splits; any other has one."""

    def __init__(self, runner: Runner, splits: Mapping[pb.Phase, SplitFiles]) -> None:
        self.runner = runner
        self.phase = max(splits)
        self.split = splits[self.phase]
        self._splits = splits
        self._session: Session | None = None

    @classmethod
    def for_final_fit(cls, runner: Runner, inner: SplitFiles, outer: SplitFiles) -> Self:
        return cls(runner, ({pb.PHASE_INNER: inner} if runner.method.is_system else {}) | {pb.PHASE_OUTER: outer})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def session(self) -> Session:
        """The server, ready for fits. Raises MethodError if it cannot start or prepare."""
        try:
            return self._session or self._start()
        except UnclearError:
            self.stop()
            # Whatever killed this server, such as a restart of the engine, also killed those started ahead.
            self.runner.servers.discard_started()
            return self._start()

    def replace_split(self, split: SplitFiles) -> None:
        """A server prepares only once, so a method that prepares gets a new one."""
        self.split, self._splits = split, {self.phase: split}
        if self._session and not self.runner.method.description.prepare_stages:
            self._session.load_split(self.phase, split, self.runner.deadline)
        else:
            self.stop()

    def stop(self) -> None:
        """The next use starts a new one."""
        if self._session:
            self.runner.servers.retire(self._session)
            self._session = None

    def _start(self) -> Session:
        runner = self.runner
        runner.progress.show("starting")
        self._session = runner.servers.take(runner.seconds_left)
        for phase, split in self._splits.items():
            self._session.load_split(phase, split, runner.deadline)
            prepare(runner, self._session, phase, split)
        return self._session
