"""Every CUDA path: each method's GPU tests, then a fit on rel-f1 on the GPU and on the CPU.

The graph methods are also timed for one training step at the paper's default sizes. TabPFN and the Relational
Transformer get random weights of the real sizes, so their times mean something and their scores do not.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from graph import BATCH_SIZES, download_minilm, measure, method_path, write_inputs
from tabulate import tabulate

from relbox.core.errors import RelboxError
from relbox.core.settings import ASSETS, Settings
from relbox.packaging.environments import environment
from relbox.packaging.manifest import MethodFolder, require_folder
from relbox.runtimes.gpus import gpu_name

TASKS = {
    **dict.fromkeys(["graphsage", "relgnn", "relgt", "rdblearn", "tabpfn-rel-local", "rt-plurel"], "rel-f1/driver-dnf"),
    "id-gnn": "rel-f1/driver-circuit-compete",
}
WORKER = Path(__file__).with_name("gpu_worker.py")


def tests_pass(method: MethodFolder, python: Path, environ: dict[str, str]) -> bool:
    folders = [ASSETS / "tests" / "methods" / method.folder.name]
    command = [python, "-m", "pytest", "-q", "-m", "gpu", "--tb=short", "--disable-warnings", *folders]
    return subprocess.run(command, env=os.environ | environ).returncode == 0


def timings(method: MethodFolder, python: Path, environ: dict[str, str], encoder: Path, inputs: Path) -> Iterator[list]:
    devices = ["cuda"] if method.name == "rt-plurel" else ["cuda", "cpu"]
    fits = {}
    for device in devices:
        command = [python, WORKER, method.entry, device, encoder, inputs]
        output = subprocess.run(command, env=os.environ | environ, stdout=subprocess.PIPE, text=True, check=True).stdout
        fits[device] = json.loads(output.splitlines()[-1])
    for name in fits["cuda"]:
        yield [method.name, f"quick: {name}", *(fits[device].get(name) for device in devices)]
    if size := BATCH_SIZES.get(method.name):
        arguments = [method.entry, method.name, size, encoder, inputs, len(os.sched_getaffinity(0))]
        steps = [measure(python, [*arguments, device], environ)[1] for device in devices]
        yield [method.name, f"paper: step of {size} (s)", *steps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(TASKS), help=f"of {', '.join(TASKS)}")
    parser.add_argument("--python", type=Path, help="one that has the methods' packages, in place of their CUDA locks")
    parser.add_argument("--text-encoder", type=Path, help="a folder with MiniLM, in place of the download")
    args = parser.parse_args()
    try:
        print(f"{gpu_name('all', built_in=True)}, beside {len(os.sched_getaffinity(0))} cores")
    except RelboxError as error:
        sys.exit(str(error))
    settings, encoder = Settings.from_environment(), args.text_encoder or download_minilm()
    rows, failed, tested = [], [], set()
    for name in args.methods:
        method = require_folder(name)
        extras = ["pytest", "hypothesis", *method.test_requirements]
        python = args.python or environment(method.lock("cuda"), settings, extras=extras) / "bin" / "python"
        environ = {"PYTHONPATH": os.pathsep.join([method_path(method), str(ASSETS / "tests")])}
        if method.folder not in tested and not tests_pass(method, python, environ):
            failed.append(f"the tests of {name}")
        tested.add(method.folder)
        with tempfile.TemporaryDirectory() as scratch:
            inputs = write_inputs(TASKS[name], settings, Path(scratch))
            try:
                rows += timings(method, python, environ, encoder, inputs)
            except subprocess.CalledProcessError:
                failed.append(f"the timing of {name}")
    print(tabulate(rows, ["method", "measure", "GPU", "CPU"], floatfmt=".3f"))
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
