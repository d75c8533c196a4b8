"""Hamerly's method in float32, with 16 points across the lanes: the screen for few columns or few centroids.

**Error bound.** Let y and z be a point and a centroid after rescaling, and D their true distance.
Storing them moves y by at most 3u|y| and z by 3u|z| <= 3u(|y| + D). The score adds d squared
differences, all positive, so its square root r is good to (d/2 + 3)u, plus sqrt(d) 2^-63 where
squares underflow. Hence

    |r - D| <= (d/2 + 6)u D + 6u|y| + sqrt(d) 2^-63.

With r1 and r2 the lowest two, every other centroid is further away than the best by at least

    slack = r2 (1 - p) - r1 (1 + p) - 16u|y| - 2^-50,    p = (d + 32)u,

where the spare in each term covers the rounding of this formula and of `exact_square`. A point
whose slack is not positive, as after any overflow or NaN, goes to `exact_square`.
`slack.py` says what becomes of it between passes.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.kd_tree import LEAF, Tree, fit_box, rank_nearby, sort_by_home
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import FLOOR, ROUNDING, Screen, no_ranks
from kmeans_engine.kernels.assign.slack import Losses, find_doubtful, note_shift, renew, settle
from kmeans_engine.kernels.assign.tile import fill_tile, rank_centroids
from kmeans_engine.kernels.blocks import SIZE, Blocks, bring, places_of, rows_of
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.distance import nearest_two
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, part_of, parts_for, room_of
from kmeans_engine.kernels.simd.fetching import fetch_short, whereabouts
from kmeans_engine.kernels.simd.lanes import count_bits, fma, from_bits, lowest_bit, mask, minimum, splat, sqrt
from kmeans_engine.kernels.simd.memory import load, scatter, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.runtime.types import Array


class _Targets(NamedTuple):
    """The centroids as the kernel reads them, padded with infinitely distant ones to whole leaves."""

    ids: Array  # k padded to whole leaves: the cluster at each position
    quads: Array  # position // 4 x column x position % 4, rescaled


class Float32Hamerly(Screen):
    """Scores doubtful points against all centroids. `rows` is how many points will keep bounds."""

    _tree: Tree | None = None

    def __init__(self, centroids: Array, rescaling: Rescaling, rows: int) -> None:
        super().__init__(centroids)
        k, d = centroids.shape
        self._rescaling = rescaling
        self._losses = Losses.empty(k, rescaling, rows)
        ids = np.arange(padded(k, LEAF), dtype=np.int32)
        self._targets = _Targets(ids, np.empty((len(ids) // 4, d, 4), np.float32))

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        parts = parts_for(3 * centroids.size, workers)
        aim = _aim(centroids, self.centroids, self._rescaling, self._losses, self._targets, self._tree, parts)
        if centroids is self.centroids:
            return [Step(aim, parts)]
        return [Step(aim, parts), self._losses.setting(self.centroids, self._rescaling, workers)]

    def new_bounds(self, blocks: int, rows: int) -> Array:
        return np.empty((blocks, rows), np.float32)

    def labelling(self, blocks: Blocks, labels: Array, bounds: Array, workers: int, *, kept: bool = True) -> Job:
        size = blocks.cut[SIZE]
        sorted_rows = 0 if self._tree is None else max(size, len(self._targets.ids)) + LANES
        pattern = self._tile(), shaped(size + 3 * LANES, dtype=np.uint32), shaped(4, sorted_rows, dtype=np.uint32)
        targets = self.centroids, self._rescaling, self._losses, self._targets, self._tree
        return _assign(blocks, labels, bounds, kept, *targets, Rooms.like(pattern, workers))

    def labelling_once(self, blocks: Blocks, labels: Array, workers: int) -> Job:
        if self._tree is not None:
            return super().labelling_once(blocks, labels, workers)
        rooms = Rooms.like((self._tile(), shaped(2 * LANES, dtype=np.uint32)), workers)
        return _label(blocks, labels, self.centroids, self._rescaling, self._targets, rooms)

    def _tile(self) -> Array:
        return shaped(self.centroids.shape[1] + 2, LANES)


class KdTreeHamerly(Float32Hamerly):
    """Scores doubtful points against the centroids around them. For 16 columns at most."""

    def __init__(self, centroids: Array, rescaling: Rescaling, rows: int) -> None:
        super().__init__(centroids, rescaling, rows)
        self._tree = Tree.arranging(self._targets.ids, centroids, rescaling.scale)


@job
def _aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    aimed: Array,  # updated: k x d, the last centroids and then these
    rescaling: Rescaling,  # read
    losses: Losses,  # written: `shifts`
    targets: _Targets,  # written: `quads`
    tree: Tree | None,  # written: `boxes`
    parts: int,  # read
) -> int:
    """Rescale the centroids of one part of the leaves, and lay them out in the order of `targets.ids`."""
    k, d = centroids.shape
    first, stop = part_of(len(targets.ids) // LEAF, part, parts)
    for leaf in range(first, stop):
        for position in range(leaf * LEAF, (leaf + 1) * LEAF):
            cluster = signed(targets.ids[position])
            if position < k:
                note_shift(centroids, aimed, cluster, rescaling, losses)
            for j in range(d):
                value = (centroids[cluster, j] - rescaling.origin[j]) * rescaling.stretch[j] if position < k else np.inf
                targets.quads[position // 4, j, position % 4] = value
        if tree is not None:
            fit_box(targets.quads, k, leaf, tree.boxes)
    return 0


@job
def _assign(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array
    all_labels: Array,  # updated: n
    all_slacks: Array,  # updated: block x row, or worker x row
    by_block: bool,  # read: which of those
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    losses: Losses,  # read
    targets: _Targets,  # read
    tree: Tree | None,  # read: None to score every centroid
    rooms: Rooms,  # scratch: a tile, a list of rows, and four more for the tree
) -> int:
    """Bring a block's labels and slacks up to date. Returns how many distances were worked out."""
    start, stop, points = places_of(blocks, block, worker)
    labels = all_labels[start:stop]
    slacks = all_slacks[block if by_block else worker]
    tile, rows, lists = room_of(rooms, worker)
    n, d = points.shape
    kept = slacks, labels
    ordered = rows
    count = find_doubtful(slacks, labels, losses, rows)
    if count == 0:
        return 0
    bring(blocks, block, worker, rows, count)
    if tree is not None:
        ordered, homes = sort_by_home(points, rows, labels, count, tree, lists)
        store(ordered, count, splat(ordered[count - 1]))

    k = len(centroids)
    evaluations = 0
    for first in range(0, count, LANES):
        size = min(LANES, count - first)
        if tree is None:
            fetch_short(whereabouts(points), rows, first + 2 * LANES, min(first + 3 * LANES, count))
        squares = fill_tile(tile, rows[n + 2 * LANES :], points, ordered, first, rescaling)
        if tree is None:
            best, second, label = _rank_all(tile, targets, k, points, signed(ordered[first + LANES]))
            scored = k
        else:
            leaves = homes[first] // LEAF, homes[first + size - 1] // LEAF + 1
            (best, second, label), scored = rank_nearby(tile, targets.quads, targets.ids, tree.boxes, k, *leaves)
        upper, lower = _distance_bounds(best, second, squares, d)
        ties = renew(kept, ordered, first, size, tree is None, (label, upper, lower), losses)
        evaluations += size * scored + count_bits(ties) * k
        while ties:
            row = signed(ordered[first + lowest_bit(ties)])
            ties &= ties - 1
            settle(kept, row, nearest_two(points, row, centroids, rescaling.scale), rescaling)
    return evaluations


