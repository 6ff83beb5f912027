"""The machine, as a record describes it. Nothing here identifies it."""

import contextlib
import platform
import re
from pathlib import Path

from relbox.protocol.method import ReadyMethod
from relbox.records.record import Hardware


def hardware(method: ReadyMethod) -> Hardware:
    models = []
    with contextlib.suppress(OSError):
        models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return Hardware(
        cpu=models[0] if models else platform.processor(),
        architecture=platform.machine(),
        cpus=method.launch.cpus,
        memory_bytes=method.launch.memory_bytes,
        device=method.device,
    )
