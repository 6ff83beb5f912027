"""Keeping numbers that lie far from zero apart in float32, in which most learners compute."""

import numpy as np

_FAR = 2**16
"""float32 has 24 bits. This many spreads away from zero, it has 8 left to tell typical values apart."""


def origin_of(values: np.ndarray) -> float:
    """What to subtract before rounding to float32: the median if it dwarfs the values' spread, otherwise 0."""
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0
    median = float(np.median(values))
    return median if abs(median) > _FAR * np.abs(values - median).mean() > 0 else 0.0
