"""Hamerly's method in int16, with 16 points across the lanes: the screen for many columns.

`codes.py` derives the error bound of a score, and `slack.py` the bound that a point keeps. Where
memory allows, a point also keeps its code, so that later passes read a half or a quarter of the bytes.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import ceilings, encode, end_to_end, roots
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import GROW, INFINITY, Screen, no_ranks, rank
from kmeans_engine.kernels.assign.slack import Losses, find_doubtful, note_shift, renew, settle
from kmeans_engine.kernels.assign.strips import CodedTile, Strips, fill_strips_from, score_codes
from kmeans_engine.kernels.blocks import SIZE, Blocks, bring, bring_row, places_of
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.distance import is_nearer, quick_square
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, part_of, parts_for, room_of
from kmeans_engine.kernels.rows import stored
from kmeans_engine.kernels.simd.fetching import fetch_short, plan_fetching, whereabouts
from kmeans_engine.kernels.simd.lanes import from_bits, lowest_bit, splat, where
from kmeans_engine.kernels.simd.memory import gather, load, pick, scatter, shaped, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


class _Bounds(NamedTuple):
    """What each block keeps. Without codes, `norms` has no rows."""

    slacks: Array  # block x row
    norms: Array  # block x row
    codes: Array  # block x (row, and some for stores that overshoot) x pair of columns


class Int16Hamerly(Screen):
    """`rows` is how many points will keep bounds, and `keep_codes` whether they also keep their codes."""

    def __init__(self, centroids: Array, rescaling: Rescaling, rows: int, *, keep_codes: bool) -> None:
        super().__init__(centroids)
        self._rescaling = rescaling
        self._keep_codes = keep_codes
        self._losses = Losses.empty(len(centroids), rescaling, rows)
        self._strips = Strips.empty(*centroids.shape)

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        parts = min(parts_for(2 * centroids.size, workers), -(-len(centroids) // LANES))
        tiles = Rooms.like(CodedTile.pattern(1, centroids.shape[1]), workers)
        aim = _aim(centroids, self.centroids, self._rescaling, self._losses, self._strips, tiles, parts)
        if centroids is self.centroids:
            return [Step(aim, parts)]
        return [Step(aim, parts), self._losses.setting(self.centroids, self._rescaling, workers)]

    def new_bounds(self, blocks: int, rows: int) -> _Bounds:
        coded = rows * self._keep_codes
        pairs = self._strips.codes.shape[1]
        codes = np.empty((blocks, coded + 1 + 8 // pairs, pairs), np.int32)
        return _Bounds(np.empty((blocks, rows), np.float32), np.empty((blocks, coded), np.float32), codes)

    def labelling(self, blocks: Blocks, labels: Array, bounds: _Bounds, workers: int, *, kept: bool = True) -> Job:
        pattern = CodedTile.pattern(*self.centroids.shape), shaped(blocks.cut[SIZE] + 2 * LANES, dtype=np.uint32)
        targets = self.centroids, self._rescaling, self._losses, self._strips
        return _assign(blocks, labels, bounds, kept, *targets, Rooms.like(pattern, workers))


@job
def _aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    aimed: Array,  # updated: k x d, the last centroids and then these
    rescaling: Rescaling,  # read
    losses: Losses,  # written: `shifts`
    strips: Strips,  # written
    tiles: Rooms,  # scratch: a `CodedTile`
    parts: int,  # read
) -> int:
    """Code one part of the centroids."""
    k = len(centroids)
    low, high = part_of(-(-k // LANES), part, parts)
    for first in range(low * LANES, high * LANES, LANES):
        for cluster in range(first, min(k, first + LANES)):
            note_shift(centroids, aimed, cluster, rescaling, losses)
        fill_strips_from(centroids, first, rescaling, strips, room_of(tiles, worker))
    return 0


@job
def _assign(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    all_labels: Array,  # updated: n
    bounds: _Bounds,  # updated: each block's, or each worker's
    by_block: bool,  # read: which of those
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    losses: Losses,  # read
    strips: Strips,  # read
    rooms: Rooms,  # scratch: a `CodedTile`, and a list of rows
) -> int:
    """Bring a block's labels and slacks up to date. Returns how many distances were worked out."""
    start, stop, points = places_of(blocks, block, worker)
    labels = all_labels[start:stop]
    own = block if by_block else worker
    slacks, norms, codes = bounds.slacks[own], bounds.norms[own], bounds.codes[own]
    tile, rows = room_of(rooms, worker)
    keeping = len(norms) > 0
    coded = keeping and labels[0] >= 0  # the first pass codes every row
    count = find_doubtful(slacks, labels, losses, rows)
    kept = slacks, labels
    if count == 0:
        return 0
    steps = len(strips.codes) * codes.shape[1]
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
            bring(blocks, block, worker, rows[first:], min(LANES, count - first))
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
            bring_row(blocks, block, worker, row)
            found, rechecked = _nearest_two(points, row, lane, centroids, rescaling, tile)
            settle(kept, row, found, rescaling)
            evaluations += rechecked
    return evaluations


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
