"""RT-PluRel as a system: what it needs, and the order of its steps.

relational-transformer takes many seconds to import, so the modules that use it are imported when the work starts.
"""

import dataclasses
import math
import shutil
import tempfile
from pathlib import Path

import numpy as np
from rt_export import Phase, preprocess
from rt_recipe import EMBEDDER, QUICK, Recipe

from relbox_sdk import Needs, Profile, Split, System, Task, Weights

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

    def prepare(self, task: Task, split: Split, folder: Path) -> None:
        _require_compiler(self.context.device)
        encoder = self.context.weights[TEXT_ENCODER.name]
        preprocess(Phase(task, split), folder, embedder=encoder, device=self.context.device)

    def run(
        self, task: Task, inner_split: Split, outer_split: Split, *, seed: int, time_limit: float | None = None
    ) -> np.ndarray:
        from rt_scoring import Scorer
        from rt_training import choose_step, retrain

        _require_compiler(self.context.device)
        recipe = Recipe(**self.context.settings)
        inner, outer = Phase(task, inner_split), Phase(task, outer_split)
        start, device = self.context.weights[NETWORK.name], self.context.device
        workers = min(16, self.context.threads - 1)
        # A fresh folder, because the library resumes from whatever it finds in its own.
        with tempfile.TemporaryDirectory() as scratch:
            step, tuned = choose_step(inner, start, Path(scratch), recipe, seed=seed, workers=workers)
            errors = Scorer(inner, tuned, recipe, device=device, workers=workers).context_errors()
            context = min(errors, key=errors.__getitem__)
            steps = math.ceil(step * len(outer.fitted) / len(inner.fitted))
            self.notes |= {"best_step": step, "refit_steps": steps, "context": dataclasses.asdict(context)}
            final = retrain(outer, start, Path(scratch), recipe, steps=steps, seed=seed, workers=workers)
            return Scorer(outer, final, recipe, device=device, workers=workers).predict(context)


def _require_compiler(device: str) -> None:
    if device != "cpu" and not (shutil.which("gcc") or shutil.which("clang")):
        raise RuntimeError(
            "rt-plurel compiles its GPU kernels as it runs, and found neither gcc nor clang. Build its image with "
            "RELBOX_PYTHON_IMAGE=python:3.11-bookworm, which has one, or use `--runtime local`."
        )
