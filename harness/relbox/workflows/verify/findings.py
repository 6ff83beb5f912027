"""The outcome of one conformance check, and how it is printed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TextIO

from relbox.core.console import printable


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Literal["ok", "note", "FAILED"] = "ok"
    advice: str = ""


def finding_of(check: str, problem: str | None) -> Finding:
    return Finding(check, "FAILED", problem) if problem else Finding(check)


def report_findings(findings: Iterator[Finding], file: TextIO) -> bool:
    """Print each finding as it comes. True if none is a failure."""
    passed = True
    for finding in findings:
        advice = f"\n       {finding.advice}" if finding.advice else ""
        print(printable(f"{finding.verdict:7}{finding.check}{advice}"), file=file, flush=True)
        passed &= finding.verdict != "FAILED"
    return passed
