"""How an image is named, both by the runtime that starts it and in a record."""

import re

from msgspec import Struct


class Image(Struct, kw_only=True):
    """What ran."""

    id: str | None = None
    """The digest of the image's configuration, which is its id in most engines. It cannot be pulled."""
    digest: str | None = None
    """`repository@sha256:...`, only if a registry has the image."""
    sif_digest: str | None = None


def is_digest_reference(reference: str) -> bool:
    return re.fullmatch(r"[^@]+@sha256:[0-9a-f]{64}", reference) is not None
