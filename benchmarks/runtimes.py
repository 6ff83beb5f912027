"""Times what each runtime adds before a method can work: opening the runtime, then starting one server.

The server is the constant's, built beforehand, and counts as started when it has described itself. The runtimes take
turns. On a busy machine, compare the least times.
"""

import argparse
import contextlib
import io
import statistics
import time

from tabulate import tabulate
from timing import runtimes

from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.runtimes.registry import open_runtime


def start_once(name: str, method: ReadyMethod, settings: Settings) -> tuple[float, float]:
    """Milliseconds to open the runtime, which a command does once, and to start a server."""
    begun = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()), open_runtime(name, settings) as runtime:
        opened = time.perf_counter()
        with contextlib.closing(method.start(runtime)):
            return 1000 * (opened - begun), 1000 * (time.perf_counter() - opened)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", nargs="+", help="default: all that work here")
    parser.add_argument("--repeats", type=int, default=15)
    args, settings, methods = parser.parse_args(), Settings.from_environment(), {}
    for name in args.runtime or runtimes():
        with open_runtime(name, settings) as runtime:
            methods[name] = ready_method("constant-global", runtime, Options())
    rounds = [{name: start_once(name, methods[name], settings) for name in methods} for _ in range(args.repeats)]
    rows = []
    for name in methods:
        times = list(zip(*(each[name] for each in rounds), strict=True))
        rows.append([name, *map(statistics.median, times), *map(min, times)])
    print(tabulate(rows, ["runtime", "open, ms", "start, ms", "least open", "least start"], floatfmt=".0f"))


if __name__ == "__main__":
    main()
