"""Confidence intervals for a mean, by Student's t."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

_HALVINGS = 60


class Estimate(NamedTuple):
    """A mean, and half the width of its interval: NaN for a single value."""

    mean: float
    margin: float

    @classmethod
    def of(cls, values: Sequence[float], confidence: float) -> "Estimate":
        count = len(values)
        mean = sum(values) / count
        if count == 1 or not math.isfinite(mean):
            return cls(mean, math.nan)
        error = math.hypot(*(value - mean for value in values)) / math.sqrt(count * (count - 1))
        return cls(mean, critical_t(confidence, count - 1) * error)


@lru_cache(maxsize=256)
def critical_t(confidence: float, freedom: int) -> float:
    """The t within which, either way, this share of the distribution lies."""
    low, high = 0.0, math.pi / 2
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if _share_within(middle, freedom) < confidence else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _share_within(angle: float, freedom: int) -> float:
    """With t = sqrt(freedom) x tan(angle), the density of the angle is a power of its cosine: integrate by parts."""
    odd = freedom % 2
    steps = np.arange(2 + odd, freedom, 2)
    series = (1 + np.cumprod((steps - 1) / steps * math.cos(angle) ** 2).sum()) * math.sin(angle)
    if not odd:
        return float(series)
    return float(angle + (series * math.cos(angle) if freedom > 1 else 0)) * 2 / math.pi
