"""Where the built-in methods are, and a line about each. It imports little, so that `relbox list` starts quickly."""

import tomllib

from relbox.core.settings import ASSETS

METHODS = ASSETS / "methods"


def built_in_summaries() -> dict[str, str]:
    documents = [tomllib.loads(path.read_text(encoding="utf-8")) for path in METHODS.glob("*/method.toml")]
    entries = [entry for document in documents for entry in document.get("methods", [document])]
    return dict(sorted((entry["name"], entry["summary"]) for entry in entries))
