"""Fine-tuning through `rt.train.main`: finding the best number of steps, and training for a given number."""

import contextlib
import signal
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import rt.train
import torch
from rt.model import resolve_checkpoint
from rt.model.checkpoints import MODEL_DIM_KEYS
from rt_export import DATABASE, Phase
from rt_recipe import EMBEDDER, WALK_LENGTH, WALKS, Recipe
from safetensors import safe_open

from relbox_sdk.metrics import RMSE

_LOSSES = {"roc_auc": "bce", "mae": "l1", "rmse": "huber"}


def choose_step(phase: Phase, start: Path, out: Path, recipe: Recipe, *, seed: int, workers: int) -> tuple[int, Path]:
    """The step whose averaged weights score best on validation rows, and those weights. Step 0 is `start`."""
    selection = {
        "total_steps": recipe.steps,
        "eval_splits": ["val"],
        "eval_freq": recipe.steps_between_checks,
        "early_stop_after_steps": recipe.patience_steps,
    }
    folder = _train(phase, _arguments(phase, start, out, recipe, seed, workers) | selection)
    best = folder / f"best_swa_{'clf' if phase.task.is_binary else 'reg'}.safetensors"
    if not best.exists():
        return 0, start
    with safe_open(best, "pt") as file:
        return int(file.metadata()["step"]), best


def retrain(phase: Phase, start: Path, out: Path, recipe: Recipe, *, steps: int, seed: int, workers: int) -> Path:
    """The averaged weights after `steps` steps on the phase's fitted rows."""
    if not steps:
        return start
    fixed = {"total_steps": steps, "eval_splits": [], "eval_freq": None, "early_stop_after_steps": None}
    return _train(phase, _arguments(phase, start, out, recipe, seed, workers) | fixed) / "latest_swa.safetensors"


def read_checkpoint(checkpoint: Path) -> tuple[dict[str, Any], bytes]:
    """The network's sizes, and the content of its weights file."""
    config, weights = resolve_checkpoint(checkpoint)
    return config["model"], weights.read_bytes()


@contextlib.contextmanager
def _squared_error() -> Iterator[None]:
    """The library has no loss for the mean. This puts the squared error in place of its Huber loss and of its MAE."""
    with (
        mock.patch("rt.model.net.F.huber_loss", torch.nn.functional.mse_loss),
        mock.patch("rt.train._train.metric_for", lambda _, labels, outputs: ("rmse", RMSE(labels, outputs))),
    ):
        yield


def _train(phase: Phase, arguments: Mapping[str, Any]) -> Path:
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGUSR1)}
    try:
        with _squared_error() if phase.task.metric == "rmse" else contextlib.nullcontext():
            rt.train.main(**arguments)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    folder = Path(arguments["out_root"], "no-wandb-entity", arguments["project"], arguments["run_id"])
    # On those signals the library saves its state and returns as if it had finished.
    state = torch.load(folder / "resume.pt", map_location="cpu", mmap=True, weights_only=True)
    if state["step"] != state["evaled_at"]:
        raise InterruptedError(f"A signal stopped fine-tuning at step {state['step']}; run it again.")
    return folder


def _arguments(phase: Phase, start: Path, out: Path, recipe: Recipe, seed: int, workers: int) -> dict[str, Any]:
    network = resolve_checkpoint(start)[0]["model"]
    small, large = min(recipe.sizes), max(recipe.sizes)
    narrow, wide = min(recipe.widths), max(recipe.widths)
    sampling = {
        "db_task_list": [(DATABASE, phase.label_table)],
        "pre_dir": str(phase.folder),
        "num_workers": workers,
        "prefetch_factor": 2,
        "num_walks": WALKS,
        "walk_length": WALK_LENGTH,
        "mmap_populate": True,
        "vector_db_path": None,
    }
    return {
        **{key: network[key] for key in MODEL_DIM_KEYS},
        "embedder": EMBEDDER,
        "compile": recipe.compile,
        "materialize_attn_masks": True,
        "load_ckpt_path": str(start),
        # Optimisation.
        "loss_fn": _LOSSES[phase.task.metric],
        "optimizer": "muon",
        "lr": 5e-4,
        "wd": 0.1,
        "lr_warmup_steps": 0,
        "lr_decay_steps": 0,
        "grad_norm_max": 1.0,
        "total_bs": recipe.batch_rows,
        "tokens_per_gpu": recipe.train_batch_cells,
        "delta_finetune": True,
        "swa_momentum": 0.9999,
        "seed": seed,
        # Training contexts.
        **sampling,
        "train_splits": ["train"],
        "db_cutoff": phase.cutoff_seconds,
        "stage_dir": None,
        "ctx_size_list": list(recipe.sizes),
        "local_ctx_size_list": list(recipe.sizes),
        "bfs_width_list": list(recipe.widths),
        "prefer_latest_list": [False, True],
        "mask_prob_max": 0.0,
        "items_per_task": 10**9,
        "timeout_per_item": 10.0,
        # Validation.
        **{f"eval_{key}": value for key, value in sampling.items()},
        "eval_live": False,
        "can_select_init_model": True,
        "eval_tokens_per_gpu": recipe.score_batch_cells,
        "eval_items_per_task": recipe.check_rows,
        "eval_ensemble_size": recipe.check_members,
        "eval_shuffle_seed": 0,
        "eval_context_seed": 1,
        "eval_ctx_size_list": [large],
        "eval_ctx_lcs_bw_pl_grid": [(large, large, wide, False), (small, small, narrow, True)],
        "eval_lcs_bw_pl_grid": [(large, wide, False)],
        # Bookkeeping.
        "out_root": str(out),
        "project": "relbox",
        "run_id": phase.scored_part,
        "run_name": None,
        "keep_all_ckpts": False,
        "resume_save_mins": 20.0,
        "wandb_disabled": True,
        "wandb_entity": None,
        "targets": {},
    }
