"""Every distance in float64, with 16 points across the lanes: the screen for work so small that set-up would dominate.

Each lane does the very operations of `exact_square`, so there is nothing to recheck.
"""

from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.screen import Screen, follow, lowest_label
from kmeans_engine.kernels.blocks import Blocks, rows_of
from kmeans_engine.kernels.compiler.jit import kernel, signed
from kmeans_engine.kernels.distance import nearest_two
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, room_of
from kmeans_engine.kernels.rows import Directions, by_kind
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

    def labelling(self, blocks: Blocks, labels: Array, bounds: None, workers: int) -> Job:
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
    blocks: Blocks,  # read: of an array or `Directions`
    labels: Array,  # written: n
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    tiles: Rooms,  # scratch: d x 16
) -> int:
    """Label a block's rows. Returns how many distances were worked out."""
    start, stop, points = rows_of(blocks, block, worker)
    label_exhaustively(points, centroids, scale, labels[start:stop], room_of(tiles, worker))
    return (stop - start) * len(centroids)


@kernel
def label_exhaustively(
    points: Any,  # read: n x d, an array or `Directions`
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    labels: Array,  # written: n
    tile: Array,  # scratch: d x 16, unless there are fewer rows than 16
) -> bool:
    """Returns whether each row got a label."""
    n, d = points.shape
    for row in range(n if n < LANES else 0):
        labels[row] = nearest_two(points, row, centroids, scale)[0]
    for wanted in range(0, n if n >= LANES else 0, LANES):
        first = signed(min(wanted, n - LANES))  # the last 16 may overlap those before
        for j in range(d):
            store(tile, j * LANES, _column(points, first, j))
        best = splat(np.inf)
        label = splat(np.int32(-1))
        for cluster in range(len(centroids)):
            square = splat(0.0)
            for j in range(d):
                gaps = (load(tile, j * LANES) - splat(centroids[cluster, j])) * splat(scale[j])
                square = square + gaps * gaps
            label = where(square < best, splat(np.int32(cluster)), label)
            best = minimum(square, best)
        store(labels, first, label)
    return lowest_label(labels) >= 0


def _array_column(points: Array, first: int, j: int) -> Any:
    """One column of the 16 rows from `first`, as they are read."""
    return to_float64(load_strided(points, first * points.shape[1] + j, points.shape[1]))


def _directions_column(points: Directions, first: int, j: int) -> Any:
    return load_strided(points.values, first * points.shape[1] + j, points.shape[1]) * load(points.factors, first)


_column = by_kind(_array_column, None, _directions_column)
