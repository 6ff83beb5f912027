"""RT-PluRel as a system: what it needs, and the order of its steps.

relational-transformer takes many seconds to import, so the modules that use it are imported when the work starts.
"""

import contextlib
import dataclasses
import gc
import json
import math
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rt_export import Phase, export
from rt_recipe import EMBEDDER, QUICK, Recipe

from relbox_sdk import Database, Needs, Profile, Split, System, Table, Task, Weights

if TYPE_CHECKING:
    from rt_scoring import Scorer

NETWORK = Weights(
    name="rt-plurel",
    repository="stanford-star/rt-plurel",
    revision="main",
    files={"config.json": None, "model.safetensors": None},
    advice="Read the licence at https://huggingface.co/stanford-star/rt-plurel; if it asks for a login, set HF_TOKEN.",
)
TEXT_ENCODER = Weights(
    name="minilm-l12",
    repository=f"sentence-transformers/{EMBEDDER}",
    revision="a50ef00143b4d5391434df20ae11632588ac25be",
    files={
        "1_Pooling/config.json": "4be450dde3b0273bb9787637cfbd28fe04a7ba6ab9d36ac48e92b11e350ffc23",
        "config.json": "bc451f333af67312ba0de5018ef1c9ba663cb18549443e568f0bd35262dc1c48",
        "model.safetensors": "d2d541e5f101695ae495eacd867a8d025ecfe8f9674fb23aa6cf93cdb60a5542",
        "modules.json": "84e40c8e006c9b1d6c122e02cba9b02458120b5fb0c87b746c41e0207cf642cf",
        "sentence_bert_config.json": "70f4448f31320443fe3557cacea5abf2dcc4915dda8c80646bec9f3bb0aa5a1f",
        "special_tokens_map.json": "303df45a03609e4ead04bc3dc1536d0ab19b5358db685b6f3da123d05ec200e3",
        "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        "tokenizer_config.json": "fba7637034542f691ef4b1ad735d664971e8d9723012a1973d4ee985742e8e72",
    },
)


class RTPluRel(System):
    needs = Needs(
        gpu="required", gpu_reason="it fine-tunes through torch's FlexAttention, which has no backward pass on a CPU"
    )
    profiles = {
        name: Profile(settings=dataclasses.asdict(recipe), weights=[NETWORK, TEXT_ENCODER])
        for name, recipe in {"quick": QUICK, "paper": Recipe()}.items()
    }
    regression_metrics = ("mae", "rmse")
    # The sampler and the column statistics depend on the whole export, so a prediction would depend on later events.
    takes_events = False

    def run(
        self, task: Task, inner_split: Split, outer_split: Split, *, seed: int, time_limit: float | None = None
    ) -> np.ndarray:
        _require_compiler(self.context.device)
        import torch

        while True:
            try:
                return self._run(task, inner_split, outer_split, seed)
            except torch.OutOfMemoryError:
                if self._recipe.train_batch_cells <= max(self._recipe.sizes):
                    raise
            # The library adds up gradients until a step has all its rows, so only time and memory change.
            halved = {name: getattr(self._recipe, name) // 2 for name in ("train_batch_cells", "score_batch_cells")}
            self.config |= halved
            self.notes["retried_with_batch_cells"] = halved["train_batch_cells"]
            print(f"Out of device memory; starting again with {halved['train_batch_cells']} cells at a time.")
            self.context.cache.pop("scorer", None)
            gc.collect()

    def _run(self, task: Task, inner_split: Split, outer_split: Split, seed: int) -> np.ndarray:
        from rt_training import choose_step, read_checkpoint, retrain

        recipe, start, workers = self._recipe, self.context.weights[NETWORK.name], self._workers
        # A fresh folder, because the library resumes from whatever it finds in its own.
        with tempfile.TemporaryDirectory() as scratch:
            with self._exported(task, inner_split.db, inner_split.train, inner_split.val) as inner:
                step, tuned = choose_step(inner, start, Path(scratch), recipe, seed=seed, workers=workers)
                errors = self._scorer(tuned).context_errors(inner)
            self.cell_context = min(errors, key=errors.__getitem__)
            anchors = outer_split.anchors(task, "test")
            with self._exported(task, outer_split.db, outer_split.train_and_val, anchors) as outer:
                steps = math.ceil(step * len(outer.fitted) / len(inner.fitted))
                self.notes |= {
                    "best_step": step,
                    "refit_steps": steps,
                    "context": dataclasses.asdict(self.cell_context),
                }
                final = retrain(outer, start, Path(scratch), recipe, steps=steps, seed=seed, workers=workers)
                self.network_sizes, self.network_weights = read_checkpoint(final)
                return self._final_scorer().predict(outer, self.cell_context)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        assert self.context.split
        with self._exported(task, db, self.context.split.train_and_val, table) as phase:
            return self._final_scorer().predict(phase, self.cell_context)

    @property
    def _recipe(self) -> Recipe:
        return Recipe(**{**self.context.settings, **self.config})

    @property
    def _workers(self) -> int:
        return min(16, self.context.threads - 1)

    @contextlib.contextmanager
    def _exported(self, task: Task, db: Database, known: Table, scored: Table) -> Iterator[Phase]:
        from rt_text import TextEmbedder

        if "embedder" not in self.context.cache:
            self.context.cache["embedder"] = TextEmbedder(self.context.weights[TEXT_ENCODER.name], self.context.device)
        with tempfile.TemporaryDirectory() as folder:
            phase = Phase(task, db, known, scored, Path(folder))
            export(phase, self.context.cache["embedder"])
            yield phase

    def _scorer(self, checkpoint: Path) -> "Scorer":
        from rt_scoring import Scorer

        return Scorer(checkpoint, self._recipe, device=self.context.device, workers=self._workers)

    def _final_scorer(self) -> "Scorer":
        if "scorer" not in self.context.cache:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "config.json").write_text(json.dumps({"model": self.network_sizes}))
                Path(folder, "model.safetensors").write_bytes(self.network_weights)
                self.context.cache["scorer"] = self._scorer(Path(folder))
        return self.context.cache["scorer"]


def _require_compiler(device: str) -> None:
    if device != "cpu" and not (shutil.which("gcc") or shutil.which("clang")):
        raise RuntimeError(
            "rt-plurel compiles its GPU kernels as it runs, and found neither gcc nor clang. Build its image with "
            "RELBOX_PYTHON_IMAGE=python:3.11-bookworm, which has one, or use `--runtime local`."
        )
