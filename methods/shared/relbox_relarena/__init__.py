"""Running a model or system that is registered in the `relarena` package as a relbox method."""

from relbox_relarena.bridge import BridgedModel, BridgedSystem

__all__ = ["BridgedModel", "BridgedSystem"]
