"""What identifies a run, where it is kept, and whether it is finished."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.image import Image
from relbox.core.options import Options
from relbox.protocol import scoring
from relbox.protocol.method import ReadyMethod
from relbox.protocol.procedure import budget
from relbox.records.folder import StoredRun, read_run
from relbox.records.journal import Journal
from relbox.records.record import FORMAT_VERSION, Limits, Record, variant_name
from relbox.records.store import UNFINISHED
from relbox.sources.loading import CensoredTask
from relbox.tasks.splits import Splits


@dataclass(frozen=True, kw_only=True)
class Run:
    method: ReadyMethod
    data: CensoredTask
    seed: int
    options: Options
    results: Path
    harness_image: Image | None = None

    @property
    def splits(self) -> Splits:
        return self.data.splits

    @property
    def limits(self) -> Limits:
        options = self.options
        trial_seconds = options.trial_time_limit and float(options.trial_time_limit)
        return Limits(
            time_seconds=float(options.time_limit), trial_seconds=trial_seconds, memory_bytes=options.memory_bytes
        )

    @cached_property
    def id(self) -> str:
        """A hash of what determines the result. Limits count, because they decide which trials finish."""
        method, options, task = self.method, self.options, self.splits.outer.task
        code = [method.program.identity, method.weight_digests, method.device, method.profile]
        data = [self.data.name, self.data.data_state, self.splits.fingerprints, task.metric, task.history]
        search = [self.seed, budget(method, options), options.config, options.label]
        return files.value_digest([FORMAT_VERSION, code, data, search, self.limits])[:16]

    @property
    def title(self) -> str:
        name = variant_name(self.method.name, self.options.label, self.options.config)
        return f"{name} on {self.data.name}" + (f", seed {self.seed}" if self.seed else "")

    @property
    def folder(self) -> Path:
        return self.results / self.id

    @property
    def journal(self) -> Journal:
        """Whoever works on the run holds the lock of the journal's folder."""
        return Journal(self.results / UNFINISHED / self.id)

    def succeeded(self) -> StoredRun | None:
        """The stored run, if its record is sound and says that it succeeded. Its predictions may be damaged."""
        try:
            stored = read_run(self.folder)
        except RelboxError:
            return None
        return stored if stored.record.status == "ok" and stored.record.run_id == self.id else None

    def finished(self) -> Record | None:
        """The record, if the run succeeded and its predictions still give its score. A lost log does not count."""
        if not (stored := self.succeeded()):
            return None
        record = stored.record
        try:
            predictions = stored.predictions("test").selected
            if record.kind == "model":
                stored.predictions("val")
        except RelboxError:
            return None
        score = scoring.score(self.splits.outer.task, self.splits.test, predictions)[record.metric]
        return record if abs(score - (record.test_score or 0)) <= 1e-12 * abs(score) else None

    def with_provenance(self, record: Record) -> Record:
        """Add to a finished run's record what this command knows about the same code: its digest, or being built in."""
        program, image = self.method.program, record.image
        if image and program.image and program.image.digest:
            image = msgspec.structs.replace(image, digest=program.image.digest)
        return StoredRun(self.folder, record).amend(image=image, built_in=record.built_in or program.built_in)
