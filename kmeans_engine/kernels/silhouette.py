"""How rows stand between their own cluster and the others, in float64. Empty `weights` mean ones."""

import numpy as np

from kmeans_engine.kernels.compiler.jit import kernel, unsigned
from kmeans_engine.kernels.simd.lanes import minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import load
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array

_IDS = np.arange(LANES, dtype=np.int32)


@kernel
def find_rivals(points: Array, labels: Array, panels: Array, scale: Array, rivals: Array, squares: Array) -> None:
    """For each row, the other cluster with the lowest squared distance plus surcharge, and that sum.

    A panel holds 16 clusters abreast: a vector for each column, then one of surcharges.
    """
    d, far, nobody = points.shape[1], splat(np.inf), splat(np.int32(2**31 - 1))
    for row in range(len(points)):
        best, which, own = far, splat(np.int32(0)), splat(labels[row])
        for panel in range(len(panels)):
            start, ids = panel * (d + 1) * LANES, load(_IDS, 0) + splat(np.int32(panel * LANES))
            sums = load(panels, start + d * LANES)
            for j in range(d):
                value = splat(np.float64(points[unsigned(row), unsigned(j)]))
                gaps = (value - load(panels, start + j * LANES)) * splat(scale[unsigned(j)])
                sums = sums + gaps * gaps
            sums = where(ids != own, sums, far)
            best, which = minimum(sums, best), where(sums < best, ids, which)
        squares[row] = lowest = smallest(best)
        rivals[row] = smallest(where(best <= splat(lowest), which, nobody))


@kernel
def add_by_label(labels: Array, values: Array, weights: Array, totals: Array) -> None:
    for row in range(len(labels)):
        totals[unsigned(labels[row])] += values[row] * weights[row] if len(weights) else values[row]


@kernel
def sum_silhouettes(labels: Array, weights: Array, own: Array, other: Array, extras: Array, factors: Array) -> float:
    """The weighted sum of (b - a) / max(a, b), where b is `other`, and a is (`own` + extra) x factor.

    Extras and factors are by cluster. A factor of zero leaves its cluster out.
    """
    total = 0.0
    for row in range(len(labels)):
        cluster = unsigned(labels[row])
        a, b = (own[row] + extras[cluster]) * factors[cluster], other[row]
        if factors[cluster] > 0 and a != b:
            total += (b - a) / max(a, b) * (weights[row] if len(weights) else 1.0)
    return total