@job
def _label(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array
    all_labels: Array,  # written: n
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    targets: _Targets,  # read
    rooms: Rooms,  # scratch: a tile, and a list of 32 rows
) -> int:
    """`_assign` for points that keep no bounds."""
    start, stop, points = rows_of(blocks, block, worker)
    labels = all_labels[start:stop]
    tile, rows = room_of(rooms, worker)
    n, d = points.shape
    for first in range(0, n, LANES):
        store(rows, 0, minimum(load(LANE_NUMBERS, 0) + splat(np.int32(first)), splat(np.int32(n - 1))))
        squares = fill_tile(tile, rows[LANES:], points, rows, signed(0), rescaling)
        best, second, label = _rank_all(tile, targets, len(centroids), points, first + 2 * LANES)
        upper, lower = _distance_bounds(best, second, squares, d)
        if first + LANES <= n:
            store(labels, first, label)
        else:
            scatter((labels,), rows, 0, (label,))
        ties = mask(upper < lower) ^ 0xFFFF
        while ties:
            row = signed(rows[lowest_bit(ties)])
            ties &= ties - 1
            labels[row] = nearest_two(points, row, centroids, rescaling.scale)[0]
    return n * len(centroids)


@inlined
def _rank_all(tile: Array, targets: _Targets, k: int, points: Array, upcoming: int) -> Any:
    """Rank every centroid, while fetching the 16 rows from `upcoming`."""
    quads = (k + 3) // 4
    ahead = points, upcoming * points.shape[1], (LANES * points.itemsize + quads - 1) // quads
    return rank_centroids(tile, targets.quads, targets.ids, 0, quads, no_ranks(), ahead)


@inlined
def _distance_bounds(best: Any, second: Any, squares: Any, d: int) -> Any:
    """The two terms of the slack: above the distance to the best centroid, and below that to the second."""
    spare = np.float32((d + 32) * ROUNDING)
    margin = fma(sqrt(squares), splat(np.float32(16 * ROUNDING)), splat(FLOOR))
    upper = fma(sqrt(from_bits(best)), splat(np.float32(1) + spare), margin)
    return upper, sqrt(from_bits(second)) * splat(np.float32(1) - spare)
