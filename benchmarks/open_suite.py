"""Times `relbox bench constant-per-entity --suite open`: a first run, whose cache holds no data, and a later one."""

import argparse

from timing import OUT, cli, run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="sandbox")
    runtime = parser.parse_args().runtime
    run(cli("prepare", "constant-per-entity", "--suite", "open", "--runtime", runtime))
    command = cli("bench", "constant-per-entity", "--suite", "open", "--runtime", runtime, "--results", OUT)
    print(f"first run: {run(command, cold=True)[0]:.1f} s")
    print(f"later run: {run(command)[0]:.1f} s")
