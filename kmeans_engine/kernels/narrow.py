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

**Between passes** the slack loses the shift of the point's own centroid and the largest shift of
any other (Hamerly 2010, "Making k-means even faster"). While some is left, the label stands.

**Many centroids** are kept in the order of a k-d tree. Points are then taken in that order too,
so that a tile's 16 lie close together, and a leaf is skipped when its box is further from the
tile's box than every lane's runner-up. Rounding is monotonic, so no score in that leaf is lower.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.distance import nearest_two, quick_square
from kmeans_engine.kernels.jit import Array, inlined, kernel
from kmeans_engine.kernels.lanes import (
    LANES,
    fma,
    from_bits,
    gather,
    largest,
    load,
    lowest_bit,
    mask,
    maximum,
    minimum,
    scatter,
    smallest,
    splat,
    sqrt,
    store,
    to_bits,
    to_float32,
    where,
)
from kmeans_engine.kernels.screen import GROW, ROUNDING, SHRINK, Frame, Moves, Screen, keep_moved, padded

LEAF = 8
_ZERO, _FAR, _FLOOR = np.float32(0), np.float32(2.0**120), np.float32(2.0**-50)


class _Targets(NamedTuple):
    """The centroids as the kernel reads them, padded with infinitely distant ones to whole leaves."""

    ids: Array  # the cluster at each position
    coordinates: Array  # position x column, in the frame
    loss: Array  # what a slack loses in this pass, by label + 1


class _Tree(NamedTuple):
    """A k-d tree as a binary search: the split whose right half starts at a leaf is stored at that leaf."""

    columns: Array
    thresholds: Array
    boxes: Array  # (lowest, highest) x column x leaf
    positions: Array  # by cluster


class NarrowScreen(Screen):
    """Scores doubtful points against all centroids."""

    def __init__(self, centroids: Array, frame: Frame) -> None:
        k, d = centroids.shape
        self._frame, self._centroids = frame, centroids
        ids = np.arange(padded(k, LEAF), dtype=np.int32)
        self._targets = _Targets(ids, np.empty((len(ids), d), np.float32), np.empty(k + 1, np.float32))
        self._arrange()
        self.aim(centroids)

    def _arrange(self) -> None:
        """Choose the order of the centroids."""

    def aim(self, centroids: Array) -> None:
        _aim(self._centroids, centroids, self._frame, self._targets)
        self._centroids = centroids

    def new_bounds(self, rows: int) -> Array:
        return np.zeros(rows, np.float32)

    def assign(self, points: Array, labels: Array, bounds: Array) -> Moves:
        n, d = points.shape
        rows, previous = np.empty(n + LANES, np.uint32), np.empty(n + LANES, np.int32)
        tile, (tree, lists) = np.empty((d + 2, LANES), np.float32), self._tree_for(n)
        moved = _assign(
            points, labels, bounds, self._centroids, self._frame, self._targets, rows, previous, tile, tree, lists
        )
        return Moves(rows[:moved], previous[:moved])

    def _tree_for(self, rows: int) -> tuple[_Tree | None, Array | None]:
        return None, None


