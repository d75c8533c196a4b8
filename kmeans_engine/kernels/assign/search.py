"""Searching the k-d tree for a batch of points, each in a *slot*.

A point first finds its *home*, a leaf that is likely to hold its nearest centroid. The best there sets its *reach*,
the highest score that can matter. Then the boxes within reach are followed down, a level at a time, to a list of pairs
of slots and leaves. Each step runs through a flat list, so no branch depends on how a search goes.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.kd_tree import INDEX, SLOT_SHIFT, Tree, score_leaves, score_nodes
from kmeans_engine.kernels.assign.screen import FAR, append_lanes
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.simd.lanes import evens_and_odds, mask, maximum, minimum, splat, where
from kmeans_engine.kernels.simd.memory import load, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.runtime.types import Array

SLOTS = 48
"""Whole vectors, and whole strips."""

_FAR_BITS = int(FAR.view(np.int32))


class Ranks(NamedTuple):
    """For each slot and lane, the two lowest scores so far, and whose the lowest is.

    Once they are *folded*, each table starts with the result for each slot.
    """

    best: Array
    second: Array
    winners: Array


class Search(NamedTuple):
    """A thread's scratch."""

    places: Array  # slot x padded column
    reaches: Array  # by slot: FAR at most, so that no padding is within reach
    tops: Array  # the pairs of each slot with each node of the top level
    top_squares: Array  # top pair x lane
    nodes: Array  # 2 x pair: those of one lower level, and of the next
    node_squares: Array  # pair x lane
    pairs: Array  # of slots and leaves, in the order of the slots
    squares: Array  # pair x lane: the scores of that leaf's centroids
    lasts: Array  # by slot: its last pair
    ranks: Ranks

    @classmethod
    def pattern(cls, tree: Tree, rows: int) -> "Search":
        """For a pass over this many rows. There is room for each slot to reach every leaf."""
        slots = min(SLOTS, rows)
        leaves, columns, _ = tree.leaves.shape
        tops = SLOTS * (tree.starts[-1] - tree.starts[-2]) + LANES
        nodes = slots * (tree.counts[1] if len(tree.counts) > 1 else 0) + 2 * LANES
        pairs = slots * leaves + 2 * LANES
        return cls(
            shaped(SLOTS, padded(columns)),
            shaped(SLOTS),
            shaped(tops, dtype=np.int32),
            shaped(tops, LANES),
            shaped(2, nodes, dtype=np.int32),
            shaped(nodes, LANES),
            shaped(pairs, dtype=np.int32),
            shaped(pairs, LANES),
            shaped(SLOTS, dtype=np.int32),
            Ranks(shaped(SLOTS * LANES), shaped(SLOTS * LANES), shaped(SLOTS * LANES, dtype=np.int32)),
        )


@inlined
def list_tops(tree: Tree, search: Search) -> int:
    """Before any search. Returns the number of nodes in the top level."""
    width = tree.starts[-1] - tree.starts[-2]
    for slot in range(SLOTS):
        for node in range(width):
            search.tops[slot * width + node] = (slot << SLOT_SHIFT) + node
    return signed(width)


@inlined
def score_tops(tree: Tree, search: Search, size: int, width: int) -> None:
    score_nodes(tree, len(tree.counts) - 1, search.places, search.tops, size * width, search.top_squares)


@inlined
def find_homes(tree: Tree, search: Search, size: int, width: int) -> None:
    """Follow the nearest box down from the top. The folded winners are then the homes."""
    top = len(tree.counts) - 1
    _rank(search, search.tops, search.top_squares, size * width, size, tree.counts[top])
    for level in range(top - 1, -1, -1):
        _pair_with_winners(search, size)
        score_nodes(tree, level, search.places, search.pairs, size, search.node_squares)
        _rank(search, search.pairs, search.node_squares, size, size, tree.counts[level])


@inlined
def rank_homes(tree: Tree, search: Search, size: int) -> None:
    """Rank the centroids of each slot's home, given the homes as the folded winners."""
    _pair_with_winners(search, size)
    score_leaves(tree, search.places, search.pairs, size, search.squares)
    _rank(search, search.pairs, search.squares, size, size, len(tree.ids))


