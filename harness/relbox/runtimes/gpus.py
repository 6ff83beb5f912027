"""The machine's NVIDIA GPUs, and whether the CUDA build of torch in the built-in methods' locks runs on them."""

import re
import subprocess
from dataclasses import dataclass

from relbox.core.errors import RelboxError

# The `cuda` locks hold CUDA 13, which dropped older drivers and all GPUs before Turing, such as the V100.
_LEAST_DRIVER = 580
_LEAST_CAPABILITY = 7.5


@dataclass(frozen=True)
class Gpu:
    name: str
    memory: str
    driver: str
    capability: str

    def check(self) -> None:
        if float(self.capability) < _LEAST_CAPABILITY:
            raise RelboxError(
                f"The {self.name} has compute capability {self.capability}, and the built-in methods use CUDA 13, "
                f"which needs {_LEAST_CAPABILITY} or more."
            )
        if int(self.driver.partition(".")[0]) < _LEAST_DRIVER:
            raise RelboxError(
                f"The NVIDIA driver is {self.driver}, and the built-in methods use CUDA 13, which needs "
                f"{_LEAST_DRIVER} or later."
            )


def find_gpus(which: str) -> list[Gpu]:
    """`which` is the value of `--gpus`."""
    if not re.fullmatch(r"all|\d+(,\d+)*", which):
        raise RelboxError(f"`--gpus` takes `all` or device numbers such as 0,1, not `{which}`.")
    command = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version,compute_cap", "--format=csv,noheader"]
    command += [] if which == "all" else ["-i", which]
    try:
        found = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (FileNotFoundError, subprocess.TimeoutExpired):
        raise RelboxError("No GPU can be used: `nvidia-smi` is not on PATH, or does not answer.") from None
    if found.returncode or not found.stdout.strip():
        raise RelboxError(f"nvidia-smi finds no GPU for `--gpus {which}`. {found.stdout.strip()}".strip())
    return [Gpu(*line.rsplit(", ", 3)) for line in found.stdout.strip().splitlines()]


def gpu_name(which: str, *, built_in: bool) -> str:
    """The name that a record gives. Anyone else's method may bring another CUDA, so only built-ins are checked."""
    gpus = find_gpus(which)
    if built_in:
        gpus[0].check()
    return gpus[0].name
