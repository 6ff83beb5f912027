"""Runs one of RelArena's models on the three rel-f1 tasks, from a filled cache: `core_peer.py MODEL TRIALS`."""

import sys

from relarena.runner import run_experiment
from relarena_core.discovery import discover_models
from relarena_core.registry import registry

discover_models()
for task in ("driver-dnf", "driver-top3", "driver-position"):
    run_experiment(registry.get(sys.argv[1]), "rel-f1", task, n_trials=int(sys.argv[2]), seed=0, download=False)
