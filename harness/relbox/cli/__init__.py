"""The command line. Each command is a module with `add_arguments` and `run`, imported only when it is called."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings

COMMANDS = {
    "bench": "run methods on tasks and score them",
    "list": "show the built-in methods, suites and tasks",
    "leaderboard": "rank the methods in a results folder",
    "compare": "compare two methods task by task",
    "report": "write an HTML report with figures",
    "reproduce": "run a recorded result again and compare",
    "logs": "show what a method printed in a run",
    "export": "save a run and its image to one file",
    "init": "draft the YAML files for your own tables",
    "check": "check a task and describe its data",
    "predict": "forecast from your own database",
    "backtest": "refit and score a forecast at each of the last periods",
    "new": "start a method folder",
    "lock": "pin a method's dependencies",
    "test": "run a method's tests in its locked environment",
    "build": "build a method's image",
    "verify": "check that a method keeps the contract",
    "publish": "verify a method and push its image",
    "sweep": "run many methods, tasks and seeds, locally or on Slurm",
    "prepare": "run and cache a method's preprocessing",
    "cache": "show or prune the cache",
    "doctor": "say what this machine can run",
}


def start() -> int:
    """The command as a process of its own. Much of a short one is spent importing, which this makes cheaper."""
    gc.set_threshold(100_000)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # Its threads would spin while NumPy loads.
    try:
        return main()
    finally:
        gc.freeze()  # Spares the last collection.


def main(argv: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="relbox", description="Benchmark relational learning methods.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if name in arguments[:1]:
            module = importlib.import_module(f"relbox.cli.{name}")
            module.add_arguments(command)
    args = parser.parse_args(arguments)
    try:
        return module.run(args, Settings.from_environment())
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        return 1
    except (RelboxError, OSError) as error:
        say(f"relbox: {error}")
        return 1
    except KeyboardInterrupt:
        say("relbox: interrupted")
        return 130
