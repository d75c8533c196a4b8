"""The terms of the simplified silhouette, in float64. A row's *runner-up* is the nearest cluster other than its own."""

import numpy as np

from kmeans_engine.kernels.blocks import Blocks, rows_of
from kmeans_engine.kernels.compiler.jit import kernel, unsigned
from kmeans_engine.kernels.queue.jobs import Job, job
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.simd.lanes import minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import load
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.runtime.types import Array


def finding_runners_up(
    blocks: Blocks, labels: Array, centroids: Array, scale: Array, surcharges: Array, ids: Array, squares: Array
) -> Job:
    """The job that finds each dense row's other cluster with the lowest squared distance plus surcharge, and that sum.

    A row with no finite sum gets cluster 0 and infinity.
    """
    k, d = centroids.shape
    table = np.zeros((padded(k), d + 1))
    table[:k, :d] = centroids
    table[:k, d] = surcharges
    table[k:, d] = np.inf
    panels = np.ascontiguousarray(table.reshape(-1, LANES, d + 1).transpose(0, 2, 1))
    return _runners_up(blocks, labels, panels, scale, ids, squares)


@job
def _runners_up(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    labels: Array,  # read: n
    panels: Array,  # read: panel x (d + 1) x 16, with 16 clusters across the lanes: each column, then the surcharge
    scale: Array,  # read: d
    runners_up: Array,  # written: n
    squares: Array,  # written: n
) -> int:
    first, stop, points = rows_of(blocks, block, worker)
    d = points.shape[1]
    far = splat(np.inf)
    nobody = splat(np.int32(2**31 - 1))
    for row in range(stop - first):
        best = far
        which = splat(np.int32(0))
        own = splat(labels[first + row])
        for panel in range(len(panels)):
            start = panel * (d + 1) * LANES
            ids = load(LANE_NUMBERS, 0) + splat(np.int32(panel * LANES))
            sums = load(panels, start + d * LANES)
            for j in range(d):
                value = splat(np.float64(as_read(points, row, stored(points)[unsigned(row), unsigned(j)])))
                gaps = (value - load(panels, start + j * LANES)) * splat(scale[unsigned(j)])
                sums = sums + gaps * gaps
            sums = where(ids != own, sums, far)
            which = where(sums < best, ids, which)
            best = minimum(sums, best)
        squares[first + row] = lowest = smallest(best)
        runners_up[first + row] = smallest(where(best <= splat(lowest), which, nobody))
    return 0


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
    other: Array,  # read: n, the distance to its runner-up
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
