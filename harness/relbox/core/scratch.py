"""Temporary folders that are removed when the command ends, even if it is killed."""

import tempfile
from pathlib import Path

from relbox.core import janitor
from relbox.core.settings import Settings


def scratch_folder(settings: Settings) -> Path:
    """On the cache's disk, because the system's temporary folder is often memory. RELBOX_SCRATCH_DIR moves it."""
    root = Path(settings.environ.get("RELBOX_SCRATCH_DIR") or settings.cache / "scratch")
    root.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(dir=root)
    janitor.watch("folder", folder)
    return Path(folder)
