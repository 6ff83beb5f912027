"""Deep feature synthesis: a database flattened into one row of features for each anchor. Needs polars and scipy."""

from relbox_dfs.model import FeatureModel

__all__ = ["FeatureModel"]
