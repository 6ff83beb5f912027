"""One side of `graph.py`: starts a method's own `fit`, clocks its first steps and stops it."""

import contextlib
import importlib
import json
import pickle
import pkgutil
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any


class Enough(Exception):
    pass


class Clock:
    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.marks: list[float] = []
        """The start, the beginning of the first step, then the end of each step."""

    def mark(self, *_: Any) -> None:
        self.marks.append(time.perf_counter())
        if len(self.marks) == self.steps + 2:
            raise Enough

    def around(self, function: Callable[..., Any], *, after: bool) -> Callable[..., Any]:
        def clocked(*arguments: Any, **keywords: Any) -> Any:
            if len(self.marks) == 1:
                self.mark()
            result = function(*arguments, **keywords)
            if after:
                self.mark()
            return result

        return clocked


def fit_relbox(entry: str, changes: dict, minilm: str, inputs: str, threads: int, device: str, clock: Clock) -> None:
    from relbox_graph.training import Trainer
    from relbox_sdk import Context, Sampled

    method = pkgutil.resolve_name(entry)
    step = Trainer.step
    # Reading the loss waits until a GPU has finished the step.
    Trainer.step = clock.around(lambda *arguments: step(*arguments).cpu(), after=True)
    task, split = pickle.loads(Path(inputs).read_bytes())
    space, settings = method.search_space, method.profiles["paper"].settings | changes
    config = space.default if isinstance(space, Sampled) else space.tiers[0][1].configs[0]
    model = method(
        config, Context(settings=settings, threads=threads, device=device, weights={"text-encoder": Path(minilm)})
    )
    with tempfile.TemporaryDirectory() as folder:
        clock.mark()
        model.prepare_database(split.db, Path(folder))
        model.fit(task, replace(split.db, prepared=Path(folder)), split.train, split.val, seed=0)


def fit_peer(name: str, batch_size: int, minilm: str, threads: int, clock: Clock) -> None:
    import torch
    from relarena.models._shared.gnn._vendor import gnn
    from relbench.datasets import get_dataset
    from relbench.tasks import get_task
    from sentence_transformers import SentenceTransformer
    from torch.optim.optimizer import register_optimizer_step_post_hook

    torch.set_num_threads(threads)
    module = importlib.import_module(f"relarena.models.{name}.model")
    gnn.SentenceTransformer = lambda _, device: SentenceTransformer(minilm, device=device)
    module._SMALL_SCHEDULE = batch_size, 1, 3000
    module.train_epoch = clock.around(module.train_epoch, after=False)
    register_optimizer_step_post_hook(clock.mark)
    method = {"graphsage": "GraphSAGEModel", "relgnn": "RelGNNModel", "relgt": "RelGTModel"}[name]
    dataset, task = get_dataset("rel-f1", download=False), get_task("rel-f1", "driver-dnf", download=False)
    train, val = task.get_table("train"), task.get_table("val")
    clock.mark()
    db = dataset.get_db().upto(dataset.val_timestamp)
    dataset.validate_and_correct_db(db)
    entities = len(db.table_dict[task.entity_table])
    val.df = val.df[val.df[task.entity_col] < entities]
    getattr(module, method)(module._DEFAULT_CONFIG).fit(task, db, train, val, seed=0)


def main(
    entry: str, name: str, batch_size: str, minilm: str, inputs: str, threads: str, device: str, precision: str = ""
) -> None:
    slow_steps = 3 if entry == "peer" and name != "graphsage" else 4 if name == "relgt" else 8
    clock = Clock(steps=20 if device == "cuda" else slow_steps)
    with contextlib.suppress(Enough):
        if entry == "peer":
            fit_peer(name, int(batch_size), minilm, int(threads), clock)
        else:
            changes = {"batch_size": int(batch_size), "cpu_bfloat16": precision != "float32"}
            fit_relbox(entry, changes, minilm, inputs, int(threads), device, clock)
    start, *steps = (later - earlier for earlier, later in zip(clock.marks, clock.marks[1:], strict=False))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps({"start": start, "steps": steps, "peak_bytes": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
