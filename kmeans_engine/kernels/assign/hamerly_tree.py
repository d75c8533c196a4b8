"""Hamerly's method with a k-d tree: the screen for many centroids, where the data has few directions that matter.

`search.py` finds the centroids around each doubtful point, and `reaches.py` has the error bounds.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.kd_tree import Tree, fill_leaf, fit_upper_boxes
from kmeans_engine.kernels.assign.places import all_places, place
from kmeans_engine.kernels.assign.projection import Axes, Projector
from kmeans_engine.kernels.assign.reaches import Slots, Targets, set_reaches, settle_tie, take_winners
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import Screen, first_bits, owner_of
from kmeans_engine.kernels.assign.search import (
    SLOTS,
    Search,
    find_homes,
    list_tops,
    rank_homes,
    rank_within_reach,
    score_tops,
)
from kmeans_engine.kernels.assign.slack import Losses, find_doubtful, note_shift, renew
from kmeans_engine.kernels.blocks import ROWS, SIZE, Blocks, bring, places_of
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, part_of, parts_for, room_of
from kmeans_engine.kernels.rows import stored
from kmeans_engine.kernels.simd.dots import STRIP
from kmeans_engine.kernels.simd.fetching import fetch_short, plan_fetching, whereabouts
from kmeans_engine.kernels.simd.lanes import (
    lowest_bit,
)
from kmeans_engine.kernels.simd.memory import load, shaped, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array

LEAVES, NODES, RECHECKS = range(3)
"""What a block's last pass came to."""


class _Bounds(NamedTuple):
    slacks: Array  # block x row
    tallies: Array  # block x 3


class TreeHamerly(Screen):
    """`rows` is how many points will keep bounds."""

    def __init__(self, centroids: Array, rescaling: Rescaling, rows: int, axes: Axes) -> None:
        super().__init__(centroids)
        k, d = centroids.shape
        self._losses = Losses.empty(k, rescaling, rows)
        self._projector = Projector.pattern(SLOTS, d if axes.columns else 1)
        places = all_places(centroids, rescaling, axes, self._projector)
        tree = Tree.arranging(places, axes.columns or d, boxed=LANES if axes.columns else d)
        self._targets = Targets.of(centroids, rescaling, axes, tree, keeps_slacks=rows > 0)

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        tree = self._targets.tree
        parts = min(parts_for(3 * centroids.size, workers), len(tree.leaves))
        rooms = Rooms.like((self._projector, shaped(SLOTS, padded(tree.leaves.shape[1])), shaped(SLOTS)), workers)
        steps = [Step(_aim(centroids, self._targets, self._losses, rooms, parts), parts)]
        if len(tree.counts) > 1:
            steps.append(Step(_fit_upper_boxes(tree)))
        if centroids is not self.centroids:
            steps.append(self._losses.setting(self.centroids, self._targets.rescaling, workers))
        return steps

    def new_bounds(self, blocks: int, rows: int) -> _Bounds:
        return _Bounds(np.empty((blocks, rows), np.float32), np.zeros((blocks, 3), np.int64))

    def labelling(self, blocks: Blocks, labels: Array, bounds: _Bounds, workers: int) -> Job:
        rows = shaped(blocks.cut[SIZE] + 2 * LANES, dtype=np.uint32)
        pattern = Search.pattern(self._targets.tree, blocks.cut[ROWS]), self._projector, Slots.pattern(), rows
        return _assign(blocks, labels, bounds, self._targets, self._losses, Rooms.like(pattern, workers))


