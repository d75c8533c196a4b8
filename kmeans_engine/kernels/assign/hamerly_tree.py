"""Hamerly's method with a k-d tree: the screen for many centroids, where the data has few directions that matter.

Narrow rows enter the tree as they are, under the error bound of `hamerly_float32.py`. Wide ones are projected, so that
a score is only a bound below a square, and every centroid that scores within reach is measured in float64. In both,
with r the root of a score and D the true distance,

    D >= r (1 - p) - m,    and without a projection    D <= r (1 + p) + m.

A point's *margin* m is 3.1u|y| + 2^-50, and p is (columns + 32)u. A projection that moves a vector by a share e of its
norm moves the point by e|y| and the centroid by e(|y| + D), so it adds 2e|y| to m and e to p.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import FAR_POINT
from kmeans_engine.kernels.assign.hamerly_float32 import MARGIN
from kmeans_engine.kernels.assign.kd_tree import INDEX, SLOT_SHIFT, Tree, fill_leaf, fit_upper_boxes
from kmeans_engine.kernels.assign.places import place, place_all
from kmeans_engine.kernels.assign.projection import Axes, Projector
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import FAR, FLOOR, GROW, INFINITY, ROUNDING, SHRINK, Screen, first_bits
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
from kmeans_engine.kernels.blocks import SIZE, Blocks, bring, places_of
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.distance import contest, nearest_two, quick_square
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, part_of, parts_for, room_of
from kmeans_engine.kernels.rows import stored
from kmeans_engine.kernels.simd.dots import STRIP
from kmeans_engine.kernels.simd.fetching import fetch_short, plan_fetching, whereabouts
from kmeans_engine.kernels.simd.lanes import (
    fma,
    lane,
    lowest_bit,
    mask,
    minimum,
    smallest,
    splat,
    sqrt,
    to_float32,
    where,
)
from kmeans_engine.kernels.simd.memory import aligned, load, pick, shaped, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array

LEAVES, NODES, RECHECKS = range(3)
"""What a block's last pass came to."""


class _Targets(NamedTuple):
    centroids: Array  # k x d
    rescaling: Rescaling
    axes: Axes
    tree: Tree
    share: float  # of a point's norm, in its margin
    spare: float  # p
    leeway: float  # by this factor a search goes beyond the nearest centroid, which leaves room for a slack


class _Slots(NamedTuple):
    """What is known of each slot."""

    margins: Array  # m
    positions: Array  # of the centroid that sets its reach: its own, or the best of its home
    squares: Array  # under a projection, the square in float64 to that one
    upper: Array  # a bound above the distance to the nearest centroid so far
    lower: Array  # in the end, one below the distance to any other
    labels: Array  # in the end

    @classmethod
    def pattern(cls) -> "_Slots":
        kinds = np.float32, np.int32, np.float64, np.float32, np.float32, np.int32
        return cls(*(shaped(SLOTS, dtype=kind) for kind in kinds))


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
        columns = axes.columns or d
        error = axes.error if axes.columns else 0.0
        places = aligned(k + SLOTS, padded(columns))
        place_all(
            centroids,
            rescaling,
            axes,
            Rooms.like((self._projector, shaped(SLOTS), shaped(SLOTS, dtype=np.uint32)), 1),
            places,
        )
        tree = Tree.arranging(places[:k], columns, LANES if axes.columns else d)
        share, spare = float(MARGIN) + 2 * error, (columns + 32) * ROUNDING + error
        leeway = 1 + 5 / (columns + 2) if rows else 1.001  # in many columns, a little more reach takes in many leaves
        self._targets = _Targets(centroids, rescaling, axes, tree, share, spare, leeway)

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

    def labelling(self, blocks: Blocks, labels: Array, bounds: _Bounds, workers: int, *, kept: bool = True) -> Job:
        rows = shaped(blocks.cut[SIZE] + 2 * LANES, dtype=np.uint32)
        pattern = Search.pattern(self._targets.tree), self._projector, _Slots.pattern(), rows
        return _assign(blocks, labels, bounds, kept, self._targets, self._losses, Rooms.like(pattern, workers))


