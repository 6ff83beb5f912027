"""`relbox doctor`."""

import argparse
import json

from relbox.core.console import printable
from relbox.core.settings import Settings
from relbox.workflows.doctor import REQUIRED, diagnose


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object for each finding")


def run(args: argparse.Namespace, settings: Settings) -> int:
    status = 0
    for finding in diagnose(settings):
        line = f"{finding.subject:11}{'ok' if finding.ok else 'missing':9}{finding.detail}"
        print(json.dumps(vars(finding)) if args.json else printable(line), flush=True)
        if finding.subject in REQUIRED and not finding.ok:
            status = 1
    return status
