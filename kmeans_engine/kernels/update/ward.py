"""Ward's method: merging the two clusters whose union adds the least to the cost, again and again."""

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, minimum, smallest, splat
from kmeans_engine.kernels.simd.memory import load
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


@kernel
def merge_cheapest(means: Array, weights: Array, prices: Array, merges: int, lowest: Array, partners: Array) -> None:
    """Merge clusters of positive weight this many times. One that goes into another is left with no weight.

    `prices` has the distances between the means, in rows that are padded to whole vectors with infinity. It then
    holds what each merge would add to the cost. `lowest`, padded alike, and `partners` are room for each row's least.
    """
    m, d = means.shape
    for a in range(m):
        for b in range(m):
            prices[a, b] *= prices[a, b] * (weights[b] / (weights[a] + weights[b]) * weights[a])
        prices[a, a] = np.inf
        partners[a], lowest[a] = _least(prices[a])
    for _ in range(merges):
        a, price = _least(lowest)
        b, both = partners[a], weights[a] + weights[partners[a]]
        for j in range(d):
            means[a, j] += (means[b, j] - means[a, j]) * (weights[b] / both)
        for c in range(m):  # the recurrence of Lance and Williams
            whole = both + weights[c]
            shares = (weights[a] + weights[c]) / whole, (weights[b] + weights[c]) / whole, weights[c] / whole
            merged = shares[0] * prices[a, c] + shares[1] * prices[b, c] - shares[2] * price
            prices[a, c] = merged if merged < np.inf else np.inf
        weights[a], weights[b], lowest[b] = both, 0.0, np.inf
        for c in range(m):
            if weights[c] > 0:
                prices[c, a], prices[c, b] = prices[a, c], np.inf
                if partners[c] == a or partners[c] == b:  # no other row's least can fall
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
