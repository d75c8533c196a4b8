"""Hamerly's method in float32, with 16 points across the lanes: the screen for few columns or few centroids.

**Error bound.** Let y and z be a point and a centroid after rescaling, and D their true distance.
Storing them moves y by at most 2u|y| and z by u|z| <= u(|y| + D), and rounding the stretch changes D by uD.
The score adds d squared differences, all positive, so its square root r is good to (d/2 + 3)u, plus
sqrt(d) 2^-63 where squares underflow. Hence

    r (1 - p) - m <= D <= r (1 + p) + m,    p = (d + 32)u,    m = 3.1u|y| + 2^-50,

where the spare in p covers the rounding of these formulas and of `exact_square`. A point whose two
lowest scores do not differ by that much, as after any overflow or NaN, is rechecked in float64.
`slack.py` says what becomes of the difference between passes.
"""

from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.ranks import rank_scores
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import FLOOR, GROW, ROUNDING, Screen
from kmeans_engine.kernels.assign.slack import Losses, find_doubtful, note_shift, renew
from kmeans_engine.kernels.assign.ties import Found, recheck_within, settle_ties, start_rechecks
from kmeans_engine.kernels.assign.tile import fill_tile, score_tile
from kmeans_engine.kernels.blocks import SIZE, Blocks, bring, places_of, rows_of
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, part_of, parts_for, room_of
from kmeans_engine.kernels.simd.fetching import fetch_short, whereabouts
from kmeans_engine.kernels.simd.lanes import fma, from_bits, lowest_bit, mask, minimum, splat, sqrt
from kmeans_engine.kernels.simd.memory import load, scatter, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES
from kmeans_engine.runtime.types import Array

MARGIN = np.float32(3.1 * ROUNDING)
"""The share of a point's norm in m."""


