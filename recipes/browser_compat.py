"""Turning the nested JSON of browser-compat-data into flat tables."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd


def flatten(paths: list[Path], folder: Path) -> dict[str, pd.DataFrame]:
    """One row for each release of a browser, and one for each statement that a version supports a feature."""
    releases: list[dict[str, Any]] = []
    statements: list[dict[str, Any]] = []
    for path in paths:
        tree = json.loads(path.read_bytes())
        if path.parent != folder / "browsers":
            statements += _statements(tree, ())
            continue
        for browser, facts in tree["browsers"].items():
            releases += [
                {"browser": browser, "name": facts["name"], "type": facts["type"], "version": version, **release}
                for version, release in facts["releases"].items()
            ]
    return {"releases": pd.DataFrame(releases), "statements": pd.DataFrame(statements)}


def _statements(node: dict[str, Any], path: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for key, child in node.items():
        if key != "__compat":
            yield from _statements(child, (*path, key))
            continue
        for browser, support in child["support"].items():
            for statement in support if isinstance(support, list) else [support]:
                if statement != "mirror" and isinstance(statement["version_added"], str):
                    yield {
                        "feature": ".".join(path),
                        "browser": browser,
                        "added": statement["version_added"],
                        "removed": statement.get("version_removed") or None,
                        "behind_flag": "flags" in statement,
                        "renamed": "prefix" in statement or "alternative_name" in statement,
                        "incomplete": "partial_implementation" in statement,
                    }
