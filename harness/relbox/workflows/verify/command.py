"""Verifying a method in a runtime of its own."""

from typing import TextIO

from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.packaging.manifest import find_folder
from relbox.runtimes.registry import open_runtime
from relbox.workflows.verify.findings import report_findings
from relbox.workflows.verify.verify import verify


def verify_and_print(method: str, options: Options, settings: Settings, file: TextIO) -> bool:
    """True if the method passed."""
    find_folder(method)
    with open_runtime(options.runtime, settings) as runtime:
        return report_findings(verify(method, runtime, options), file)
