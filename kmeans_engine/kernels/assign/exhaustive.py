"""Every distance in float64, with 16 points across the lanes: the screen for a fit so small that set-up would dominate.

Each lane does the very operations of `exact_square`, so there is nothing to recheck.
"""

import numpy as np

from kmeans_engine.kernels.assign.screen import Screen, follow
from kmeans_engine.kernels.blocks import Blocks, rows_of
from kmeans_engine.kernels.compiler.jit import signed
from kmeans_engine.kernels.distance import nearest_two
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, room_of
from kmeans_engine.kernels.simd.lanes import minimum, splat, to_float64, where
from kmeans_engine.kernels.simd.memory import load, load_strided, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


class Exhaustive(Screen):
    """Keeps no bounds, and depends on nothing but the shape, so it can serve one set of rows after another."""

    def __init__(self, centroids: Array, scale: Array) -> None:
        super().__init__(centroids)
        self._scale = scale

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        return [Step(_aim(centroids, self.centroids))]

    def new_bounds(self, blocks: int, rows: int) -> None:
        return None

    def labelling(self, blocks: Blocks, labels: Array, bounds: None, workers: int, *, kept: bool = True) -> Job:
        tiles = Rooms.like(np.empty((len(self._scale), LANES)), workers)
        return _label(blocks, labels, self.centroids, self._scale, tiles)


@job
def _aim(
    block: int,
    worker: int,
    centroids: Array,  # read: k x d
    aimed: Array,  # written: k x d
) -> int:
    for cluster in range(len(centroids)):
        follow(centroids, aimed, cluster)
    return 0


@job
def _label(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array
    labels: Array,  # written: n
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    tiles: Rooms,  # scratch: d x 16
) -> int:
    """Label a block's rows. Returns how many distances were worked out."""
    start, _, points = rows_of(blocks, block, worker)
    tile = room_of(tiles, worker)
    n, d = points.shape
    for row in range(n if n < LANES else 0):
        labels[start + row] = nearest_two(points, row, centroids, scale)[0]
    for wanted in range(0, n if n >= LANES else 0, LANES):
        first = signed(min(wanted, n - LANES))  # the last 16 may overlap those before
        for j in range(d):
            store(tile, j * LANES, to_float64(load_strided(points, first * d + j, d)))
        best = splat(np.inf)
        label = splat(np.int32(-1))
        for cluster in range(len(centroids)):
            square = splat(0.0)
            for j in range(d):
                gaps = (load(tile, j * LANES) - splat(centroids[cluster, j])) * splat(scale[j])
                square = square + gaps * gaps
            label = where(square < best, splat(np.int32(cluster)), label)
            best = minimum(square, best)
        store(labels, start + first, label)
    return n * len(centroids)
