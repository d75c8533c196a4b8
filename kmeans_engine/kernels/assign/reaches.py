"""How far a search of the tree must reach, and what its scores then prove.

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
from kmeans_engine.kernels.assign.kd_tree import INDEX, SLOT_SHIFT, Tree
from kmeans_engine.kernels.assign.projection import Axes
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import FAR, FLOOR, GROW, INFINITY, ROUNDING, SHRINK
from kmeans_engine.kernels.assign.search import (
    SLOTS,
    Search,
)
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.distance import contest, nearest_two, quick_square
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
from kmeans_engine.kernels.simd.memory import load, pick, shaped, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


class Targets(NamedTuple):
    centroids: Array  # k x d
    rescaling: Rescaling
    axes: Axes
    tree: Tree
    share: float  # of a point's norm, in its margin
    spare: float  # p
    leeway: float  # by this factor a search goes beyond the nearest centroid, which leaves room for a slack

    @classmethod
    def of(cls, centroids: Array, rescaling: Rescaling, axes: Axes, tree: Tree, *, keeps_slacks: bool) -> "Targets":
        columns = tree.leaves.shape[1]
        error = axes.error if axes.columns else 0.0
        leeway = 1 + 5 / (columns + 2) if keeps_slacks else 1.001  # in many columns, a little takes in many leaves
        return cls(
            centroids, rescaling, axes, tree, float(MARGIN) + 2 * error, (columns + 32) * ROUNDING + error, leeway
        )


class Slots(NamedTuple):
    """What is known of each slot."""

    margins: Array  # m
    positions: Array  # of the centroid that sets its reach: its own, or the best of its home
    squares: Array  # under a projection, the square in float64 to that one
    upper: Array  # a bound above the distance to the nearest centroid so far
    lower: Array  # in the end, one below the distance to any other
    labels: Array  # in the end

    @classmethod
    def pattern(cls) -> "Slots":
        kinds = np.float32, np.int32, np.float64, np.float32, np.float32, np.int32
        return cls(*(shaped(SLOTS, dtype=kind) for kind in kinds))


@inlined
def set_reaches(points: Any, rows: Array, size: int, targets: Targets, search: Search, slots: Slots) -> None:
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
def _upper(scores: Any, margins: Any, targets: Targets) -> Any:
    return fma(sqrt(scores), splat(np.float32(1 + targets.spare)), margins)


@inlined
def _lower(scores: Any, margins: Any, targets: Targets) -> Any:
    return sqrt(scores) * splat(np.float32(1 - targets.spare)) - margins


@inlined
def _reach(upper: Any, margins: Any, targets: Targets) -> Any:
    """A centroid that scores above this is further away than `upper`, unless it is FAR."""
    roots = (upper + margins) * splat(np.float32(GROW / (1 - targets.spare)))
    return minimum(roots * roots, splat(FAR))


@inlined
def take_winners(slot: int, targets: Targets, search: Search, slots: Slots) -> int:
    """Set the bounds of 16 slots from their ranks. Returns a bit for each that those leave in doubt."""
    best = load(search.ranks.best, slot)
    second = load(search.ranks.second, slot)
    winners = load(search.ranks.winners, slot)
    margins = load(slots.margins, slot)
    if len(targets.axes.codes):  # only the centroid that set the reach has an upper bound
        second = where(winners != load(slots.positions, slot), minimum(best, second), second)
    else:
        store(slots.upper, slot, _upper(best, margins, targets))
    store(slots.labels, slot, pick(targets.tree.ids, winners))
    store(slots.lower, slot, _lower(minimum(second, load(search.reaches, slot)), margins, targets))
    return ~mask(load(slots.upper, slot) < load(slots.lower, slot))


@inlined
def settle_tie(points: Any, row: int, slot: int, targets: Targets, search: Search, slots: Slots) -> int:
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
def _recheck(points: Any, row: int, slot: int, targets: Targets, search: Search, slots: Slots) -> Any:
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
def _measure(points: Any, row: int, position: int, found: Any, targets: Targets) -> Any:
    cluster = signed(targets.tree.ids[unsigned(position)])
    square = quick_square(points, row, targets.centroids, cluster, targets.rescaling.scale)
    return contest(points, row, targets.centroids, cluster, square, found, targets.rescaling.scale)
