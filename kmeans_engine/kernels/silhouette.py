"""The terms of the simplified silhouette, in float64. A row's *rival* is the nearest cluster other than its own."""

import numpy as np

from kmeans_engine.kernels.compiler.jit import kernel, unsigned
from kmeans_engine.kernels.simd.lanes import minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import load
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES
from kmeans_engine.runtime.types import Array


@kernel
def find_rivals(
    points: Array,  # read: n x d
    labels: Array,  # read: n
    panels: Array,  # read: panel x (d + 1) x 16
    scale: Array,  # read: d
    rivals: Array,  # written: n
    squares: Array,  # written: n
) -> None:
    """For each row, the other cluster with the lowest squared distance plus surcharge, and that sum.

    A panel holds 16 clusters across the lanes: a vector for each column, then one of surcharges, which are infinite
    for padding. A row with no finite sum gets cluster 0 and infinity.
    """
    d = points.shape[1]
    far = splat(np.inf)
    nobody = splat(np.int32(2**31 - 1))
    for row in range(len(points)):
        best = far
        which = splat(np.int32(0))
        own = splat(labels[row])
        for panel in range(len(panels)):
            start = panel * (d + 1) * LANES
            ids = load(LANE_NUMBERS, 0) + splat(np.int32(panel * LANES))
            sums = load(panels, start + d * LANES)
            for j in range(d):
                value = splat(np.float64(points[unsigned(row), unsigned(j)]))
                gaps = (value - load(panels, start + j * LANES)) * splat(scale[unsigned(j)])
                sums = sums + gaps * gaps
            sums = where(ids != own, sums, far)
            which = where(sums < best, ids, which)
            best = minimum(sums, best)
        squares[row] = lowest = smallest(best)
        rivals[row] = smallest(where(best <= splat(lowest), which, nobody))


@kernel
def add_by_label(
    labels: Array,  # read: n
    values: Array,  # read: n
    weights: Array,  # read: n, or empty for ones
    totals: Array,  # updated: k
) -> None:
    """Add each row's weight x value to the total of its cluster, if it has one."""
    for row in range(len(labels)):
        if labels[row] >= 0:
            totals[unsigned(labels[row])] += values[row] * weights[row] if len(weights) else values[row]


@kernel
def sum_silhouettes(
    labels: Array,  # read: n
    weights: Array,  # read: n, or empty for ones
    own: Array,  # read: n, the distance to the row's own cluster
    other: Array,  # read: n, the distance to its rival
    extras: Array,  # read: k
    factors: Array,  # read: k, zero to leave a cluster out
) -> float:
    """The weighted sum of (b - a) / max(a, b), where b is `other`, and a is (`own` + extra) x factor."""
    total = 0.0
    for row in range(len(labels)):
        if labels[row] < 0:
            continue
        cluster = unsigned(labels[row])
        a, b = (own[row] + extras[cluster]) * factors[cluster], other[row]
        if factors[cluster] > 0 and a != b:
            total += (b - a) / max(a, b) * (weights[row] if len(weights) else 1.0)
    return total
