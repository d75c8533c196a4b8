"""Hamerly's method in int16, with 16 points across the lanes: the screen for many columns.

`codes.py` derives the error bound of a score, and `slack.py` the bound that a point keeps. Where
memory allows, a point also keeps its code, so that later passes read a half or a quarter of the bytes.
"""

from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.codes import ceilings, encode, end_to_end, roots
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import GROW, INFINITY, Moves, PerThread, Screen, list_moves, no_ranks, rank
from kmeans_engine.kernels.assign.slack import Losses, find_doubtful, new_slacks, renew, set_losses, settle
from kmeans_engine.kernels.assign.strips import CodedTile, Strips, fill_strips, score_codes
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.distance import is_nearer, quick_square
from kmeans_engine.kernels.rows import stored
from kmeans_engine.kernels.simd.fetching import fetch_short, plan_fetching, whereabouts
from kmeans_engine.kernels.simd.lanes import from_bits, lowest_bit, splat, where
from kmeans_engine.kernels.simd.memory import gather, load, pick, scatter, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array

_Bounds = tuple[Array, Array, Array]
"""A block's slacks, norms and codes. A norm is zero until its row is coded."""


class Int16Hamerly(Screen):
    """`rows` is how many points will keep bounds, and `keep_codes` whether they also keep their codes."""

    def __init__(self, centroids: Array, rescaling: Rescaling, rows: int, *, keep_codes: bool) -> None:
        self._rescaling = rescaling
        self._centroids = centroids
        self._keep_codes = keep_codes
        self._losses = Losses.empty(len(centroids), rescaling, rows)
        self._tile = PerThread(CodedTile.empty, *centroids.shape)
        self._strips = Strips.of(centroids, rescaling, self._tile.room)

    def aim(self, centroids: Array) -> None:
        set_losses(self._centroids, centroids, self._rescaling, self._losses)
        fill_strips(centroids, self._rescaling, self._strips, self._tile.room)
        self._centroids = centroids

    def new_bounds(self, rows: int) -> _Bounds:
        coded = rows * self._keep_codes
        pairs = self._strips.codes.shape[1]
        return new_slacks(rows), np.zeros(coded, np.float32), np.empty((coded + 1 + 8 // pairs, pairs), np.int32)

    def assign(self, points: Any, labels: Array, bounds: _Bounds) -> Moves:
        rows = np.empty(len(labels) + 2 * LANES, np.uint32)
        previous = labels.copy()
        targets = self._centroids, self._rescaling, self._losses, self._strips
        moved, evaluations = _assign(
            points, labels, bounds[0], bounds[1], bounds[2], *targets, rows, previous, self._tile.room
        )
        return Moves(rows[:moved], previous[:moved], evaluations)


@kernel
def _assign(
    points: Any,  # read: n x d, an array or `Directions`
    labels: Array,  # updated: n
    slacks: Array,  # updated: n padded to whole words
    norms: Array,  # updated: n, or empty if no codes are kept
    codes: Array,  # updated: (len(norms) + spare rows) x pair of columns
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    losses: Losses,  # read
    strips: Strips,  # read
    rows: Array,  # written: n + 32, and starts with the rows that moved
    previous: Array,  # updated: n, a copy of `labels`; then starts with the labels that the moved rows had
    tile: CodedTile,  # scratch
) -> tuple[int, int]:
    """Bring a block's labels and slacks up to date.

    Returns how many rows moved, and how many distances were worked out.
    """
    count = find_doubtful(slacks, labels, losses, rows)
    kept = slacks, labels
    if count == 0:
        return 0, 0
    keeping = len(norms) > 0
    steps = len(strips.codes) * codes.shape[1]
    coded = keeping and norms[0] > 0  # the first pass codes every row
    codes = codes if keeping else tile.rows
    location = whereabouts(codes) if coded else whereabouts(stored(points))
    coder = tile.coder
    evaluations = count * len(centroids)
    end_to_end(signed(0), codes, coder)
    for first in range(0, count, LANES):
        if keeping:
            store(coder.starts, 0, load(rows, first) * splat(np.uint32(codes.shape[1])))
        if coded:
            store(coder.norms, 0, gather(norms, rows, first, 0))
        else:
            encode(points, rows, first, signed(LANES), rescaling, coder, codes)
            if keeping:
                scatter((norms,), rows, first, (load(coder.norms, 0),))
        fetch_short(location, rows, first + 2 * LANES, min(first + 3 * LANES, count))
        plan_fetching(location, rows, first + LANES, min(first + 2 * LANES, count), steps, tile.fetching)
        score_codes(codes, strips, tile)
        label, upper, lower = _rank(len(centroids), strips, tile)
        ties = renew(kept, rows, first, min(LANES, count - first), True, (label, upper, lower), losses)
        while ties:
            lane = lowest_bit(ties)
            ties &= ties - 1
            row = signed(rows[first + lane])
            found, rechecked = _nearest_two(points, row, lane, centroids, rescaling, tile)
            settle(kept, row, found, rescaling)
            evaluations += rechecked
    return list_moves(labels, previous, rows), evaluations


@inlined
def _rank(k: int, strips: Strips, tile: CodedTile) -> Any:
    """Each lane's best-scoring centroid, a bound above the distance to it, and one below that to any other."""
    ranks = no_ranks()
    for cluster in range(k):
        ranks = rank(ranks, load(tile.scores, cluster * LANES), np.int32(cluster))
    best, second, label = ranks
    norms = load(tile.coder.norms, 0)
    upper = roots(ceilings(from_bits(best), norms, pick(strips.norms, label), strips.margins))
    upper = where(norms < splat(INFINITY), upper, norms)
    store(tile.reach, 0, upper * upper * splat(GROW))
    return label, upper, roots(from_bits(second))


@inlined
def _nearest_two(
    points: Any, row: int, lane: int, centroids: Array, rescaling: Rescaling, tile: CodedTile
) -> tuple[tuple[int, float, float], int]:
    """Like `nearest_two`, among the centroids that score within reach. Also returns how many those are."""
    rechecked = 0
    reach = tile.reach[lane]
    label, best, second = -1, np.inf, reach / rescaling.unit / rescaling.unit
    for cluster in range(len(centroids)):
        if not tile.scores[cluster, lane] > reach:
            rechecked += 1
            square = quick_square(points, row, centroids, cluster, rescaling.scale)
            if is_nearer(points, row, centroids, cluster, square, label, best, rescaling.scale):
                label, best, square = cluster, square, best
            second = min(second, square)
    return (label, best, second), rechecked
