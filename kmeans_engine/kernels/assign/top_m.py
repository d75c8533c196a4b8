"""Top m in int16: each dense row's m nearest centroids.

None of them can score above the row's m-th lowest ceiling (see `codes.py`), so only the centroids
that score within it are measured in float64.
"""

from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.codes import NORM, ceilings, three_terms, three_terms_of
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import INFINITY, first_bits
from kmeans_engine.kernels.assign.strips import CodedTile, Strips, fill_strips_from, score_rows
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.distance import is_nearer, quick_square
from kmeans_engine.kernels.queue.jobs import Rooms, room_of
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, maximum, minimum, splat
from kmeans_engine.kernels.simd.memory import load, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


class TopM:
    """Ranks a fixed set of centroids for any rows. Any number of threads may share it."""

    def __init__(self, centroids: Array, scale: Array) -> None:
        self._centroids = centroids
        self._rescaling = Rescaling.around(centroids, scale, 0.0, centroids.dtype)
        self._strips = Strips.empty(*centroids.shape)
        _code(centroids, self._rescaling, self._strips, self._tile())

    def rank(self, points: Any, ids: Array, squares: Array) -> None:
        """Fill two n x m tables, nearest first. A place that no finite distance fills has the id -1."""
        ids.fill(-1)
        squares.fill(np.inf)
        lowest = np.empty((ids.shape[1], LANES), np.float32)
        _rank(points, self._centroids, self._rescaling, self._strips, self._tile(), lowest, ids, squares)
        np.maximum.accumulate(squares, axis=1, out=squares)  # quick squares can be an ulp out of the exact order

    def _tile(self) -> Rooms:
        return Rooms.like(CodedTile.pattern(*self._centroids.shape), 1)


@kernel
def _code(
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    strips: Strips,  # written
    room: Rooms,  # scratch: one `CodedTile`
) -> None:
    for first in range(0, len(centroids), LANES):
        fill_strips_from(centroids, first, rescaling, strips, room_of(room, 0))


@kernel
def _rank(
    points: Any,  # read: n x d, an array or `Directions`
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    strips: Strips,  # read
    room: Rooms,  # scratch: one `CodedTile`
    lowest: Array,  # scratch: m x 16
    ids: Array,  # updated: n x m, -1 at first
    squares: Array,  # updated: n x m, infinite at first
) -> None:
    """Insert each centroid that scores within reach into its row's sorted list."""
    tile = room_of(room, 0)
    for first in range(0, len(ids), LANES):
        score_rows(points, first, rescaling, strips, tile)
        reach = _reach(len(centroids), strips, tile, lowest)
        present = first_bits(min(LANES, len(ids) - first))
        for cluster in range(len(centroids)):
            lanes = ~mask(reach < load(tile.scores, cluster * LANES)) & present
            while lanes:
                row = first + lowest_bit(lanes)
                lanes &= lanes - 1
                square = quick_square(points, row, centroids, cluster, rescaling.scale)
                place = ids.shape[1]
                while place and is_nearer(
                    points,
                    row,
                    centroids,
                    cluster,
                    square,
                    ids[row, place - 1],
                    squares[row, place - 1],
                    rescaling.scale,
                ):
                    if place < ids.shape[1]:
                        ids[row, place] = ids[row, place - 1]
                        squares[row, place] = squares[row, place - 1]
                    place -= 1
                    ids[row, place] = cluster
                    squares[row, place] = square


@inlined
def _reach(k: int, strips: Strips, tile: CodedTile, lowest: Array) -> Any:
    """Each lane's m-th lowest ceiling. `lowest` is scratch for m vectors."""
    points = three_terms(tile.coder.terms, NORM, signed(0))
    last = (len(lowest) - 1) * LANES
    for at in range(0, last + 1, LANES):
        store(lowest, at, splat(INFINITY))
    for cluster in range(k):
        centroid = three_terms_of(strips.terms, NORM, cluster)
        ceiling = ceilings(load(tile.scores, cluster * LANES), points, centroid, strips.coding)
        for at in range(0, last + 1 if mask(ceiling < load(lowest, last)) else 0, LANES):
            held = load(lowest, at)
            store(lowest, at, minimum(ceiling, held))
            ceiling = maximum(ceiling, held)
    return load(lowest, last)
