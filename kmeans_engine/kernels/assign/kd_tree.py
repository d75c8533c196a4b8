"""A k-d tree of centroids, with which a tile skips most of them.

Points are taken in the tree's order, so that a tile's 16 lie close together. A leaf is skipped
when its box is further from each lane's point than that lane's second-best centroid. Rounding is
monotonic, so no score in that leaf would have been lower. Most leaves are ruled out sooner, against
a box around the whole tile.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import ZERO, no_ranks
from kmeans_engine.kernels.assign.tile import rank_centroids
from kmeans_engine.kernels.compiler.jit import inlined, unsigned
from kmeans_engine.kernels.simd.lanes import fma, from_bits, largest, lowest_bit, mask, maximum, smallest, splat
from kmeans_engine.kernels.simd.memory import load
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array

LEAF = 8  # centroids in a leaf
_QUADS = LEAF // 4


class Tree(NamedTuple):
    """The tree has no nodes: each split is stored at the first leaf of its right half, as for a binary search."""

    columns: Array  # by leaf: the column that is split
    thresholds: Array  # by leaf: a point above it goes right. It is infinite where the right half is empty
    boxes: Array  # (lowest, highest) x column x leaf
    positions: Array  # k: each cluster's place in the tree's order

    @classmethod
    def arranging(cls, ids: Array, centroids: Array, scale: Array) -> "Tree":
        """Build the tree, and put `ids` into its order."""
        k, d = centroids.shape
        leaves = 1 << ((k - 1) // LEAF).bit_length()
        boxes = np.empty((2, d, padded(leaves)), np.float32)
        boxes[0], boxes[1] = np.inf, -np.inf  # an empty leaf's box is infinitely far from any point
        tree = cls(np.zeros(leaves, np.uint32), np.full(leaves, np.inf), boxes, np.empty(k, np.uint32))
        size = leaves * LEAF
        while size > LEAF:  # split every node of one level across its widest column
            starts = np.arange(0, k, size)
            node = np.arange(k) // size
            members = centroids[ids[:k]]
            widths = np.maximum.reduceat(members, starts) - np.minimum.reduceat(members, starts)
            columns = (widths * scale).argmax(axis=1)
            values = members[np.arange(k), columns[node]]
            order = np.lexsort((values, node))
            ids[:k] = ids[order]
            values = values[order]
            size = size // 2
            middles = np.arange(size, k, 2 * size)
            tree.columns[middles // LEAF] = columns[: len(middles)]
            tree.thresholds[middles // LEAF] = (values[middles - 1] + values[middles]) / 2
        tree.positions[ids[:k]] = np.arange(k)
        return tree


@inlined
def fit_box(quads: Array, k: int, leaf: int, boxes: Array) -> None:
    """Put a box around the centroids of a leaf."""
    for j in range(boxes.shape[1]):
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for position in range(leaf * LEAF, min(k, leaf * LEAF + LEAF)):
            value = quads[position // 4, j, position % 4]
            low, high = min(low, value), max(high, value)
        boxes[0, j, leaf] = low
        boxes[1, j, leaf] = high


@inlined
def sort_by_home(points: Array, rows: Array, labels: Array, count: int, tree: Tree, lists: Array) -> Any:
    """A counting sort of `rows[:count]` into the tree's order. Returns them and their homes, as rows of `lists`.

    A row's *home* is the position of its centroid or, before it has one, of the leaf that it falls in.
    """
    ordered = lists[0]
    sorted_homes = lists[1]
    homes = lists[2]
    starts = lists[3]
    k = len(tree.positions)
    labelled = labels[rows[0]] >= 0
    for at in range(count):
        homes[at] = tree.positions[np.uint32(max(labels[rows[at]], 0))] if labelled else 0
    step = 0 if labelled else len(tree.columns) // 2 * LEAF
    while step >= LEAF:
        for at in range(count):
            split = np.uint32(homes[at] + step) // np.uint32(LEAF)
            homes[at] += step * (points[rows[at], tree.columns[split]] > tree.thresholds[split])
        step //= 2
    for position in range(k + 1):
        starts[position] = 0
    for at in range(count):
        starts[homes[at] + 1] += 1
    for position in range(k):
        starts[position + 1] += starts[position]
    for at in range(count):
        home = homes[at]
        row = rows[at]
        to = starts[home]
        ordered[to] = row
        sorted_homes[to] = home
        starts[home] = to + 1
    return ordered, sorted_homes


@inlined
def rank_nearby(tile: Array, quads: Array, ids: Array, boxes: Array, k: int, low: int, high: int) -> Any:
    """Rank the leaves from `low` to `high`, where the tile's points are at home, then the others that could matter.

    Returns the ranks, and how many centroids were scored.
    """
    _, d, leaves = boxes.shape
    no_prefetch = (tile, 0, 0)
    ranks = rank_centroids(tile, quads, ids, low * _QUADS, high * _QUADS, no_ranks(), no_prefetch)
    scored = min(high * LEAF, k) - low * LEAF
    for j in range(d):  # the tile's two spare vectors get the box around its points
        y = load(tile, j * LANES)
        tile[d, j] = smallest(y)
        tile[d + 1, j] = largest(y)
    reach = from_bits(splat(largest(ranks[1])))  # the highest second-best score of any lane
    for first in range(0, leaves, LANES):
        squares = splat(ZERO)
        for j in range(d):
            before = load(boxes, j * leaves + first) - splat(tile[d + 1, j])
            squares = _add_gap(squares, before, splat(tile[d, j]) - load(boxes, (d + j) * leaves + first))
        near = mask(squares <= reach)
        while near:
            leaf = first + lowest_bit(near)
            near &= near - 1
            if (
                (leaf < low or leaf >= high)
                and leaf * LEAF < len(ids)
                and (d < 4 or _matters(leaf, tile, boxes, ranks))
            ):
                ranks = rank_centroids(tile, quads, ids, leaf * _QUADS, (leaf + 1) * _QUADS, ranks, no_prefetch)
                scored += min(LEAF, k - leaf * LEAF)
                reach = from_bits(splat(largest(ranks[1])))
                near &= mask(squares <= reach)
    return ranks, scored


@inlined
def _matters(leaf: int, tile: Array, boxes: Array, ranks: Any) -> bool:
    """Whether a leaf's box is as near to some lane's point as that lane's second-best centroid."""
    squares = splat(ZERO)
    at = unsigned(leaf)
    for j in range(boxes.shape[1]):
        y = load(tile, j * LANES)
        squares = _add_gap(squares, splat(boxes[0, j, at]) - y, y - splat(boxes[1, j, at]))
    return bool(mask(squares <= from_bits(ranks[1])))


@inlined
def _add_gap(squares: Any, before: Any, after: Any) -> Any:
    """Add one column of a squared distance to a box, given how far the point lies before and after it."""
    gap = maximum(maximum(before, after), splat(ZERO))
    return fma(gap, gap, squares)
