"""The runtimes by name, and what each promises. Their code is in `relbox.runtimes`, in a module of the same name."""

from typing import NamedTuple


class RuntimeKind(NamedTuple):
    isolates: bool
    """Whether a method is kept from the user's files, the network and other processes."""
    runs_images: bool
    """Whether it runs an image. Otherwise it runs a folder of code in a locked environment."""


RUNTIMES = {
    "docker": RuntimeKind(isolates=True, runs_images=True),
    "apptainer": RuntimeKind(isolates=True, runs_images=True),
    "sandbox": RuntimeKind(isolates=True, runs_images=False),
    "local": RuntimeKind(isolates=False, runs_images=False),
}


def is_isolated(runtime: str | None) -> bool:
    """Whether a result that names this runtime was made in isolation. An unknown name promises nothing."""
    return runtime in RUNTIMES and RUNTIMES[runtime].isolates
