"""Times what each runtime adds before a method can work: opening the runtime, then starting one server.

The server is the constant's, built beforehand, and counts as started when it has described itself. The runtimes take
turns. CPU time is that of relbox and its children, so it leaves out an engine's.
"""

import argparse
import contextlib
import os
import statistics
import time

from tabulate import tabulate
from timing import runtimes

from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.runtimes.registry import open_runtime


def start_once(name: str, method: ReadyMethod, settings: Settings) -> tuple[float, float, float]:
    """Milliseconds to open the runtime and to start the server, and of CPU for both and for stopping."""
    cpu, begun = sum(os.times()[:4]), time.perf_counter()
    with open_runtime(name, settings) as runtime:
        opened = time.perf_counter()
        with contextlib.closing(method.start(runtime)):
            started = time.perf_counter()
    return 1000 * (opened - begun), 1000 * (started - opened), 1000 * (sum(os.times()[:4]) - cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", nargs="+", help="default: all that work here")
    parser.add_argument("--repeats", type=int, default=15)
    args, settings, methods = parser.parse_args(), Settings.from_environment(), {}
    for name in args.runtime or runtimes():
        with open_runtime(name, settings) as runtime:
            methods[name] = ready_method("constant-global", runtime, Options())
    rounds = [{name: start_once(name, methods[name], settings) for name in methods} for _ in range(args.repeats)]
    rows = [[name, *map(statistics.median, zip(*(each[name] for each in rounds), strict=True))] for name in methods]
    print(tabulate(rows, ["runtime", "open, ms", "start, ms", "CPU, ms"], floatfmt=".0f"))


if __name__ == "__main__":
    main()
