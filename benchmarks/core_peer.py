"""Runs one of RelArena's models from a filled cache: `core_peer.py MODEL TRIALS TASK...`."""

import sys

from relarena.runner import run_experiment
from relarena_core.discovery import discover_models
from relarena_core.registry import registry

model, trials, *tasks = sys.argv[1:]
discover_models()
for task in tasks:
    run_experiment(registry.get(model), *task.split("/"), n_trials=int(trials), seed=0, download=False)
