"""The *place* of a point or a centroid in the k-d tree: its float32 coordinates, rescaled and perhaps projected."""

from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.projection import Axes, Projector, project
from kmeans_engine.kernels.assign.rescaling import Rescaling, rescaled
from kmeans_engine.kernels.assign.screen import ZERO
from kmeans_engine.kernels.assign.search import SLOTS
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.queue.jobs import Rooms, room_of
from kmeans_engine.kernels.simd.lanes import fma, splat, sqrt, total
from kmeans_engine.kernels.simd.memory import aligned, load, shaped, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array


@inlined
def place(
    points: Any, rows: Array, count: int, rescaling: Rescaling, axes: Axes, room: Projector, places: Array, norms: Array
) -> None:
    """Fill the first rows of `places` and `norms` for `rows[:count]`."""
    if len(axes.codes):
        project(points, rows, count, rescaling, axes, room, places, norms)
        return
    d = points.shape[1]
    for slot in range(count):
        row = signed(rows[unsigned(slot)])
        squares = splat(ZERO)
        for j in range(0, d, LANES):
            y = rescaled(points, row, j, rescaling)
            store(places, slot * places.shape[1] + j, y)
            squares = fma(y, y, squares)
        norms[unsigned(slot)] = total(squares)
    for first in range(0, count, LANES):
        store(norms, first, sqrt(load(norms, first)))


def all_places(centroids: Array, rescaling: Rescaling, axes: Axes, projector: Projector) -> Array:
    """Those of the centroids, padded to whole vectors. `projector` is a pattern."""
    k, d = centroids.shape
    places = aligned(k + SLOTS, padded(axes.columns or d))
    rooms = Rooms.like((projector, shaped(SLOTS), shaped(SLOTS, dtype=np.uint32)), 1)
    _place_all(centroids, rescaling, axes, rooms, places)
    return places[:k]


@kernel
def _place_all(
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    axes: Axes,  # read
    rooms: Rooms,  # scratch: a `Projector`, norms and a list of rows
    places: Array,  # written: (k + SLOTS) x padded columns
) -> None:
    room, norms, rows = room_of(rooms, 0)
    for first in range(0, len(centroids), SLOTS):
        for slot in range(SLOTS):
            rows[slot] = first + slot
        place(centroids, rows, min(SLOTS, len(centroids) - first), rescaling, axes, room, places[first:], norms)
