"""Times each built-in method that runs on a CPU without gated weights, in `quick`, on a small and a large task.

Each goes once through each interface and once through each runtime; core.py has all nine pairs, for two methods. A
figure is one whole process that starts with its method built and none of its data in the cache.
"""

import argparse

from timing import LARGE_TASK, SHARED, bench, cli, large_database, run, runtimes

METHODS = ["constant-global", "constant-per-entity", "lightgbm", "relarena-lightgbm", "dfs-lightgbm", "relboost"]
METHODS += ["graphsage", "relgnn", "relgnn-es", "relgt"]
INTERFACES = {"local": "Python", "docker": "make", "apptainer": "CLI"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=METHODS)
    parser.add_argument("--small", default=str(SHARED / "data" / "stack-quantum" / "user-return.yaml"), metavar="TASK")
    parser.add_argument("--large", default=LARGE_TASK, metavar="TASK", help="generated, with 8M rows")
    parser.add_argument("--runtimes", nargs="+", choices=INTERFACES, default=runtimes())
    args = parser.parse_args()
    if "docker" in args.runtimes:
        run(cli("build", "--harness"))
    with large_database(args.large):
        print(f"{'':40}{'small (s)':>10}{'large (s)':>10}")
        for method in args.methods:
            for runtime in args.runtimes:
                run(cli("prepare", method, "--task", args.small, "--runtime", runtime))
                calls = (bench(method, [task], runtime)[INTERFACES[runtime]] for task in (args.small, args.large))
                times = "".join(f"{run(call, cold=True)[0]:10.1f}" for call in calls)
                print(f"{method:22}{f'{INTERFACES[runtime]}, {runtime}':18}{times}", flush=True)


if __name__ == "__main__":
    main()