@job
def _aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    targets: Targets,  # updated: its centroids, the last and then these, and one part of the tree's leaves
    losses: Losses,  # written: `shifts`
    rooms: Rooms,  # scratch: a `Projector`, places and norms
    parts: int,  # read
) -> int:
    room, places, norms = room_of(rooms, worker)
    tree = targets.tree
    first, stop = part_of(len(tree.leaves), part, parts)
    for leaf in range(first, stop):
        ids = tree.ids[leaf * LANES : (leaf + 1) * LANES]
        for at in range(len(ids)):
            note_shift(centroids, targets.centroids, signed(ids[at]), targets.rescaling, losses)
        place(centroids, ids, len(ids), targets.rescaling, targets.axes, room, places, norms)
        fill_leaf(tree, leaf, places)
    return 0


@job
def _fit_upper_boxes(
    block: int,
    worker: int,
    tree: Tree,  # written: `boxes` above those of the leaves
) -> int:
    fit_upper_boxes(tree)
    return 0


@job
def _assign(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    all_labels: Array,  # updated: n
    bounds: _Bounds,  # updated: each block's, or each worker's
    targets: Targets,  # read
    losses: Losses,  # read
    rooms: Rooms,  # scratch: a `Search`, a `Projector`, `Slots` and a list of rows
) -> int:
    """Bring a block's labels and slacks up to date. Returns how many distances were worked out."""
    start, stop, points = places_of(blocks, block, worker)
    labels = all_labels[start:stop]
    own = owner_of(len(bounds.slacks), blocks, block, worker)
    kept = bounds.slacks[own], labels
    search, room, slots, listed = room_of(rooms, worker)
    tree, axes = targets.tree, targets.axes
    labelled = labels[0] >= 0
    count = find_doubtful(kept[0], labels, losses, listed)
    location = whereabouts(stored(points))
    width = list_tops(tree, search) if count else 0
    leaves = nodes = 0
    rechecks = count if len(axes.codes) else 0  # under a projection, each reach takes one
    for first in range(0, count, SLOTS):
        rows = listed[first:]
        size = min(SLOTS, count - first)
        following = min(2 * SLOTS, count - first)
        bring(blocks, block, worker, rows, size)
        fetch_short(location, rows, SLOTS, following)
        if len(axes.codes):
            plan_fetching(location, rows, SLOTS, following, SLOTS // STRIP * axes.codes.size // LANES, room.fetching)
        place(points, rows, size, targets.rescaling, axes, room, search.places, slots.margins)
        score_tops(tree, search, size, width)
        _rank_homes(labels, rows, size, labelled, width, tree, search, slots)
        set_reaches(points, rows, size, targets, search, slots)
        more_leaves, more_nodes = rank_within_reach(tree, search, size, width)
        leaves += size + more_leaves
        nodes += more_nodes
        for slot in range(0, size, LANES):
            ties = take_winners(slot, targets, search, slots) & first_bits(min(LANES, size - slot))
            while ties:
                tied = slot + lowest_bit(ties)
                ties &= ties - 1
                rechecks += settle_tie(points, signed(rows[tied]), tied, targets, search, slots)
            ranked = load(slots.labels, slot), load(slots.upper, slot), load(slots.lower, slot)
            renew(kept, rows, slot, min(LANES, size - slot), ranked, losses)
    bounds.tallies[own, LEAVES], bounds.tallies[own, NODES], bounds.tallies[own, RECHECKS] = leaves, nodes, rechecks
    return min(leaves * LANES, count * len(targets.centroids)) + rechecks


@inlined
def _rank_homes(
    labels: Array, rows: Array, size: int, labelled: bool, width: int, tree: Tree, search: Search, slots: Slots
) -> None:
    """A row's home is the leaf of its centroid. Without one, it is the nearest box, and the best there stands in."""
    if labelled:
        for slot in range(size):
            slots.positions[slot] = tree.positions[np.uint32(labels[rows[unsigned(slot)]] + 1)]
            search.ranks.winners[slot] = slots.positions[slot] // LANES
    else:
        find_homes(tree, search, size, width)
    rank_homes(tree, search, size)
    if not labelled:
        for slot in range(0, size, LANES):
            store(slots.positions, slot, load(search.ranks.winners, slot))