@job
def _aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    targets: _Targets,  # updated: its centroids, the last and then these, and one part of the tree's leaves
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
    by_block: bool,  # read: which of those
    targets: _Targets,  # read
    losses: Losses,  # read
    rooms: Rooms,  # scratch: a `Search`, a `Projector`, `_Slots` and a list of rows
) -> int:
    """Bring a block's labels and slacks up to date. Returns how many distances were worked out."""
    start, stop, points = places_of(blocks, block, worker)
    labels = all_labels[start:stop]
    own = block if by_block else worker
    kept = bounds.slacks[own], labels
    search, room, slots, listed = room_of(rooms, worker)
    tree, axes = targets.tree, targets.axes
    labelled = labels[0] >= 0
    count = find_doubtful(kept[0], labels, losses, listed)
    location = whereabouts(stored(points))
    width = list_tops(tree, search) if count else 0
    leaves = nodes = 0
    rechecks = count if len(axes.codes) else 0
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
        if labelled:
            for slot in range(size):
                slots.positions[slot] = tree.positions[np.uint32(labels[rows[unsigned(slot)]] + 1)]
        else:
            find_homes(tree, search, size, width)
        rank_homes(tree, search, size, slots.positions if labelled else search.ranks.winners, 4 * labelled)
        for slot in range(0, 0 if labelled else size, LANES):
            store(slots.positions, slot, load(search.ranks.winners, slot))
        _set_reaches(points, rows, size, targets, search, slots)
        scored = rank_within_reach(tree, search, size, width)
        leaves += size + scored[0]
        nodes += scored[1]
        for slot in range(0, size, LANES):
            ties = _take_winners(slot, targets, search, slots) & first_bits(min(LANES, size - slot))
            while ties:
                tied = slot + lowest_bit(ties)
                ties &= ties - 1
                rechecks += _settle_tie(points, signed(rows[tied]), tied, targets, search, slots)
            ranked = load(slots.labels, slot), load(slots.upper, slot), load(slots.lower, slot)
            renew(kept, rows, slot, min(LANES, size - slot), ranked, losses)
    bounds.tallies[own, LEAVES], bounds.tallies[own, NODES], bounds.tallies[own, RECHECKS] = leaves, nodes, rechecks
    return min(leaves * LANES, count * len(targets.centroids)) + rechecks


@inlined
def _set_reaches(points: Any, rows: Array, size: int, targets: _Targets, search: Search, slots: _Slots) -> None:
    """Once the homes are ranked. It turns the norms into margins too."""
    centroids, rescaling, axes, tree, share, _, leeway = targets
    for slot in range(size if len(axes.codes) else 0):
        cluster = signed(tree.ids[unsigned(slots.positions[slot])])
        slots.squares[slot] = quick_square(points, signed(rows[slot]), centroids, cluster, rescaling.scale)
    for slot in range(0, size, LANES):
        norms = load(slots.margins, slot)
        margins = where(norms < splat(FAR_POINT), fma(norms, splat(np.float32(share)), splat(FLOOR)), splat(INFINITY))
        if len(axes.codes):
            squares = to_float32(load(slots.squares, slot) * splat(rescaling.unit * rescaling.unit))
            upper = fma(sqrt(squares), splat(GROW), splat(FLOOR))
        else:
            upper = _upper(load(search.ranks.best, slot), margins, targets)
        reaches = _reach(upper * splat(np.float32(leeway)), margins, targets)
        store(slots.margins, slot, where(reaches < splat(FAR), margins, splat(INFINITY)))
        store(slots.upper, slot, upper)
        store(search.reaches, slot, reaches)


@inlined
def _upper(scores: Any, margins: Any, targets: _Targets) -> Any:
    return fma(sqrt(scores), splat(np.float32(1 + targets.spare)), margins)


@inlined
def _lower(scores: Any, margins: Any, targets: _Targets) -> Any:
    return sqrt(scores) * splat(np.float32(1 - targets.spare)) - margins