class TreeScreen(NarrowScreen):
    """Scores doubtful points against the centroids around them. For 16 columns at most."""

    def _arrange(self) -> None:
        k, d = self._centroids.shape
        ids, leaves = self._targets.ids, 1 << ((k - 1) // LEAF).bit_length()
        boxes = np.empty((2, d, padded(leaves)), np.float32)
        self._tree = _Tree(np.zeros(leaves, np.uint32), np.full(leaves, np.inf), boxes, np.empty(k, np.uint32))
        size = leaves * LEAF
        while size > LEAF:  # split every node of one level across its widest column
            starts, node = np.arange(0, k, size), np.arange(k) // size
            members = self._centroids[ids[:k]]
            widths = np.maximum.reduceat(members, starts) - np.minimum.reduceat(members, starts)
            columns = (widths * self._frame.scale).argmax(axis=1)
            values = members[np.arange(k), columns[node]]
            order = np.lexsort((values, node))
            ids[:k], values, size = ids[order], values[order], size // 2
            middles = np.arange(size, k, 2 * size)
            self._tree.columns[middles // LEAF] = columns[: len(middles)]
            self._tree.thresholds[middles // LEAF] = (values[middles - 1] + values[middles]) / 2
        self._tree.positions[ids[:k]] = np.arange(k)

    def aim(self, centroids: Array) -> None:
        super().aim(centroids)
        _fit_boxes(self._targets.coordinates, len(centroids), self._tree.boxes)

    def _tree_for(self, rows: int) -> tuple[_Tree, Array]:
        return self._tree, np.empty((4, max(rows, len(self._targets.ids)) + LANES), np.uint32)


@kernel
def _aim(old: Array, new: Array, frame: Frame, targets: _Targets) -> None:
    k, d = new.shape
    longest, runner_up = 0.0, 0.0
    for position in range(len(targets.ids)):
        cluster = np.int64(targets.ids[position])
        for j in range(d):
            value = (new[cluster, j] - frame.origin[j]) * frame.stretch[j] if position < k else np.inf
            targets.coordinates[position, j] = value
        if position < k:
            shift = np.float32(math.sqrt(quick_square(old, cluster, new, cluster, frame.scale)) * frame.unit)
            targets.loss[cluster + 1] = shift
            if shift > longest:
                longest, runner_up = shift, longest
            elif shift > runner_up:
                runner_up = shift
    targets.loss[0] = 0
    for at in range(1, k + 1):
        shift = targets.loss[at]
        targets.loss[at] = (shift + (runner_up if shift == longest else longest)) * GROW + _FLOOR


@kernel
def _fit_boxes(coordinates: Array, k: int, boxes: Array) -> None:
    for j in range(boxes.shape[1]):
        for leaf in range(boxes.shape[2]):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for position in range(leaf * LEAF, min(k, leaf * LEAF + LEAF)):
                low, high = min(low, coordinates[position, j]), max(high, coordinates[position, j])
            boxes[0, j, leaf], boxes[1, j, leaf] = low, high


@kernel
def _assign(
    points: Array,
    labels: Array,
    slack: Array,
    centroids: Array,
    frame: Frame,
    targets: _Targets,
    rows: Array,
    previous: Array,
    tile: Array,
    tree: _Tree | None,
    lists: Any,
) -> int:
    n, d = points.shape
    found = np.uint64(0)
    for row in range(n):
        left = slack[row] * SHRINK - targets.loss[np.uint32(labels[row] + 1)]
        slack[row], rows[found], previous[found] = left, row, labels[row]
        found += np.uint64(not left > _ZERO)
    count, queue = np.int64(found), rows
    if count == 0:
        return 0
    if tree is not None:
        queue, homes = _sort_by_home(points, rows, previous, count, tree, lists)
    for lane in range(LANES):
        queue[count + lane] = queue[count - 1]

    spare = np.float32((d + 32) * ROUNDING)
    below, above = splat(np.float32(1) - spare), splat(np.float32(1) + spare)
    for first in range(0, count, LANES):
        norms = splat(_ZERO)
        for j in range(d):
            y = to_float32((gather(points, queue, first, d, j) - splat(frame.origin[j])) * splat(frame.stretch[j]))
            store(tile, j * LANES, y)
            norms = fma(y, y, norms)
        ranks = to_bits(splat(_FAR)), to_bits(splat(_FAR)), splat(np.int32(0))
        if tree is None:
            ranks = _score(tile, targets, 0, len(centroids), ranks)
        else:
            ranks = _score_nearby(tile, targets, tree.boxes, homes[first], homes[min(first + 15, count - 1)], ranks)
        margin = fma(sqrt(norms), splat(np.float32(16 * ROUNDING)), splat(_FLOOR))
        gaps = sqrt(from_bits(ranks[1])) * below - fma(sqrt(from_bits(ranks[0])), above, margin)
        scatter(slack, queue, first, gaps)
        scatter(labels, queue, first, ranks[2])
        ties = mask(splat(_ZERO) < gaps) ^ 0xFFFF
        while ties:
            row = np.int64(queue[first + lowest_bit(ties)])
            labels[row], best, second = nearest_two(points, row, centroids, frame.scale)
            slack[row] = (math.sqrt(second) * SHRINK - math.sqrt(best) * GROW) * frame.unit - _FLOOR
            ties &= ties - 1
    return keep_moved(labels, rows, previous, count)


@inlined
def _score(tile: Array, targets: _Targets, start: int, stop: int, ranks: Any) -> Any:
    """Rank the centroids at these positions, four at a time, among each lane's best two so far."""
    z, ids = targets.coordinates, targets.ids
    for position in range(start, stop, 4):
        at = np.uint32(position)
        s0 = s1 = s2 = s3 = splat(_ZERO)
        for j in range(z.shape[1]):
            y = load(tile, j * LANES)
            g0, g1 = y - splat(z[at, j]), y - splat(z[at + 1, j])
            s0, s1 = fma(g0, g0, s0), fma(g1, g1, s1)
            g2, g3 = y - splat(z[at + 2, j]), y - splat(z[at + 3, j])
            s2, s3 = fma(g2, g2, s2), fma(g3, g3, s3)
        ranks = _rank(_rank(_rank(_rank(ranks, s0, ids[at]), s1, ids[at + 1]), s2, ids[at + 2]), s3, ids[at + 3])
    return ranks


@inlined
def _rank(ranks: Any, score: Any, cluster: int) -> Any:
    """The best and second scores, as bits because integers compare faster, and the label."""
    best, second, label = ranks
    bits = to_bits(score)
    return minimum(bits, best), minimum(maximum(bits, best), second), where(bits < best, splat(cluster), label)


@inlined
def _score_nearby(tile: Array, targets: _Targets, boxes: Array, first_home: int, last_home: int, ranks: Any) -> Any:
    """Rank the leaves that the tile's points are at home in, then the others that could matter."""
    _, d, slots = boxes.shape
    low, high = np.int64(first_home) // LEAF, np.int64(last_home) // LEAF + 1
    ranks = _score(tile, targets, low * LEAF, high * LEAF, ranks)
    for j in range(d):
        y = load(tile, j * LANES)
        tile[d, j], tile[d + 1, j] = smallest(y), largest(y)
    reach = from_bits(splat(largest(ranks[1])))
    for first in range(0, slots, LANES):
        squares = splat(_ZERO)
        for j in range(d):
            before = load(boxes, j * slots + first) - splat(tile[d + 1, j])
            after = splat(tile[d, j]) - load(boxes, (d + j) * slots + first)
            gap = maximum(maximum(before, after), splat(_ZERO))
            squares = fma(gap, gap, squares)
        near = mask(squares <= reach)
        while near:
            leaf = first + lowest_bit(near)
            near &= near - 1
            if (leaf < low or leaf >= high) and leaf * LEAF < len(targets.ids):
                ranks = _score(tile, targets, leaf * LEAF, leaf * LEAF + LEAF, ranks)
                reach = from_bits(splat(largest(ranks[1])))
                near &= mask(squares <= reach)
    return ranks


@inlined
def _sort_by_home(
    points: Array, rows: Array, labels: Array, count: int, tree: _Tree, lists: Array
) -> tuple[Array, Array]:
    """The rows in the tree's order, and their homes: the position of their label, or else their leaf."""
    queue, sorted_homes, homes, starts = lists[0], lists[1], lists[2], lists[3]
    k = len(tree.positions)
    for position in range(k + 1):
        starts[position] = 0
    for at in range(count):
        if labels[at] >= 0:
            homes[at] = tree.positions[np.uint32(labels[at])]
        else:
            leaf, step = np.uint64(0), np.uint64(len(tree.columns) >> 1)
            while step:
                split = leaf + step
                leaf += step * np.uint64(points[rows[at], tree.columns[split]] > tree.thresholds[split])
                step >>= np.uint64(1)
            homes[at] = leaf * np.uint64(LEAF)
        starts[homes[at] + 1] += 1
    for position in range(k):
        starts[position + 1] += starts[position]
    for at in range(count):
        home = homes[at]
        queue[starts[home]], sorted_homes[starts[home]] = rows[at], home
        starts[home] += 1
    return queue, sorted_homes
