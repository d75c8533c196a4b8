"""Each row's best cluster other than its own, and moves between the two. All in float64, in a fixed order."""

import numpy as np

from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.kernels.jit import Array, kernel, signed, unsigned
from kmeans_engine.kernels.lanes import minimum, smallest, splat, where
from kmeans_engine.kernels.memory import load
from kmeans_engine.kernels.vector import LANES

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
def move_singly(
    points: Array, weights: Array, pairs: Array, means: Array, totals: Array, scale: Array, sweeps: int
) -> float:
    """Move a row from the first cluster of its pair to the second whenever that lowers the cost.

    `means` and the clusters' total weights follow each move, and the pair is swapped. Returns the cost saved.
    """
    saved = 0.0
    for _ in range(sweeps):
        before = saved
        for row in range(len(points)):
            home, rival, weight = signed(pairs[row, 0]), signed(pairs[row, 1]), weights[row]
            left, joined = totals[home] - weight, totals[rival] + weight
            if left <= 1e-6 * weight:  # what stays behind would be nothing, or rounding
                continue
            relief = quick_square(points, row, means, home, scale) * (totals[home] / left)
            burden = quick_square(points, row, means, rival, scale) * (totals[rival] / joined)
            if burden < relief * (1 - 1e-9):
                for j in range(points.shape[1]):
                    means[home, j] -= (points[row, j] - means[home, j]) * (weight / left)
                    means[rival, j] += (points[row, j] - means[rival, j]) * (weight / joined)
                totals[home], totals[rival], pairs[row, 0], pairs[row, 1] = left, joined, rival, home
                saved += weight * (relief - burden)
        if saved == before:
            break
    return saved
