"""Fetching one file from the Hugging Face Hub into relbox's cache."""

import re
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings


def fetch(repository: str, revision: str, name: str, settings: Settings, *, kind: str = "model") -> tuple[Path, str]:
    """The file, and the commit that `revision` stands for. A file of a commit is fetched once, then read offline."""
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download(
            repository,
            name,
            repo_type=kind,
            revision=revision,
            cache_dir=settings.cache / "hub",
            endpoint=settings.environ.get("HF_ENDPOINT"),
        )
    except Exception as error:  # The client raises its own errors and those of its HTTP library.
        reason = str(error).strip().partition("\n")[0]
        raise RelboxError(f"{name} of {repository} at {revision} could not be fetched: {reason}") from None
    commit = re.search(r"snapshots/([0-9a-f]{40})/", str(path))
    return Path(path), commit[1] if commit else revision
