"""Ward's method: merging the two clusters whose union adds the least to the cost, again and again."""

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, minimum, smallest, splat
from kmeans_engine.kernels.simd.memory import load
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


@kernel
def merge_cheapest(
    means: Array,  # updated: m x d
    weights: Array,  # updated: m
    prices: Array,  # updated: m x padded m, the distances between the means, padded with infinity; then the prices
    merges: int,  # read
    lowest: Array,  # scratch: padded m, infinite at first, for each row's least price
    partners: Array,  # scratch: m, for where each row's least price is
) -> None:
    """Merge clusters of positive weight this many times. One that goes into another is left with no weight.

    The *price* of a merge is what it would add to the cost. A row's own price is infinite and comes before its
    padding, so `_least` names a real cluster even where every other price is NaN.
    """
    m, d = means.shape
    for a in range(m):
        for b in range(m):
            prices[a, b] *= prices[a, b] * (weights[b] / (weights[a] + weights[b]) * weights[a])
        prices[a, a] = np.inf
        partners[a], lowest[a] = _least(prices[a])
    for _ in range(merges):
        a, price = _least(lowest)
        b = partners[a]
        both = weights[a] + weights[b]
        for j in range(d):
            means[a, j] += (means[b, j] - means[a, j]) * (weights[b] / both)
        for c in range(m):  # the recurrence of Lance and Williams
            whole = both + weights[c]
            shares = (weights[a] + weights[c]) / whole, (weights[b] + weights[c]) / whole, weights[c] / whole
            merged = shares[0] * prices[a, c] + shares[1] * prices[b, c] - shares[2] * price
            prices[a, c] = merged if merged < np.inf else np.inf
        weights[a] = both
        weights[b] = 0.0
        lowest[b] = np.inf
        for c in range(m):
            if weights[c] > 0:
                prices[c, a] = prices[a, c]
                prices[c, b] = np.inf
                if partners[c] == a or partners[c] == b:  # in any other row, the least price stays as it is
                    partners[c], lowest[c] = _least(prices[c])


@inlined
def _least(values: Array) -> tuple[int, float]:
    """The place and value of the first minimum."""
    lanes = splat(np.inf)
    for first in range(0, len(values), LANES):
        lanes = minimum(load(values, first), lanes)
    least = smallest(lanes)
    for first in range(0, len(values), LANES):
        found = mask(load(values, first) <= splat(least))
        if found:
            return first + lowest_bit(found), least
    return 0, least
