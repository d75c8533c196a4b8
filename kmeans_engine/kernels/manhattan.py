"""Manhattan distances in float64, with 16 points across the lanes.

Each lane adds the scaled absolute differences in column order, with nothing fused. That sum defines "nearest", so
there is nothing to recheck.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.blocks import Blocks, rows_of
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.queue.jobs import Rooms, job, room_of
from kmeans_engine.kernels.simd.lanes import absolute, mask, minimum, splat, to_float64, where
from kmeans_engine.kernels.simd.memory import load, load_strided, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array

_STRIP = 4  # centroids that a tile meets at once, so that each addition need not wait for the last


class Measures(NamedTuple):
    """What `measure_rows` writes. The rows are padded to whole vectors with copies of the last."""

    labels: Array  # padded n: the nearest centroid, or -1 where no distance is finite
    costs: Array  # padded n: the distance to it
    table: Array  # k x padded n: every distance; or with no rows, if they are not wanted

    @classmethod
    def empty(cls, n: int, tabled: int) -> "Measures":
        n = padded(n)
        return cls(np.empty(n, np.int32), np.empty(n), np.empty((tabled, n)))


@job
def measure(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    tiles: Rooms,  # scratch: d x 16
    out: Measures,  # written: for the block's rows. Only the last block has padding
    unlabelled: Array,  # written: for each block, whether a row got no label
) -> int:
    """`measure_rows` for a block."""
    start, _, points = rows_of(blocks, block, worker)
    unlabelled[block] = not measure_rows(points, start, centroids, scale, room_of(tiles, worker), out)
    return 0


@kernel
def measure_rows(
    points: Array,  # read: m x d
    offset: int,  # read: the place of the first of them in `out`
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    tile: Array,  # scratch: d x 16
    out: Measures,  # written
) -> bool:
    """Returns whether each row got a label."""
    n, d = points.shape
    last = len(centroids) - 1
    unlabelled = 0
    for first in range(0, n, LANES):
        for j in range(d):
            if first + LANES <= n:
                store(tile, j * LANES, to_float64(load_strided(points, first * d + j, d)))
            else:
                for lane in range(LANES):
                    tile[j, lane] = points[min(first + lane, n - 1), j]
        best = splat(np.inf)
        label = splat(np.int32(-1))
        for start in range(0, last + 1, _STRIP):
            strip = start, min(start + 1, last), min(start + 2, last), min(start + 3, last)  # a repeat never wins
            distances = _to_strip(tile, centroids, strip, scale)
            for at in range(_STRIP):
                label = where(distances[at] < best, splat(np.int32(strip[at])), label)
                best = minimum(distances[at], best)
                if len(out.table):
                    store(out.table, strip[at] * len(out.costs) + offset + first, distances[at])
        store(out.labels, offset + first, label)
        store(out.costs, offset + first, best)
        unlabelled |= mask(label < splat(np.int32(0)))
    return not unlabelled


@inlined
def _to_strip(tile: Array, centroids: Array, strip: Any, scale: Array) -> Any:
    """The distances from the tile's 16 rows to each of four centroids."""
    one, two, three, four = centroids[strip[0]], centroids[strip[1]], centroids[strip[2]], centroids[strip[3]]
    a = b = c = e = splat(0.0)
    for j in range(len(scale)):
        values = load(tile, signed(j) * LANES)
        factor = splat(scale[j])
        a = a + absolute((values - splat(one[j])) * factor)
        b = b + absolute((values - splat(two[j])) * factor)
        c = c + absolute((values - splat(three[j])) * factor)
        e = e + absolute((values - splat(four[j])) * factor)
    return a, b, c, e
