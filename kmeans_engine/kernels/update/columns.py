"""Moving centroids between all columns and some of them. `used` lists those, in ascending order."""

import math

from kmeans_engine.kernels.queue.jobs import job, part_of
from kmeans_engine.kernels.simd.lanes import splat, total
from kmeans_engine.kernels.simd.memory import load, load_first, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


@job
def condense(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    used: Array,  # read: u
    unused: Array,  # read: padded d, 1 for a column that is not used and else 0
    out: Array,  # written: k x (u + 1), for one part of the clusters
    parts: int,  # read
) -> int:
    """Write each centroid's *condensed form*: its used coordinates, then the length of all the others."""
    k, d = centroids.shape
    first, stop = part_of(k, part, parts)
    for cluster in range(first, stop):
        squares = splat(0.0)
        for j in range(0, d, LANES):
            values = load_first(centroids, cluster * d + j, d - j) * load(unused, j)
            squares = squares + values * values
        for at in range(len(used)):
            out[cluster, at] = centroids[cluster, used[at]]
        out[cluster, len(used)] = math.sqrt(total(squares))
    return 0


@job
def expand(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    used: Array,  # read: u
    before: Array,  # read: k x (u + 1), their condensed form
    sources: Array,  # read: m, the centroid that each new one has moved from
    after: Array,  # read: m x (u + 1), the condensed form of the new ones
    targets: Array,  # read: m, their rows in `out`
    out: Array,  # written: k x d, for one part of the new ones
    parts: int,  # read
) -> int:
    """Write new centroids in all columns. In those that are not used, each is a multiple of its source.

    `out` may be `centroids`, if no target is the source of another.
    """
    d = centroids.shape[1]
    whole_vectors = d - d % LANES
    first, stop = part_of(len(after), part, parts)
    for new in range(first, stop):
        source = centroids[sources[new]]
        target = out[targets[new]]
        length = before[sources[new], len(used)]
        factor = after[new, len(used)] / length if length > 0 else 1.0
        if factor != 1 or source.ctypes.data != target.ctypes.data:
            for j in range(0, whole_vectors, LANES):
                store(target, j, load(source, j) * splat(factor))
            for j in range(whole_vectors, d):
                target[j] = source[j] * factor
        for at in range(len(used)):
            target[used[at]] = after[new, at]
    return 0
