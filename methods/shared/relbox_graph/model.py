"""The base of the graph methods: a relbox model around a network that maps anchors to outputs."""

import abc
import gc
import math
import time
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from relbox_graph.draws import Anchors
from relbox_graph.kernels import reuse_freed_memory
from relbox_graph.prepared import Layout, PreparedDatabase, prepare
from relbox_graph.targets import Mean, Target, target_for
from relbox_graph.text import GLOVE, MINILM
from relbox_graph.training import Labelled, Schedule, Trainer, outputs_by_batch, predict
from relbox_sdk import Database, Model, Needs, Profile, Space, Table, Task, TaskType

_SMALLEST_BATCH = 16
_CENTRING_ROWS = 2048
_TRAINING_SHARE = 0.8
"""The share of a time limit that training may use. The rest is left for predicting."""


def paper_profile(trials: int, **settings: Any) -> Profile:
    shared = {
        "batch_size": 512,
        "epochs": 10,
        "epoch_steps": 2000,
        "checkpoint_rows": None,
        "standardise_labels": False,
        "cpu_bfloat16": True,
        "row_width": 128,
        "row_depth": 4,
        "text_strings": None,
        "text_tokens": 256,
    }
    return Profile(trials=trials, settings=shared | settings, weights=[GLOVE])


def quick_profile(space: Space, **settings: Any) -> Profile:
    shared = {
        "batch_size": 128,
        "epochs": 10,
        "epoch_steps": 30,
        "checkpoint_rows": 2048,
        # A few hundred steps cannot move an output to labels in the thousands.
        "standardise_labels": True,
        # On matrices this small, the casts to bfloat16 cost more than they save.
        "cpu_bfloat16": False,
        "row_width": 64,
        "row_depth": 2,
        "text_strings": 20_000,
        "text_tokens": 24,
    }
    return Profile(trials=0, space=space, settings=shared | settings, weights=[MINILM])


class GraphModel(Model):
    task_types: ClassVar[Sequence[TaskType]] = (
        TaskType.BINARY_CLASSIFICATION,
        TaskType.MULTICLASS_CLASSIFICATION,
        TaskType.REGRESSION,
    )
    regression_metrics = ("mae", "rmse")
    incremental = True
    needs = Needs(gpu="optional")

    @abc.abstractmethod
    def build(self, layout: Layout, task: Task) -> nn.Module:
        """A new network, called with a `PreparedDatabase` and `Anchors`, that returns each anchor's outputs."""

    def new_target(self, task: Task, labels: pa.Array) -> Target:
        return target_for(task, labels.to_numpy(), always_scale=self.context.settings["standardise_labels"])

    def schedule(self, train_rows: int) -> Schedule:
        """The training schedule. Its fields come from the configuration, or else from the profile's settings."""
        named = {**self.context.settings, **self.config}
        return Schedule(**{field.name: named[field.name] for field in fields(Schedule) if field.name in named})

    def prepare_database(self, db: Database, folder: Path) -> None:
        self._set_up()
        prepare(db, folder, self.context)

    def fit(
        self,
        task: Task,
        db: Database,
        train_table: Table,
        val_table: Table | None,
        *,
        seed: int,
        time_limit: float | None = None,
    ) -> None:
        deadline = time.monotonic() + _TRAINING_SHARE * (time_limit or math.inf)
        settings, device = self.context.settings, self.context.device
        self._set_up()
        prepared = self.context.cache["database"] = PreparedDatabase(db, self.context)
        self.layout, self.seed = prepared.layout, seed
        train = self._labelled(task, train_table, None)
        val = self._labelled(task, val_table, settings["checkpoint_rows"]) if val_table else None
        self.target = self.new_target(task, train[1])
        schedule = self.schedule(len(train_table))
        while True:
            torch.manual_seed(seed)
            self.network = self.build(self.layout, task)
            try:
                self.notes["epoch"] = Trainer(self.network.to(device), prepared, self.target, schedule, device).run(
                    task, train, val, seed=seed, deadline=deadline, progress=self.context.progress
                )
                break
            except torch.OutOfMemoryError:
                if schedule.batch_size <= _SMALLEST_BATCH:
                    raise
            schedule = replace(schedule, batch_size=schedule.batch_size // 2)
            self.notes["retried_with_batch_size"] = schedule.batch_size
            print(f"Out of device memory; starting again with batches of {schedule.batch_size}.")
            gc.collect()
        self.batch_size = schedule.batch_size
        if isinstance(self.target, Mean):
            # The last steps of training leave all outputs a little high or low, which would add up in a total.
            anchors, _ = self._labelled(task, train_table, _CENTRING_ROWS)
            outputs = torch.cat(list(outputs_by_batch(self.network, prepared, anchors, self.batch_size)))
            self.target = self.target.centred(outputs.cpu(), float(train[1].to_numpy().mean()))
        # A saved predictor must open on a machine without a GPU.
        self.network.cpu()

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        prepared, anchors = self._open(db), self._anchors(task, table)
        predictions = predict(self.network.to(self.context.device), prepared, self.target, anchors, self.batch_size)
        self.network.cpu()
        return predictions

    def _set_up(self) -> None:
        torch.set_num_threads(self.context.threads)
        reuse_freed_memory()

    def _open(self, db: Database) -> PreparedDatabase:
        """The database stays open from step to step, and takes in each step's new rows."""
        opened = self.context.cache.get("database")
        if opened and opened.folder == db.prepared:
            opened.extend(db)
        else:
            self._set_up()
            opened = self.context.cache["database"] = PreparedDatabase(db, self.context, self.layout)
        return opened

    def _anchors(self, task: Task, table: Table) -> Anchors:
        return Anchors.keyed(table.numpy(task.entity_col), table.numpy(task.time_col), self.seed)

    def _labelled(self, task: Task, table: Table, limit: int | None) -> Labelled:
        anchors, labels = self._anchors(task, table), table.read([task.target_col])[0].combine_chunks()
        if not limit:
            return anchors, labels
        # The anchors' keys are random numbers, so the anchors with the smallest keys are a random sample.
        chosen = np.sort(np.argsort(anchors.keys)[:limit])
        return anchors[chosen], labels.take(chosen)
