"""Fewer values that have the same best centroids.

The ascending values are cut into short *stretches*. To *spread* a stretch is to move its weight to its two ends so that
its mean stays. That adds a constant to the cost of any cuts outside it. It adds no more to the cost of any centroids,
since a value's cost less its square is concave. So if the best centroids part a stretch, then with all stretches spread
there are cuts between its two ends that cost no more than any cuts between stretches. Where there are none, the stretch
can stay spread.
"""

import math
from collections.abc import Callable

import numpy as np

from kmeans_engine.kernels.segments import spread_to_ends
from kmeans_engine.policies.one_column.cuts import Cutter
from kmeans_engine.runtime.types import Array

_FEWEST_VALUES = 1500
_MARGIN = 1 + 1e-9  # well above the rounding of costs


def thinned(values: Array, weights: Array, k: int, check_cancel: Callable[[], None]) -> tuple[Array, Array, float]:
    """For ascending values: fewer, in any order; their weights; and a guess at the penalty for k segments, or zero."""
    if len(values) < max(_FEWEST_VALUES, k * k):
        return values, weights, 0.0
    places = _outline(values, int(k * math.sqrt(len(values)) / 8))
    if len(places) <= k + 1:
        return values, weights, 0.0
    ends, end_weights = np.empty((2, len(places) - 1, 2))
    spread_to_ends(values, weights, places, ends, end_weights)
    parted, penalty = _may_be_parted(ends, end_weights, k, check_cancel)
    kept = np.repeat(parted, np.diff(places))
    return np.append(values[kept], ends[~parted]), np.append(weights[kept], end_weights[~parted]), penalty


def _may_be_parted(ends: Array, weights: Array, k: int, check_cancel: Callable[[], None]) -> tuple[Array, float]:
    """For each spread stretch, whether the best cuts may pass through it; and the penalty that shows that.

    Under any penalty, no k segments cost less than the cheapest cuts up to a place and the cheapest from it.
    """
    forwards = Cutter.of(ends.ravel(), weights.ravel())
    backwards = Cutter(-forwards.sums[::-1])
    between = Cutter(forwards.sums[::2]).best(k, 0.0, check_cancel)
    forwards.sweep(between.penalty)
    backwards.sweep(between.penalty)
    least = forwards.totals + backwards.totals[::-1]
    return least[1::2] <= (between.cost + k * between.penalty) * _MARGIN, between.penalty


def _outline(values: Array, count: int) -> Array:
    """Places from 0 to n, at even steps of rank and of value, and at the widest gaps. None parts equal values."""
    gaps = values[1:] - values[:-1]
    after_widest = values[1:][gaps > np.partition(gaps, -count)[-count]]
    even = values[0] + np.arange(count) / count * (values[-1] - values[0])
    firsts = np.concatenate([values[:: len(values) // count], even, after_widest, [np.inf]])
    return np.unique(np.searchsorted(values, firsts))
