"""What this machine can run, and what is missing. Nothing is built or downloaded."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.machine import available_cpus, available_memory_bytes
from relbox.core.settings import Settings
from relbox.runtimes.apptainer import can_mount
from relbox.runtimes.docker import DockerRuntime
from relbox.runtimes.gpus import find_gpus
from relbox.runtimes.host import check_openmp
from relbox.runtimes.sandbox import check_sandbox
from relbox.sources.relbench.facts import RELBENCH

_PATIENCE_SECONDS = 20
# Without these two nothing runs. Everything else has an alternative.
REQUIRED = ("cache", "local")


@dataclass(frozen=True)
class Check:
    subject: str
    ok: bool
    detail: str


def diagnose(settings: Settings) -> Iterator[Check]:
    checks: dict[str, tuple[Callable[[Settings], str], str]] = {
        "machine": (_machine, ""),
        "cache": (_cache, "Set RELBOX_CACHE_DIR to a folder that you can write, on a disk with file locks."),
        "local": (_local, "Install relbox again."),
        **({"openmp": (_openmp, "")} if sys.platform == "darwin" else {}),
        "sandbox": (_sandbox, "Without it and without Docker, only built-in methods run by default."),
        "docker": (_docker, "Without it, images cannot be built here."),
        "apptainer": (_apptainer, "Only `--runtime apptainer` needs it."),
        "slurm": (_slurm, "Only `relbox sweep --slurm` needs it."),
        "gpu": (_gpu, "rt-plurel needs one; the graph and TabPFN methods use one with `--gpus`."),
        "relbench": (_relbench, "A database is downloaded on first use; RELBENCH_CACHE_DIR can name a copy."),
    }
    for subject, (check, advice) in checks.items():
        try:
            yield Check(subject, True, check(settings))
        except (RelboxError, OSError, ImportError) as error:
            yield Check(subject, False, f"{str(error).rstrip('.')}. {advice}")


def _machine(_: Settings) -> str:
    return f"{available_cpus()} cores and {available_memory_bytes() / 2**30:.1f} GiB of memory for methods"


def _cache(settings: Settings) -> str:
    with (
        files.locked(settings.cache / "locks" / "doctor"),
        tempfile.TemporaryFile(dir=settings.cache, buffering=0) as file,
    ):
        file.write(b"relbox")
    return f"{settings.cache}, with {shutil.disk_usage(settings.cache).free / 2**30:.1f} GiB free"


def _local(settings: Settings) -> str:
    import uv

    return f"{_output([uv.find_uv_bin(), '--version'], settings)} installs the methods' packages"


def _openmp(_: Settings) -> str:
    check_openmp()
    return "installed"


def _sandbox(_: Settings) -> str:
    check_sandbox()
    return "isolates methods where no engine answers"


def _docker(settings: Settings) -> str:
    with contextlib.closing(DockerRuntime(settings)) as runtime:
        facts = runtime.facts
    lacking = [name for name, can in (("memory", facts.get("MemoryLimit")), ("CPU", runtime.can_cap_cpus)) if not can]
    kind = f"{'rootless ' * runtime.rootless}engine {facts['ServerVersion']} with {facts['NCPU']} cores"
    return kind + (f", which cannot cap {' or '.join(lacking)}" if lacking else "")


def _apptainer(settings: Settings) -> str:
    version = _output(["apptainer", "--version"], settings)
    helpers = _output(["apptainer", "buildcfg"], settings).partition("LIBEXECDIR=")[2].partition("\n")[0]
    if os.getuid() and not Path(helpers, "apptainer", "bin", "starter-suid").exists():
        _output(["unshare", "--user", "--net", "true"], settings)
    return version + ("" if can_mount() else "; without FUSE, so each image is unpacked into the cache")


def _slurm(settings: Settings) -> str:
    partitions = dict.fromkeys(_output(["sinfo", "--noheader", "--format=%P"], settings).split())
    return f"{_output(['sbatch', '--version'], settings)}, with the partitions {', '.join(partitions)}"


def _gpu(_: Settings) -> str:
    gpus = find_gpus("all")
    for gpu in gpus:
        gpu.check()
    return "; ".join(f"{gpu.name}, {gpu.memory}" for gpu in gpus) + f"; driver {gpus[0].driver}"


def _relbench(settings: Settings) -> str:
    absent = [name for name in RELBENCH if not any((settings.relbench_cache / name).glob("db/*.parquet"))]
    if absent:
        raise RelboxError(f"{settings.relbench_cache} lacks {', '.join(absent)}")
    return f"all {len(RELBENCH)} databases are in {settings.relbench_cache}"


def _output(command: list[str], settings: Settings) -> str:
    try:
        result = subprocess.run(
            command, env=settings.environ, capture_output=True, text=True, timeout=_PATIENCE_SECONDS
        )
    except FileNotFoundError:
        raise RelboxError(f"`{command[0]}` is not on PATH") from None
    except subprocess.TimeoutExpired:
        raise RelboxError(f"`{command[0]}` gave no answer in {_PATIENCE_SECONDS} s") from None
    if result.returncode:
        last = (result.stderr or result.stdout).strip().rpartition("\n")[2]
        raise RelboxError(f"`{' '.join(command)}` failed: {last}")
    return result.stdout.strip()
