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

from kmeans_engine.kernels.assign.kd_tree import LEAF, Tree, fit_boxes, rank_nearby, sort_by_home
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import FLOOR, ROUNDING, Moves, PerThread, Screen, list_moves, no_ranks
from kmeans_engine.kernels.assign.slack import Losses, find_doubtful, new_slacks, renew, set_losses, settle
from kmeans_engine.kernels.assign.tile import fill_tile, rank_centroids
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.distance import nearest_two
from kmeans_engine.kernels.simd.fetching import fetch_short, whereabouts
from kmeans_engine.kernels.simd.lanes import count_bits, fma, from_bits, lowest_bit, mask, minimum, splat, sqrt
from kmeans_engine.kernels.simd.memory import aligned, load, scatter, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.runtime.types import Array


class _Targets(NamedTuple):
    """The centroids as the kernel reads them, padded with infinitely distant ones to whole leaves."""

    ids: Array  # k padded to whole leaves: the cluster at each position
    quads: Array  # position // 4 x column x position % 4, rescaled


class Float32Hamerly(Screen):
    """Scores doubtful points against all centroids. `rows` is how many points will keep bounds."""

    def __init__(self, centroids: Array, rescaling: Rescaling, rows: int) -> None:
        k, d = centroids.shape
        self._rescaling = rescaling
        self._centroids = centroids
        self._losses = Losses.empty(k, rescaling, rows)
        ids = np.arange(padded(k, LEAF), dtype=np.int32)
        self._targets = _Targets(ids, np.empty((len(ids) // 4, d, 4), np.float32))
        self._tile = PerThread(aligned, d + 2, LANES)
        self._arrange()
        self._fill()

    def _arrange(self) -> None:
        """Choose the order of the centroids."""

    def aim(self, centroids: Array) -> None:
        set_losses(self._centroids, centroids, self._rescaling, self._losses)
        self._centroids = centroids
        self._fill()

    def _fill(self) -> None:
        _fill_quads(self._centroids, self._rescaling, self._targets)

    def new_bounds(self, rows: int) -> Array:
        return new_slacks(rows)

    def assign(self, points: Array, labels: Array, bounds: Array) -> Moves:
        n = len(points)
        tile = self._tile.room
        rows = np.empty(n + 3 * LANES, np.uint32)
        previous = labels.copy()
        targets = self._centroids, self._rescaling, self._losses, self._targets
        moved, evaluations = _assign(points, labels, bounds, *targets, rows, previous, tile, *self._tree_for(n))
        return Moves(rows[:moved], previous[:moved], evaluations)

    def label(self, points: Array, out: Array) -> None:
        rows = np.empty(4 * LANES, np.uint32)[LANES:]  # clear of any neighbour's cache line
        _label(points, out, self._centroids, self._rescaling, self._targets, rows, self._tile.room)

    def _tree_for(self, rows: int) -> tuple[Tree | None, Array | None]:
        return None, None


class KdTreeHamerly(Float32Hamerly):
    """Scores doubtful points against the centroids around them. For 16 columns at most."""

    def _arrange(self) -> None:
        self._tree = Tree.arranging(self._targets.ids, self._centroids, self._rescaling.scale)

    def _fill(self) -> None:
        super()._fill()
        fit_boxes(self._targets.quads, len(self._centroids), self._tree.boxes)

    label = Screen.label

    def _tree_for(self, rows: int) -> tuple[Tree, Array]:
        return self._tree, np.empty((4, max(rows, len(self._targets.ids)) + LANES), np.uint32)


@kernel
def _fill_quads(
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    targets: _Targets,  # written: `quads`
) -> None:
    """Rescale the centroids and lay them out in the order of `targets.ids`."""
    k, d = centroids.shape
    for position in range(len(targets.ids)):
        for j in range(d):
            value = np.inf
            if position < k:
                value = (centroids[targets.ids[position], j] - rescaling.origin[j]) * rescaling.stretch[j]
            targets.quads[position // 4, j, position % 4] = value


@kernel
def _assign(
    points: Array,  # read: n x d
    labels: Array,  # updated: n
    slacks: Array,  # updated: n padded to whole words
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    losses: Losses,  # read
    targets: _Targets,  # read
    rows: Array,  # written: n + 48, and starts with the rows that moved
    previous: Array,  # updated: n, a copy of `labels`; then starts with the labels that the moved rows had
    tile: Array,  # scratch: (d + 2) x 16
    tree: Tree | None,  # read: None to score every centroid
    lists: Any,  # scratch: 4 x (max(n, len(targets.ids)) + 16), or None without a tree
) -> tuple[int, int]:
    """Bring a block's labels and slacks up to date.

    Returns how many rows moved, and how many distances were worked out.
    """
    n, d = points.shape
    kept = (slacks, labels)
    ordered = rows
    count = find_doubtful(slacks, labels, losses, rows)
    if count == 0:
        return 0, 0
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
    return list_moves(labels, previous, rows), evaluations


@kernel
def _label(
    points: Array,  # read: n x d
    labels: Array,  # written: n
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    targets: _Targets,  # read
    rows: Array,  # scratch: 32
    tile: Array,  # scratch: (d + 2) x 16
) -> None:
    """`_assign` for points that keep no bounds."""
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