@inlined
def rank_within_reach(tree: Tree, search: Search, size: int, width: int) -> tuple[int, int]:
    """Rank the centroids of the leaves within each slot's reach. Returns how many leaves and nodes that took."""
    pairs, squares, count = search.tops, search.top_squares, size * width
    nodes = count
    for level in range(len(tree.counts) - 1, 0, -1):
        count = _open_boxes(search, pairs, squares, count, search.nodes[level & 1])
        pairs, squares = search.nodes[level & 1], search.node_squares
        score_nodes(tree, level - 1, search.places, pairs, count, squares)
        nodes += count
    count = _open_boxes(search, pairs, squares, count, search.pairs)
    score_leaves(tree, search.places, search.pairs, count, search.squares)
    _rank(search, search.pairs, search.squares, count, size, len(tree.ids))
    return count, nodes


@inlined
def _pair_with_winners(search: Search, size: int) -> None:
    for slot in range(0, size, LANES):
        slots = (load(LANE_NUMBERS, 0) + splat(np.int32(slot))) * splat(np.int32(1 << SLOT_SHIFT))
        store(search.pairs, slot, slots + load(search.ranks.winners, slot))


@inlined
def _open_boxes(search: Search, pairs: Array, squares: Array, count: int, opened: Array) -> int:
    """List the boxes of these scored pairs that are within reach. Returns their count."""
    listed = signed(0)
    for at in range(count):
        pair = signed(pairs[unsigned(at)])
        within = load(squares, at * LANES) <= splat(search.reaches[unsigned(pair >> SLOT_SHIFT)])
        listed = append_lanes(opened, listed, pair + (pair & INDEX) * (LANES - 1), mask(within), LANES)
    return listed


@inlined
def _rank(search: Search, pairs: Array, squares: Array, count: int, size: int, members: int) -> None:
    """Rank scored pairs, and fold the ranks. The pairs are in the order of their slots, so the last store holds."""
    ranks = search.ranks
    best = second = splat(FAR)
    winners = splat(np.int32(0))
    last = signed(-1)
    for at in range(count):
        pair = signed(pairs[unsigned(at)])
        slot = pair >> SLOT_SHIFT
        floor = splat(
            np.int32(_FAR_BITS * (slot != last)).view(np.float32)
        )  # raises the ranks of an earlier slot out of the way
        best, second = maximum(best, floor), maximum(second, floor)
        scores = load(squares, at * LANES)
        winners = where(scores < best, load(LANE_NUMBERS, 0) + splat(np.int32((pair & INDEX) * LANES)), winners)
        second = minimum(maximum(scores, best), second)
        best = minimum(scores, best)
        store(ranks.best, slot * LANES, best)
        store(ranks.second, slot * LANES, second)
        store(ranks.winners, slot * LANES, winners)
        search.lasts[unsigned(slot)] = at
        last = slot
    _fold(ranks, size, members)


@inlined
def _fold(ranks: Ranks, size: int, count: int) -> None:
    """Merge neighbouring lanes, four times over. No winner is left at `count` or above, as padding is."""
    stop = (size + LANES - 1) // LANES * LANES * LANES
    for _ in range(4):
        stop //= 2
        for at in range(0, stop, LANES):
            best, other = evens_and_odds(load(ranks.best, 2 * at), load(ranks.best, 2 * at + LANES))
            seconds = evens_and_odds(load(ranks.second, 2 * at), load(ranks.second, 2 * at + LANES))
            winners = evens_and_odds(load(ranks.winners, 2 * at), load(ranks.winners, 2 * at + LANES))
            store(ranks.winners, at, where(other < best, winners[1], winners[0]))
            store(ranks.second, at, minimum(maximum(other, best), minimum(seconds[0], seconds[1])))
            store(ranks.best, at, minimum(other, best))
    for at in range(0, size, LANES):
        store(ranks.winners, at, minimum(load(ranks.winners, at), splat(np.int32(count - 1))))
