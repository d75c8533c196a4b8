"""Moving centroids between all columns and some of them. `used` lists those, in ascending order."""

import math

from kmeans_engine.kernels.compiler.jit import kernel
from kmeans_engine.kernels.simd.lanes import splat, total
from kmeans_engine.kernels.simd.memory import load, load_first
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


@kernel
def condense(
    centroids: Array,  # read: k x d
    used: Array,  # read: u
    unused: Array,  # read: padded d, 1 for a column that is not used and else 0
    out: Array,  # written: k x (u + 1)
) -> None:
    """Write each centroid's *condensed form*: its used coordinates, then the length of all the others."""
    k, d = centroids.shape
    for cluster in range(k):
        squares = splat(0.0)
        for j in range(0, d, LANES):
            values = load_first(centroids, cluster * d + j, d - j) * load(unused, j)
            squares = squares + values * values
        for at in range(len(used)):
            out[cluster, at] = centroids[cluster, used[at]]
        out[cluster, len(used)] = math.sqrt(total(squares))


@kernel
def expand(
    centroids: Array,  # read: k x d
    used: Array,  # read: u
    before: Array,  # read: k x (u + 1)
    after: Array,  # read: k x (u + 1)
    out: Array,  # written: k x d
) -> None:
    """Write the centroids whose condensed form is `after`, given those whose condensed form is `before`."""
    k, d = centroids.shape
    for cluster in range(k):
        length = before[cluster, len(used)]
        factor = after[cluster, len(used)] / length if length > 0 else 1.0
        for j in range(d):
            out[cluster, j] = centroids[cluster, j] * factor
        for at in range(len(used)):
            out[cluster, used[at]] = after[cluster, at]
