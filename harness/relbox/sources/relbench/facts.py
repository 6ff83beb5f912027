"""RelBench's cut-offs, task definitions and download hashes, by database."""

import tomllib
from pathlib import Path
from typing import Any

RELBENCH: dict[str, Any] = tomllib.loads(Path(__file__).with_name("relbench.toml").read_text(encoding="utf-8"))
