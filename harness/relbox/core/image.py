"""How an image is named, both by the runtime that starts it and in a record."""

from msgspec import Struct


class Image(Struct, kw_only=True):
    """What ran."""

    id: str | None = None
    """The engine's local image id. It cannot be pulled."""
    digest: str | None = None
    """`repository@sha256:...`, only if a registry has the image."""
    sif_digest: str | None = None
