"""One fit of `gpu.py`: a method's `quick` default on one device, which then predicts the validation rows."""

import json
import os
import pickle
import pkgutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from relbox_sdk import Context, Model, Split, System, Task, Weights


def weights_folder(weights: Weights, text_encoder: Path, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if weights.name == "rt-plurel":
        from rt_checkpoints import REAL_SIZES, write_network

        write_network(folder, REAL_SIZES, 0.02)
    elif weights.name.startswith("tabpfn"):
        from tabpfn_checkpoints import write_checkpoint

        for file in weights.files:
            write_checkpoint(folder / file, "_".join(file.split("-")[:2]).replace(".", "_"), {})
    else:
        return text_encoder
    return folder


def run_model(method: type[Model], task: Task, split: Split, context: Context, scratch: Path) -> np.ndarray:
    folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2)]
    method(None, context).prepare_database(split.db, folders[0])
    split = replace(split, db=replace(split.db, prepared=folders[0]), prepared=folders[1])
    model = method(method.profiles["quick"].space.configs[0], replace(context, split=split))
    model.prepare(task, split, folders[1])
    model.fit(task, split.db, split.train, split.val, seed=0)
    return model.predict(task, split.db, split.anchors(task, "val"))


def run_system(method: type[System], task: Task, split: Split, context: Context) -> np.ndarray:
    """The validation rows stand in for the test rows too."""
    outer = replace(split, test=split.anchors(task, "val"))
    return method(None, replace(context, split=outer)).run(task, split, outer, seed=0)


def main(entry: str, device: str, text_encoder: str, inputs: str) -> None:
    method = pkgutil.resolve_name(entry)
    task, split = pickle.loads(Path(inputs).read_bytes())
    profile = method.profiles["quick"]
    with tempfile.TemporaryDirectory() as scratch:
        weights = {each.name: weights_folder(each, Path(text_encoder), Path(scratch)) for each in profile.weights}
        threads = len(os.sched_getaffinity(0))
        context = Context(settings=profile.settings, threads=threads, device=device, weights=weights)
        start = time.perf_counter()
        if issubclass(method, System):
            predictions = run_system(method, task, split, context)
        else:
            predictions = run_model(method, task, split, context, Path(scratch))
        seconds = time.perf_counter() - start
    score = task.kind.metrics[task.metric](task.kind.labels(split.val.arrow[task.target_col]), predictions)
    figures = {"fit and predict (s)": seconds, f"validation {task.metric}": score}
    if device == "cuda":
        figures["GPU memory (GB)"] = torch.cuda.max_memory_allocated() / 1e9
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