@inlined
def _reach(upper: Any, margins: Any, targets: _Targets) -> Any:
    """A centroid that scores above this is further away than `upper`, unless it is FAR."""
    roots = (upper + margins) * splat(np.float32(GROW / (1 - targets.spare)))
    return minimum(roots * roots, splat(FAR))


@inlined
def _take_winners(slot: int, targets: _Targets, search: Search, slots: _Slots) -> int:
    """Set the bounds of 16 slots from their ranks. Returns a bit for each that those leave in doubt."""
    best, second, winners = (
        load(search.ranks.best, slot),
        load(search.ranks.second, slot),
        load(search.ranks.winners, slot),
    )
    margins = load(slots.margins, slot)
    if len(targets.axes.codes):
        second = where(winners != load(slots.positions, slot), minimum(best, second), second)
    else:
        store(slots.upper, slot, _upper(best, margins, targets))
    store(slots.labels, slot, pick(targets.tree.ids, winners))
    store(slots.lower, slot, _lower(minimum(second, load(search.reaches, slot)), margins, targets))
    return ~mask(load(slots.upper, slot) < load(slots.lower, slot))


@inlined
def _settle_tie(points: Any, row: int, slot: int, targets: _Targets, search: Search, slots: _Slots) -> int:
    """Find a slot's nearest centroid in float64, and set its bounds from that. Returns how many were measured."""
    centroids, rescaling = targets.centroids, targets.rescaling
    if not search.reaches[slot] < FAR:
        found = nearest_two(points, row, centroids, rescaling.scale)
        lower, rechecked = FAR, len(centroids)
    else:
        found, lower, rechecked = _recheck(points, row, slot, targets, search, slots)
    label, best, second = found
    slots.labels[slot] = label
    slots.upper[slot] = math.sqrt(best) * rescaling.unit * GROW + FLOOR
    slots.lower[slot] = min(math.sqrt(second) * rescaling.unit * SHRINK - FLOOR, lower)
    return signed(rechecked)


@inlined
def _recheck(points: Any, row: int, slot: int, targets: _Targets, search: Search, slots: _Slots) -> Any:
    """Measure each centroid that scores within reach. The best-scoring one goes first, and shortens the reach.

    Returns what `contest` found, a bound below the distance to all the others, and how many were measured.
    """
    rescaling, axes, tree = targets.rescaling, targets.axes, targets.tree
    known = signed(slots.positions[slot]) if len(axes.codes) else -1
    found = (signed(tree.ids[known]), slots.squares[slot], np.inf) if known >= 0 else (-1, np.inf, np.inf)
    best = signed(search.ranks.winners[slot])
    if best != known:
        found = _measure(points, row, best, found, targets)
    rechecked = signed(best != known)
    margin = splat(slots.margins[slot])
    reach = splat(search.reaches[slot])
    lowest = reach
    reached = np.inf
    at = signed(search.lasts[slot])
    while at >= 0 and search.pairs[unsigned(at)] >> SLOT_SHIFT == slot:
        if found[1] < reached:
            reached = found[1]
            upper = splat(np.float32(math.sqrt(reached) * rescaling.unit * GROW + FLOOR))
            reach = minimum(_reach(upper, margin, targets), reach)
        scores = load(search.squares, at * LANES)
        lowest = minimum(where(scores <= reach, splat(FAR), scores), lowest)
        lanes = mask(scores <= reach)
        while lanes:
            position = (search.pairs[unsigned(at)] & INDEX) * LANES + lowest_bit(lanes)
            lanes &= lanes - 1
            if position != known and position != best:
                found = _measure(points, row, position, found, targets)
                rechecked += 1
        at -= 1
    return found, lane(_lower(splat(smallest(lowest)), margin, targets), 0), rechecked


@inlined
def _measure(points: Any, row: int, position: int, found: Any, targets: _Targets) -> Any:
    cluster = signed(targets.tree.ids[unsigned(position)])
    square = quick_square(points, row, targets.centroids, cluster, targets.rescaling.scale)
    return contest(points, row, targets.centroids, cluster, square, found, targets.rescaling.scale)
