"""Codes of projected rows: the screen for one pass with thousands of wide centroids, as of text embeddings.

Such data has too many directions for a tree, but a good part of them says little. So every centroid is scored, on
codes of the first principal coordinates. A score is then a bound below the square twice over, by `codes.py` and by
`projection.py`. The best-scoring centroid is measured in float64, and so is each that scores within reach of it.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import FAR_POINT
from kmeans_engine.kernels.assign.projection import Axes, Projector, project
from kmeans_engine.kernels.assign.ranks import rank_scores
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import FLOOR, GROW, INFINITY, Screen, first_bits, follow
from kmeans_engine.kernels.assign.search import SLOTS
from kmeans_engine.kernels.assign.strips import CodedTile, Strips, fill_strips, score_rows
from kmeans_engine.kernels.assign.ties import Found, recheck, start_rechecks
from kmeans_engine.kernels.blocks import Blocks, bring, places_of
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, part_of, parts_for, room_of
from kmeans_engine.kernels.simd.lanes import fma, lane, mask, splat, sqrt, to_float32, where
from kmeans_engine.kernels.simd.memory import load, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES
from kmeans_engine.runtime.types import Array


class _Targets(NamedTuple):
    centroids: Array  # k x d
    rescaling: Rescaling
    axes: Axes
    error: float  # that of the axes
    unchanged: Rescaling  # for the projected rows
    strips: Strips


class _Room(NamedTuple):
    projector: Projector
    rows: Array  # by slot
    places: Array  # slot x column: projected
    norms: Array  # by slot
    tile: CodedTile
    found: Found


class Shortlist(Screen):
    """Keeps no bounds."""

    def __init__(self, centroids: Array, rescaling: Rescaling, axes: Axes, *, bytewise: bool) -> None:
        super().__init__(centroids)
        ones = np.ones(axes.columns, np.float32)
        unchanged = Rescaling(0 * ones, ones, rescaling.scale, 1.0, 0.0)
        strips = Strips.empty(len(centroids), axes.columns, bytewise=bytewise)
        self._targets = _Targets(centroids, rescaling, axes, axes.error, unchanged, strips)

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        parts = min(parts_for(3 * centroids.size, workers), -(-len(centroids) // LANES))
        return [Step(_aim(centroids, self._targets, self._rooms(1, workers), parts), parts)]

    def new_bounds(self, blocks: int, rows: int) -> None:
        return None

    def labelling(self, blocks: Blocks, labels: Array, bounds: None, workers: int) -> Job:
        return _label(blocks, labels, self._targets, self._rooms(len(self.centroids), workers))

    def _rooms(self, k: int, workers: int) -> Rooms:
        columns = self._targets.axes.columns
        tile = CodedTile.pattern(k, columns, bytewise=self._targets.strips.coding.bytewise)
        slots = shaped(SLOTS, dtype=np.uint32), shaped(SLOTS, columns), shaped(SLOTS)
        return Rooms.like(
            _Room(Projector.pattern(SLOTS, self.centroids.shape[1]), *slots, tile, Found.pattern()), workers
        )


@job
def _aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    targets: _Targets,  # written: its centroids and strips, for one part of the clusters
    rooms: Rooms,  # scratch: a `_Room`
    parts: int,  # read
) -> int:
    room = room_of(rooms, worker)
    low, high = part_of(-(-len(centroids) // LANES), part, parts)
    store(room.tile.lanes, 0, load(LANE_NUMBERS, 0))
    for first in range(low * LANES, high * LANES, LANES):
        size = min(LANES, len(centroids) - first)
        for at in range(size):
            room.rows[at] = first + at
            follow(centroids, targets.centroids, first + at)
        project(centroids, room.rows, size, targets.rescaling, targets.axes, room.projector, room.places, room.norms)
        fill_strips(room.places, first, size, targets.unchanged, targets.strips, room.tile)
    return 0


@job
def _label(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    labels: Array,  # written: n
    targets: _Targets,  # read
    rooms: Rooms,  # scratch: a `_Room`
) -> int:
    """Label a block's rows. Returns how many distances were worked out."""
    start, stop, points = places_of(blocks, block, worker)
    room = room_of(rooms, worker)
    evaluations = (stop - start) * len(targets.centroids)
    for first in range(0, stop - start, SLOTS):
        size = min(SLOTS, stop - start - first)
        for slot in range(size):
            room.rows[slot] = first + slot
        bring(blocks, block, worker, room.rows, size)
        project(points, room.rows, size, targets.rescaling, targets.axes, room.projector, room.places, room.norms)
        for slot in range(0, size, LANES):
            lanes = min(LANES, size - slot)
            score_rows(room.places[:size], slot, targets.unchanged, targets.strips, room.tile)
            evaluations += _recheck_tile(points, slot, lanes, targets, room)
            for at in range(lanes):
                labels[start + first + slot + at] = room.found.labels[at]
    return evaluations


@inlined
def _recheck_tile(points: Any, slot: int, size: int, targets: _Targets, room: _Room) -> int:
    """Find the nearest centroids of the scored rows from this slot. Returns how many distances that took."""
    centroids, scale, rows = targets.centroids, targets.rescaling.scale, room.rows[slot:]
    start_rechecks(room.found, splat(INFINITY), targets.rescaling)
    _, _, winners = rank_scores(room.tile.scores, len(centroids))
    for at in range(size):
        recheck(points, rows, 1 << at, centroids, signed(lane(winners, at)), scale, room.found)
    rechecked = size
    reach = _reach(slot, targets, room)
    for cluster in range(len(centroids)):
        lanes = ~mask(reach < load(room.tile.scores, cluster * LANES)) & first_bits(size)
        if lanes:
            lanes &= mask(winners != splat(np.int32(cluster)))
            rechecked += recheck(points, rows, lanes, centroids, cluster, scale, room.found)
            reach = _reach(slot, targets, room)
    return rechecked


@inlined
def _reach(slot: int, targets: _Targets, room: _Room) -> Any:
    """A centroid that scores above this is further away than the nearest that was found.

    With e the error of the axes, the point moved by e|y| as it was projected, and a centroid at D by e(|y| + D).
    """
    area = targets.rescaling.unit * targets.rescaling.unit
    upper = sqrt(to_float32(load(room.found.best, 0) * splat(area)))
    norms = load(room.norms, slot)
    margins = fma(norms, splat(np.float32(2 * targets.error)), splat(FLOOR))
    roots = fma(upper, splat(np.float32((1 + targets.error) * GROW)), margins)
    return where(norms < splat(FAR_POINT), roots * roots, splat(INFINITY))
