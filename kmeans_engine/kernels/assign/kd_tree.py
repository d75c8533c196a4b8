"""A k-d tree of centroids, kept as boxes: 16 centroids to a leaf, and 16 boxes to a *node* of the level above.

A centroid or a point enters as its *place*: its float32 coordinates, rescaled or projected. A point is measured
against the 16 boxes of a node at once, or the 16 centroids of a leaf. Rounding is monotonic, so no centroid scores
lower than a box around it. The tree is arranged once; as the centroids move, only the boxes follow.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.arranging import arranged, positions_of
from kmeans_engine.kernels.assign.screen import INFINITY, ZERO
from kmeans_engine.kernels.compiler.jit import inlined, unsigned
from kmeans_engine.kernels.simd.lanes import (
    fma,
    largest,
    maximum,
    minimum,
    smallest,
    splat,
    where,
)
from kmeans_engine.kernels.simd.memory import aligned, load, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES
from kmeans_engine.runtime.types import Array

SLOT_SHIFT = 24
"""A *pair* is a slot, shifted by this many bits, plus a leaf or a node of some level."""

INDEX = (1 << SLOT_SHIFT) - 1

_TOP_NODES = 4  # up to so many, measuring all the nodes of a level takes less time than one more level


class Tree(NamedTuple):
    ids: Array  # k: the cluster at each position
    positions: Array  # k + 1, by label + 1: zero for no label
    leaves: Array  # leaf x column x lane, padded with infinitely distant centroids
    boxes: Array  # node x boxed column x (lowest, highest) x lane, from the level of the leaves up
    starts: Array  # by level, and one more: its first node
    counts: Array  # by level: its boxes

    @classmethod
    def arranging(cls, places: Array, columns: int, boxed: int) -> "Tree":
        """For centroids at these places, padded to whole vectors. Boxes cover the first `boxed` of the `columns`."""
        k = len(places)
        counts = [-(-k // LANES)]
        while counts[-1] > _TOP_NODES * LANES:
            counts.append(-(-counts[-1] // LANES))
        starts = np.cumsum([0, *(-(-count // LANES) for count in counts)])
        ids = arranged(places, LANES, LANES ** len(counts), boxed)
        boxes = aligned(starts[-1], boxed, 2, LANES)
        boxes.fill(np.inf)
        return cls(ids, positions_of(ids), aligned(counts[0], columns, LANES), boxes, starts, np.array(counts))


@inlined
def fill_leaf(tree: Tree, leaf: int, places: Array) -> None:
    """Take the places of a leaf's centroids, and put a box around them."""
    size = min(LANES, len(tree.ids) - leaf * LANES)
    for j in range(tree.leaves.shape[1]):
        for at in range(LANES):
            tree.leaves[leaf, j, at] = places[at, j] if at < size else INFINITY
    for j in range(tree.boxes.shape[1]):
        column = load(tree.leaves[leaf, j], 0)
        _fit_box(tree, leaf, j, column, column, size)


@inlined
def fit_upper_boxes(tree: Tree) -> None:
    """Once every leaf is filled, put a box around each node below the top."""
    for level in range(len(tree.counts) - 1):
        for node in range(tree.counts[level + 1]):
            size = min(LANES, tree.counts[level] - node * LANES)
            for j in range(tree.boxes.shape[1]):
                sides = tree.boxes[tree.starts[level] + node, j]
                _fit_box(tree, tree.starts[level + 1] * LANES + node, j, load(sides, 0), load(sides, LANES), size)


@inlined
def _fit_box(tree: Tree, box: int, j: int, lows: Any, highs: Any, size: int) -> None:
    present = load(LANE_NUMBERS, 0) < splat(np.int32(size))
    tree.boxes[box // LANES, j, 0, box % LANES] = smallest(lows)
    tree.boxes[box // LANES, j, 1, box % LANES] = largest(where(present, highs, splat(-INFINITY)))


@inlined
def score_leaves(tree: Tree, places: Array, pairs: Array, count: int, squares: Array) -> None:
    """Fill the rows of `squares` for the first pairs of slots and leaves. Up to three more rows are spoilt."""
    _score(tree.leaves, places, pairs, count, squares)


@inlined
def score_nodes(tree: Tree, level: int, places: Array, pairs: Array, count: int, squares: Array) -> None:
    """The same for pairs of slots and nodes of this level."""
    _score(tree.boxes[tree.starts[level] :], places, pairs, count, squares)


@inlined
def _score(table: Array, places: Array, pairs: Array, count: int, squares: Array) -> None:
    for at in range(0, count, 4):
        a, b, c, d = _four(table, places, pairs, at, count)
        sum_a = sum_b = sum_c = sum_d = splat(ZERO)
        for j in range(table.shape[1]):
            sum_a = _add_gap(sum_a, a, j)
            sum_b = _add_gap(sum_b, b, j)
            sum_c = _add_gap(sum_c, c, j)
            sum_d = _add_gap(sum_d, d, j)
        store(squares, at * LANES, sum_a)
        store(squares, (at + 1) * LANES, sum_b)
        store(squares, (at + 2) * LANES, sum_c)
        store(squares, (at + 3) * LANES, sum_d)


@inlined
def _four(table: Array, places: Array, pairs: Array, at: int, stop: int) -> Any:
    """For each of four pairs, its slot's place and its part of the table. The last pair stands in for any past it."""
    a = pairs[unsigned(at)]
    b = pairs[unsigned(min(at + 1, stop - 1))]
    c = pairs[unsigned(min(at + 2, stop - 1))]
    d = pairs[unsigned(min(at + 3, stop - 1))]
    return (
        (places[unsigned(a >> SLOT_SHIFT)], table[unsigned(a & INDEX)]),
        (places[unsigned(b >> SLOT_SHIFT)], table[unsigned(b & INDEX)]),
        (places[unsigned(c >> SLOT_SHIFT)], table[unsigned(c & INDEX)]),
        (places[unsigned(d >> SLOT_SHIFT)], table[unsigned(d & INDEX)]),
    )


@inlined
def _add_gap(squares: Any, pair: Any, j: int) -> Any:
    """In one column, from a place to a leaf's centroids or to a node's boxes. The part's type decides which."""
    place, part = pair
    y = splat(place[unsigned(j)])
    if part.ndim == 2:
        nearest = load(part, j * LANES)
    else:
        nearest = minimum(maximum(y, load(part, 2 * j * LANES)), load(part, (2 * j + 1) * LANES))
    gaps = nearest - y
    return fma(gaps, gaps, squares)
