"""Everything that relbox takes from environment variables, read once at the entry point."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the methods and Dockerfiles inside the package; a checkout has them at its root.
ASSETS = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True, kw_only=True)
class Settings:
    cache: Path
    relbench_cache: Path
    relbench_url: str = "https://relbench.stanford.edu/download/"
    relbench3: str = ""
    """A folder or a Hub revision of RelBench 3, to use in place of the paper's data."""
    label_seconds: float | None = None
    """How long a user's query may take to give its labels. A command sets it from its `--time-limit`."""
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For the tools that relbox starts (uv, the Docker client) and for secrets. No method receives it."""

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] = os.environ) -> "Settings":
        caches = Path(environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        # Where the relbench package keeps its downloads, so that the two share them.
        relbench = (Path.home() / "Library" / "Caches" if sys.platform == "darwin" else caches) / "relbench"
        return cls(
            cache=Path(environ.get("RELBOX_CACHE_DIR") or caches / "relbox").absolute(),
            relbench_cache=Path(environ.get("RELBENCH_CACHE_DIR") or relbench).absolute(),
            relbench_url=environ.get("RELBOX_RELBENCH_URL") or cls.relbench_url,
            relbench3=environ.get("RELBOX_RELBENCH3", ""),
            environ=dict(environ),
        )
