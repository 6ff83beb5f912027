"""RelArena's own LightGBM baseline, as a check on relbox's and as the pattern for bridging another method."""

from relbox_relarena import BridgedModel


class LightGBM(BridgedModel, name="lightgbm"):
    pass