class Float32Hamerly(Screen):
    """Scores doubtful points against all centroids. `rows` is how many points will keep bounds."""

    def __init__(self, centroids: Array, rescaling: Rescaling, rows: int) -> None:
        super().__init__(centroids)
        k, d = centroids.shape
        self._rescaling = rescaling
        self._losses = Losses.empty(k, rescaling, rows)
        self._quads = np.full((-(-k // 4), d, 4), np.inf, np.float32)  # padded with infinitely distant centroids

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        parts = parts_for(3 * centroids.size, workers)
        aim = Step(_aim(centroids, self.centroids, self._rescaling, self._losses, self._quads, parts), parts)
        if centroids is self.centroids:
            return [aim]
        return [aim, self._losses.setting(self.centroids, self._rescaling, workers)]

    def new_bounds(self, blocks: int, rows: int) -> Array:
        return np.empty((blocks, rows), np.float32)

    def labelling(self, blocks: Blocks, labels: Array, bounds: Array, workers: int) -> Job:
        rooms = Rooms.like((*self._scratch(), shaped(blocks.cut[SIZE] + 3 * LANES, dtype=np.uint32)), workers)
        return _assign(blocks, labels, bounds, self.centroids, self._rescaling, self._losses, self._quads, rooms)

    def labelling_once(self, blocks: Blocks, labels: Array, workers: int) -> Job:
        rooms = Rooms.like((*self._scratch(), shaped(2 * LANES, dtype=np.uint32)), workers)
        return _label(blocks, labels, self.centroids, self._rescaling, self._quads, rooms)

    def _scratch(self) -> tuple[Array, Array, Found]:
        return shaped(self.centroids.shape[1], LANES), shaped(4 * len(self._quads), LANES), Found.pattern()


@job
def _aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    aimed: Array,  # updated: k x d, the last centroids and then these
    rescaling: Rescaling,  # read
    losses: Losses,  # written: `shifts`
    quads: Array,  # written: cluster // 4 x column x cluster % 4, for one part of the clusters
    parts: int,  # read
) -> int:
    k, d = centroids.shape
    first, stop = part_of(k, part, parts)
    for cluster in range(first, stop):
        note_shift(centroids, aimed, cluster, rescaling, losses)
        for j in range(d):
            quads[cluster // 4, j, cluster % 4] = (centroids[cluster, j] - rescaling.origin[j]) * rescaling.stretch[j]
    return 0


@job
def _assign(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array
    all_labels: Array,  # updated: n
    all_slacks: Array,  # updated: block x row
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    losses: Losses,  # read
    quads: Array,  # read
    rooms: Rooms,  # scratch: a tile, its scores, a `Found` and a list of rows
) -> int:
    """Bring a block's labels and slacks up to date. Returns how many distances were worked out."""
    start, stop, points = places_of(blocks, block, worker)
    labels = all_labels[start:stop]
    kept = all_slacks[block], labels
    tile, scores, found, rows = room_of(rooms, worker)
    n, d = points.shape
    count = find_doubtful(all_slacks[block], labels, losses, rows)
    if count == 0:
        return 0
    bring(blocks, block, worker, rows, count)
    rechecked = 0
    for first in range(0, count, LANES):
        fetch_short(whereabouts(points), rows, first + 2 * LANES, min(first + 3 * LANES, count))
        squares = fill_tile(tile, rows[n + 2 * LANES :], points, rows, first, rescaling)
        best, second, label = _rank_all(tile, quads, scores, len(centroids), points, signed(rows[first + LANES]))
        upper, lower = _distance_bounds(best, second, squares, d)
        ties = renew(kept, rows, first, min(LANES, count - first), (label, upper, lower), losses)
        if ties:
            rechecked += _recheck(points, rows[first:], ties, upper, squares, scores, centroids, rescaling, found)
            settle_ties(kept, rows[first:], ties, found, rescaling)
    return count * len(centroids) + rechecked


@job
def _label(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array
    all_labels: Array,  # written: n
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    quads: Array,  # read
    rooms: Rooms,  # scratch: a tile, its scores, a `Found` and a list of 32 rows
) -> int:
    """`_assign` for points that keep no bounds."""
    start, stop, points = rows_of(blocks, block, worker)
    labels = all_labels[start:stop]
    tile, scores, found, rows = room_of(rooms, worker)
    n, d = points.shape
    for first in range(0, n, LANES):
        store(rows, 0, minimum(load(LANE_NUMBERS, 0) + splat(np.int32(first)), splat(np.int32(n - 1))))
        squares = fill_tile(tile, rows[LANES:], points, rows, signed(0), rescaling)
        best, second, label = _rank_all(tile, quads, scores, len(centroids), points, first + 2 * LANES)
        upper, lower = _distance_bounds(best, second, squares, d)
        if first + LANES <= n:
            store(labels, first, label)
        else:
            scatter((labels,), rows, 0, (label,))
        ties = mask(upper < lower) ^ 0xFFFF
        if ties:
            _recheck(points, rows, ties, upper, squares, scores, centroids, rescaling, found)
        while ties:
            at = lowest_bit(ties)
            ties &= ties - 1
            labels[rows[at]] = found.labels[at]
    return n * len(centroids)


@inlined
def _rank_all(tile: Array, quads: Array, scores: Array, k: int, points: Array, upcoming: int) -> Any:
    """Rank every centroid, while fetching the 16 rows from `upcoming`."""
    pace = (LANES * points.itemsize + len(quads) - 1) // len(quads)
    score_tile(tile, quads, (points, upcoming * points.shape[1], pace), scores)
    return rank_scores(scores, k)


@inlined
def _distance_bounds(best: Any, second: Any, squares: Any, d: int) -> Any:
    """Above the distance to the best centroid, and below that to the second, given the bits of their scores."""
    margins = _margins(squares)
    upper = fma(sqrt(from_bits(best)), splat(np.float32(1 + _spare(d))), margins)
    return upper, sqrt(from_bits(second)) * splat(np.float32(1 - _spare(d))) - margins


@inlined
def _margins(squares: Any) -> Any:
    return fma(sqrt(squares), splat(MARGIN), splat(FLOOR))


@inlined
def _spare(d: int) -> float:
    return (d + 32) * ROUNDING


@inlined
def _recheck(
    points: Array,
    rows: Array,
    ties: int,
    upper: Any,
    squares: Any,
    scores: Array,
    centroids: Array,
    rescaling: Rescaling,
    found: Found,
) -> int:
    """Recheck a tile's ties against whatever may lie within `upper`. Returns the number of rechecks."""
    start_rechecks(found, upper, rescaling)
    roots = (upper + _margins(squares)) * splat(np.float32(GROW / (1 - _spare(points.shape[1]))))
    return signed(recheck_within(points, rows, ties, roots * roots, scores, centroids, rescaling, found))
