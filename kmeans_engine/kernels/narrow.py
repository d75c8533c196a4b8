"""The screen for few columns or few centroids: float32, with 16 points across the lanes.

**Error bound.** Let y and z be a point and a centroid in the frame, and D their true distance.
Storing them moves y by at most 3u|y| and z by 3u|z| <= 3u(|y| + D). The score adds d squared
differences, all positive, so its square root r is good to (d/2 + 3)u, plus sqrt(d) 2^-63 where
squares underflow. Hence

    |r - D| <= (d/2 + 6)u D + 6u|y| + sqrt(d) 2^-63.

With r1 and r2 the lowest two, every other centroid is further away than the best by at least

    slack = r2 (1 - p) - r1 (1 + p) - 16u|y| - 2^-50,    p = (d + 32)u,

where the spare in each term covers the rounding of this formula and of `exact_square`. A point
whose slack is not positive, as after any overflow or NaN, goes to `exact_square`.

**Between passes** a slack loses the shift of the point's own centroid c and the largest shift of
any centroid (Hamerly 2010, "Making k-means even faster"). While some is left, the label stands.
Far centroids need not count, however fast they move. If U bounds the distance to c, one that lies
at least R = 2U + slack from c is further from the point than c by the whole slack; and R never
grows, since the slack loses at least twice what U gains. So each point keeps a key made of its
cluster and the binary exponent of R^2, and a table gives the loss for each key.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.distance import nearest_two, quick_square
from kmeans_engine.kernels.jit import Array, inlined, kernel, signed
from kmeans_engine.kernels.lanes import fma, from_bits, lowest_bit, mask, maximum, minimum, splat, sqrt, to_bits
from kmeans_engine.kernels.memory import gather, load, scatter, store
from kmeans_engine.kernels.screen import GROW, ROUNDING, SHRINK, Frame, Moves, Screen, append_lanes, list_moves, padded
from kmeans_engine.kernels.tile import fill_tile, no_ranks, rank_centroids
from kmeans_engine.kernels.tree import LEAF, Tree, fit_boxes, rank_nearby, sort_by_home
from kmeans_engine.kernels.vector import LANE_NUMBERS, LANES

_ZERO, _FLOOR = np.float32(0), np.float32(2.0**-50)
_RINGS = 32  # exponents of R^2 that are told apart; the last stands for any larger one


class _Targets(NamedTuple):
    """The centroids as the kernel reads them, padded with infinitely distant ones to whole leaves."""

    ids: Array  # the cluster at each position
    quads: Array  # position // 4 x column x position % 4, in the frame
    loss: Array  # (label + 1) x ring: what a slack loses in this pass
    shifts: Array  # by cluster
    ring_factor: float  # brings R^2 to the range of the rings


class NarrowScreen(Screen):
    """Scores doubtful points against all centroids. `rows` is how many points will keep bounds."""

    def __init__(self, centroids: Array, frame: Frame, rows: int) -> None:
        k, d = centroids.shape
        self._frame, self._centroids = frame, centroids
        # How many fast centroids are worth measuring against all the others.
        self._movers = min(192, max(0, rows - 1000) // (6 * k))
        spread = ((centroids - centroids[0]) * frame.stretch[:d]).var(axis=0).sum() if self._movers else 1.0
        ids, loss = np.arange(padded(k, LEAF), dtype=np.int32), np.zeros((k + 1, _RINGS), np.float32)
        quads = np.empty((len(ids) // 4, d, 4), np.float32)
        ring_factor = 2.0 ** (_RINGS - 6 - max(-60, math.frexp(spread)[1]))
        self._targets = _Targets(ids, quads, loss, np.empty(k, np.float32), ring_factor)
        self._arrange()
        self.aim(centroids)

    def _arrange(self) -> None:
        """Choose the order of the centroids."""

    def aim(self, centroids: Array) -> None:
        _aim(self._centroids, centroids, self._frame, self._targets, self._movers)
        self._centroids = centroids

    def new_bounds(self, rows: int) -> tuple[Array, Array]:
        """Slacks and keys, padded to whole vectors with rows that are never doubtful."""
        slack = np.zeros(rows + LANES, np.float32)
        slack[rows:] = np.inf
        return slack, np.zeros(rows + LANES, np.int32)

    def assign(self, points: Array, labels: Array, bounds: tuple[Array, Array]) -> Moves:
        n, d = points.shape
        rows, previous, tile = np.empty(n + 3 * LANES, np.uint32), labels.copy(), np.empty((d + 2, LANES), np.float32)
        targets = self._centroids, self._frame, self._targets
        moved = _assign(points, labels, bounds[0], bounds[1], *targets, rows, previous, tile, *self._tree_for(n))
        return Moves(rows[:moved], previous[:moved])

    def label(self, points: Array, out: Array) -> None:
        rows, tile = np.empty(2 * LANES, np.uint32), np.empty((points.shape[1], LANES), np.float32)
        _label(points, out, self._centroids, self._frame, self._targets, rows, tile)

    def _tree_for(self, rows: int) -> tuple[Tree | None, Array | None]:
        return None, None


class TreeScreen(NarrowScreen):
    """Scores doubtful points against the centroids around them. For 16 columns at most."""

    def _arrange(self) -> None:
        self._tree = Tree.arranging(self._targets.ids, self._centroids, self._frame.scale)

    def aim(self, centroids: Array) -> None:
        super().aim(centroids)
        fit_boxes(self._targets.quads, len(centroids), self._tree.boxes)

    label = Screen.label

    def _tree_for(self, rows: int) -> tuple[Tree, Array]:
        return self._tree, np.empty((4, max(rows, len(self._targets.ids)) + LANES), np.uint32)


@kernel
def _aim(old: Array, new: Array, frame: Frame, targets: _Targets, movers: int) -> None:
    (k, d), shifts, loss = new.shape, targets.shifts, targets.loss
    for position in range(len(targets.ids)):
        for j in range(d):
            value = (new[targets.ids[position], j] - frame.origin[j]) * frame.stretch[j] if position < k else np.inf
            targets.quads[position // 4, j, position % 4] = value
    slow = _ZERO
    for cluster in range(k):
        shifts[cluster] = math.sqrt(quick_square(old, cluster, new, cluster, frame.scale)) * frame.unit
        slow = shifts[cluster] if shifts[cluster] > slow else slow
    for _ in range(16):  # a shift up to `slow` counts everywhere; a longer one only within its ring
        faster = 0
        for cluster in range(k):
            faster += shifts[cluster] > slow * np.float32(0.625)
        if faster > movers or faster == 0:
            break
        slow *= np.float32(0.625)
    area = frame.unit * frame.unit * targets.ring_factor * SHRINK
    for cluster in range(k):
        for ring in range(_RINGS):
            loss[cluster + 1, ring] = slow
    for mover in range(k):
        if shifts[mover] > slow:
            for cluster in range(k):
                square = np.float32(quick_square(new, cluster, new, mover, frame.scale) * area)
                ring = min(max(signed(square.view(np.int32) >> 23) - 127, 0), _RINGS - 1)
                loss[cluster + 1, ring] = max(loss[cluster + 1, ring], shifts[mover])
    for cluster in range(k):
        longest = _ZERO
        for ring in range(_RINGS):
            longest = loss[cluster + 1, ring] if loss[cluster + 1, ring] > longest else longest
            loss[cluster + 1, ring] = (shifts[cluster] + longest) * GROW + _FLOOR


@kernel
def _assign(
    points: Array,
    labels: Array,
    slack: Array,
    keys: Array,
    centroids: Array,
    frame: Frame,
    targets: _Targets,
    rows: Array,
    previous: Array,
    tile: Array,
    tree: Tree | None,
    lists: Any,
) -> int:
    (n, d), count, queue = points.shape, signed(0), rows
    for first in range(0, n, LANES):
        left = load(slack, first) * splat(SHRINK) - gather(targets.loss, keys, first, 0)
        store(slack, first, left)
        count = append_lanes(rows, count, first, mask(splat(_ZERO) < left) ^ 0xFFFF)
    if count == 0:
        return 0
    if tree is not None:
        queue, homes = sort_by_home(points, rows, labels, count, tree, lists)
    store(queue, count, splat(queue[count - 1]))

    for first in range(0, count, LANES):
        squares = fill_tile(tile, rows[n + 2 * LANES :], points, queue, first, frame)
        if tree is None:
            best, second, label = _rank_all(tile, targets, len(centroids), points, signed(queue[first + LANES]))
        else:
            leaves = homes[first] // LEAF, homes[min(first + LANES, count) - 1] // LEAF + 1
            best, second, label = rank_nearby(tile, targets.quads, targets.ids, tree.boxes, *leaves)
        upper, lower = _enclose(best, second, squares, d)
        gaps, key = lower - upper, _keys(label, lower + upper, targets)
        if tree is None and first + LANES <= count and queue[first + LANES - 1] == queue[first] + LANES - 1:
            store(slack, queue[first], gaps)
            store(keys, queue[first], key)
            store(labels, queue[first], label)
        else:
            scatter((slack, keys, labels), queue, first, (gaps, key, label))
        ties = mask(upper < lower) ^ 0xFFFF
        while ties:
            row = signed(queue[first + lowest_bit(ties)])
            labels[row], nearest, next_nearest = nearest_two(points, row, centroids, frame.scale)
            slack[row] = (math.sqrt(next_nearest) * SHRINK - math.sqrt(nearest) * GROW) * frame.unit - _FLOOR
            keys[row] = (labels[row] + 2) * _RINGS - 1
            ties &= ties - 1
    return list_moves(labels, previous, rows)


@kernel
def _label(
    points: Array, labels: Array, centroids: Array, frame: Frame, targets: _Targets, rows: Array, tile: Array
) -> None:
    """`_assign` for points that keep no bounds."""
    n, d = points.shape
    for first in range(0, n, LANES):
        store(rows, 0, minimum(load(LANE_NUMBERS, 0) + splat(np.int32(first)), splat(np.int32(n - 1))))
        squares = fill_tile(tile, rows[LANES:], points, rows, signed(0), frame)
        best, second, label = _rank_all(tile, targets, len(centroids), points, first + 2 * LANES)
        upper, lower = _enclose(best, second, squares, d)
        if first + LANES <= n:
            store(labels, first, label)
        else:
            scatter((labels,), rows, 0, (label,))
        ties = mask(upper < lower) ^ 0xFFFF
        while ties:
            row, ties = signed(rows[lowest_bit(ties)]), ties & (ties - 1)
            labels[row] = nearest_two(points, row, centroids, frame.scale)[0]


@inlined
def _rank_all(tile: Array, targets: _Targets, k: int, points: Array, upcoming: int) -> Any:
    """Rank every centroid, while fetching the 16 rows from `upcoming`."""
    quads = (k + 3) // 4
    ahead = points, upcoming * points.shape[1], (LANES * points.itemsize + quads - 1) // quads
    return rank_centroids(tile, targets.quads, targets.ids, 0, quads, no_ranks(), ahead)


@inlined
def _enclose(best: Any, second: Any, squares: Any, d: int) -> Any:
    """The two terms of the slack: above the distance to the best centroid, and below that to the second."""
    spare = np.float32((d + 32) * ROUNDING)
    margin = fma(sqrt(squares), splat(np.float32(16 * ROUNDING)), splat(_FLOOR))
    upper = fma(sqrt(from_bits(best)), splat(np.float32(1) + spare), margin)
    return upper, sqrt(from_bits(second)) * splat(np.float32(1) - spare)


@inlined
def _keys(labels: Any, reach: Any, targets: _Targets) -> Any:
    squares = reach * reach * splat(np.float32(targets.ring_factor * GROW))
    within = minimum(maximum(squares, splat(np.float32(1))), splat(np.float32(2.0 ** (_RINGS - 1))))
    return (labels << splat(np.int32(5))) + (to_bits(within) >> splat(np.int32(23))) + splat(np.int32(_RINGS - 127))
