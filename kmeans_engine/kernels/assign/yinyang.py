"""Yinyang in int16, with a bound for each group of centroids: the screen for many columns and centroids.

`codes.py` derives the error bound of a score. Centroids that lie close together form a group of
whole panels. Each point keeps an upper bound on the distance to its own centroid and, for each
group, a lower bound on the distance to the group's other centroids (Ding et al. 2015, "Yinyang
K-Means"). Between passes the first grows by its centroid's shift, and the others lose the largest
shift in their group. A point is scored against the groups whose bound no longer clears its upper
bound, and against its own; if there is no such group it is not read.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import ceilings, roots
from kmeans_engine.kernels.assign.panels import Panels, Slots, fill_panel, fill_slots, score
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import (
    FLOOR,
    GROW,
    INFINITY,
    SHRINK,
    ZERO,
    Screen,
    append_lanes,
    fill,
    first_bits,
    follow,
)
from kmeans_engine.kernels.blocks import SIZE, Blocks, bring, places_of
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.distance import is_nearer, nearest_two, quick_square
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, part_of, parts_for, room_of
from kmeans_engine.kernels.rows import stored
from kmeans_engine.kernels.simd.dots import STRIP
from kmeans_engine.kernels.simd.fetching import plan_fetching, whereabouts
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, maximum, minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import gather, load, scatter, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.runtime.types import Array


class _Groups(NamedTuple):
    """How the centroids are grouped, and how far they last moved."""

    panels: int  # in each group but the last
    of_cluster: Array  # k + 1, by label + 1
    shifts: Array  # k + 1, by label + 1
    loss: Array  # by group: its largest shift


class _Bounds(NamedTuple):
    """A block's bounds, padded by one vector. Those of all blocks have one more axis in front."""

    lower: Array  # group x row
    upper: Array  # by row


class _Ranks(NamedTuple):
    """What the scores of each slot come to."""

    lowest: Array  # group x slot: the lowest score, or infinity if the group was not scored
    upper: Array  # a bound above the distance to the nearest centroid
    groups: Array  # the group with the lowest score of all
    positions: Array  # the centroid with that score
    rest: Array  # the next lowest score in its group


class Yinyang(Screen):
    """`groups` is the most lower bounds that a point may keep."""

    def __init__(self, centroids: Array, rescaling: Rescaling, groups: int) -> None:
        super().__init__(centroids)
        k, d = centroids.shape
        self._rescaling = rescaling
        size = padded(-(-k // groups))  # centroids in a group
        ids = np.arange(k, dtype=np.uint32)
        if k > size:
            columns = slice(0, d, 1 + k * d // 2**21)  # a part of a huge table is enough to arrange it by
            rescaled = (centroids[:, columns] - rescaling.origin[columns]) * rescaling.stretch[columns]
            ids = _arrange(rescaled.astype(np.float32), ids, size)
        of_cluster = np.zeros(k + 1, np.uint32)
        of_cluster[ids + 1] = np.arange(k) // size
        self._groups = _Groups(
            size // LANES, of_cluster, np.zeros(k + 1, np.float32), np.zeros(-(-k // size), np.float32)
        )
        self._panels = Panels.empty(ids, d)

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        parts = min(parts_for(2 * centroids.size, workers), len(self._groups.loss))
        rooms = Rooms.like(Slots.pattern(LANES, centroids.shape[1], self._panels), workers)
        return [Step(_aim(centroids, self.centroids, self._rescaling, self._panels, self._groups, rooms, parts), parts)]

    def new_bounds(self, blocks: int, rows: int) -> _Bounds:
        size = rows + LANES  # groups 2^n apart would share cache sets
        return _Bounds(
            np.empty((blocks, len(self._groups.loss), size), np.float32), np.empty((blocks, size), np.float32)
        )

    def labelling(self, blocks: Blocks, labels: Array, bounds: _Bounds, workers: int, *, kept: bool = True) -> Job:
        k, d = self.centroids.shape
        # Whole vectors and whole strips of slots, and few enough that their codes and scores stay in cache.
        count = 48 * max(1, min(8, max(2**16 // k, d) // 48, 2**10 // d + 1))
        others = (shaped(count, dtype=kind) for kind in (np.float32, np.int32, np.uint32, np.float32))
        ranks = _Ranks(shaped(len(self._groups.loss), count), *others)
        pattern = Slots.pattern(count, d, self._panels), ranks, shaped(blocks.cut[SIZE] + 2 * LANES, dtype=np.uint32)
        targets = self.centroids, self._rescaling, self._panels, self._groups
        return _assign(blocks, labels, bounds, kept, *targets, Rooms.like(pattern, workers))


def _arrange(centroids: Array, ids: Array, size: int) -> Array:
    """Order `ids` so that each `size` in a row lie close together, by halving along the direction of most spread."""
    if len(ids) <= size:
        return ids
    members = centroids[ids]
    members -= members.mean(axis=0)
    along = np.einsum("ij,j->i", members, members[0])  # unlike `@`, einsum starts no BLAS threads
    for _ in range(2):  # power iteration
        direction = np.einsum("ij,i->j", members, np.sign(along))
        along = np.einsum("ij,j->i", members, direction)
    half = padded(len(ids) // 2, size)
    ids = ids[np.argsort(along)]
    return np.concatenate([_arrange(centroids, ids[:half], size), _arrange(centroids, ids[half:], size)])


@job
def _aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    aimed: Array,  # updated: k x d, the last centroids and then these
    rescaling: Rescaling,  # read
    panels: Panels,  # written
    groups: _Groups,  # written: `shifts` and `loss`
    rooms: Rooms,  # scratch: `Slots`
    parts: int,  # read
) -> int:
    """For one part of the groups: code the centroids, bound their shifts from above, and find each group's largest."""
    first, last = part_of(len(groups.loss), part, parts)
    for group in range(first, last):
        start, stop = _span(group, panels, groups)
        groups.loss[group] = 0
        for position in range(start * LANES, min(stop * LANES, len(centroids))):
            cluster = signed(panels.ids[position])
            square = quick_square(aimed, cluster, centroids, cluster, rescaling.scale)
            groups.shifts[cluster + 1] = shift = math.sqrt(square) * rescaling.unit * GROW + FLOOR
            if shift > groups.loss[group]:
                groups.loss[group] = shift
            follow(centroids, aimed, cluster)
        for panel in range(start, stop):
            fill_panel(centroids, panel, rescaling, panels, room_of(rooms, worker))
    return 0


@job
def _assign(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    all_labels: Array,  # updated: n
    all_bounds: _Bounds,  # updated: each block's, or each worker's
    by_block: bool,  # read: which of those
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    panels: Panels,  # read
    groups: _Groups,  # read
    rooms: Rooms,  # scratch: `Slots`, `_Ranks` and a list of rows
) -> int:
    """Bring a block's labels and bounds up to date. Returns how many distances were worked out."""
    begin, end, points = places_of(blocks, block, worker)
    labels = all_labels[begin:end]
    own = block if by_block else worker
    bounds = _Bounds(all_bounds.lower[own], all_bounds.upper[own])
    slots, ranks, rows = room_of(rooms, worker)
    if labels[0] < 0:
        fill(bounds.upper, INFINITY)
        for group in range(len(groups.loss)):
            fill(bounds.lower[group], ZERO)
    count = _find_doubtful(labels, bounds, groups, rows)
    capacity = len(slots.norms)
    location = whereabouts(stored(points))
    steps = capacity // STRIP * panels.codes.shape[1] * (1 + len(panels.codes) // 4)
    evaluations = 0
    for first in range(0, count, capacity):
        size = min(capacity, count - first)
        for slot in range(0, size, LANES):
            store(ranks.upper, slot, gather(bounds.upper, rows, first + slot, 0))
        bring(blocks, block, worker, rows[first:], size)
        fill_slots(points, rows, first, size, rescaling, panels, slots)
        plan_fetching(location, rows, first + size, min(first + size + capacity, count), steps, slots.fetching)
        for group in range(len(groups.loss)):
            evaluations += _score_group(group, rows, first, size, bounds, panels, groups, slots, ranks)
        for start in range(0, size, LANES):
            ties = _take_winners(
                rows, first, start, min(LANES, size - start), labels, bounds, panels, groups, slots, ranks
            )
            while ties:
                slot = start + lowest_bit(ties)
                row = signed(rows[first + slot])
                ties &= ties - 1
                labels[row], rechecked = _settle_tie(
                    points, row, slot, bounds, centroids, rescaling, panels, groups, slots, ranks
                )
                evaluations += rechecked
    return evaluations


@inlined
def _find_doubtful(labels: Array, bounds: _Bounds, groups: _Groups, rows: Array) -> int:
    """Loosen all bounds by the last shifts, and list the rows that another centroid might now win."""
    n = len(labels)
    stride = bounds.lower.shape[1]
    count = signed(0)
    for row in range(n):
        bounds.upper[row] = (bounds.upper[row] + groups.shifts[np.uint32(labels[row] + 1)]) * GROW
    for first in range(0, n, LANES):
        lowest = splat(INFINITY)
        for group in range(len(groups.loss)):
            lower = load(bounds.lower, group * stride + first) * splat(SHRINK) - splat(groups.loss[group])
            store(bounds.lower, group * stride + first, lower)
            lowest = minimum(lower, lowest)
        count = append_lanes(
            rows, count, first, mask(lowest <= load(bounds.upper, first)) & first_bits(n - first), LANES
        )
    for at in range(count):  # a doubtful row is scored against its own group too
        bounds.lower[groups.of_cluster[np.uint32(labels[rows[at]] + 1)], rows[at]] = ZERO
    store(rows, count, splat(np.uint32(n)))  # spare lanes read the bounds' padding
    return count


@inlined
def _span(group: int, panels: Panels, groups: _Groups) -> tuple[int, int]:
    """The first panel of a group, and the one after its last."""
    return group * groups.panels, min((group + 1) * groups.panels, len(panels.codes))


@inlined
def _lowest_scores(slots: Slots, slot: int, start: int, stop: int) -> Any:
    """In each lane, a slot's lowest score over these panels."""
    at = slot * slots.scores.shape[1]
    lowest = load(slots.scores, at + start * LANES)
    for panel in range(start + 1, stop):
        lowest = minimum(load(slots.scores, at + panel * LANES), lowest)
    return lowest


@inlined
def _score_group(
    group: int,
    rows: Array,
    first: int,
    size: int,
    bounds: _Bounds,
    panels: Panels,
    groups: _Groups,
    slots: Slots,
    ranks: _Ranks,
) -> int:
    """Score a group for the slots that need it, and renew their bounds on it. Returns the number of scores."""
    count = signed(0)
    lower = bounds.lower[group]
    lowest = ranks.lowest[group]
    for slot in range(0, size, LANES):
        needed = gather(lower, rows, first + slot, 0) <= load(ranks.upper, slot)
        count = append_lanes(slots.chosen, count, slot, mask(needed) & first_bits(size - slot), LANES)
        store(lowest, slot, splat(INFINITY))
    start, stop = _span(group, panels, groups)
    if count:
        score(slots, count, panels, start, stop)
        for at in range(count):
            slot = slots.chosen[at]
            lowest[slot] = smallest(_lowest_scores(slots, signed(slot), start, stop))
        for at in range(0, count, LANES):
            bound = roots(gather(lowest, slots.chosen, at, 0))
            for lane in range(at, at + LANES):  # turn the slots into their rows
                slots.chosen[unsigned(lane)] = rows[unsigned(first + slots.chosen[unsigned(lane)])]
            scatter((lower,), slots.chosen, at, (bound,))
    return count * (min(stop * LANES, len(panels.ids)) - start * LANES)


@inlined
def _take_winners(
    rows: Array,
    first: int,
    start: int,
    size: int,
    labels: Array,
    bounds: _Bounds,
    panels: Panels,
    groups: _Groups,
    slots: Slots,
    ranks: _Ranks,
) -> int:
    """Give up to 16 slots their best-scoring centroid and its bounds. Returns a bit for each near tie."""
    best = splat(INFINITY)
    second = splat(INFINITY)
    winners = splat(np.int32(0))
    for group in range(len(groups.loss)):
        lowest = load(ranks.lowest, group * ranks.lowest.shape[1] + start)
        winners = where(lowest < best, splat(np.int32(group)), winners)
        second = minimum(maximum(lowest, best), second)
        best = minimum(lowest, best)
    store(ranks.groups, start, winners)
    for slot in range(start, start + size):  # find the best score's position in its group, and the next best there
        group = signed(ranks.groups[unsigned(slot)])
        low, high = _span(group, panels, groups)
        wanted = splat(ranks.lowest[unsigned(group), unsigned(slot)])
        position = low * LANES
        rest = splat(INFINITY)
        for panel in range(low, high):
            scores = load(slots.scores, slot * slots.scores.shape[1] + panel * LANES)
            lanes = mask(scores <= wanted)
            position = max(position, (panel * LANES + lowest_bit(lanes)) * (lanes > 0))
        for panel in range(low, high):
            scores = load(slots.scores, slot * slots.scores.shape[1] + panel * LANES)
            others = load(LANE_NUMBERS, 0) != splat(np.int32(position - panel * LANES))
            rest = minimum(where(others, scores, rest), rest)
        ranks.positions[unsigned(slot)] = min(position, len(panels.ids) - 1)
        ranks.rest[unsigned(slot)] = smallest(rest)
    norms = load(slots.norms, start)
    rest = roots(load(ranks.rest, start))
    upper = roots(ceilings(best, norms, gather(panels.norms, ranks.positions, start, 0), panels.margins))
    store(ranks.rest, start, rest)
    store(ranks.upper, start, minimum(upper, load(ranks.upper, start)))
    for slot in range(unsigned(start), unsigned(start + size)):
        row = rows[unsigned(first) + slot]
        labels[row] = panels.ids[ranks.positions[slot]]
        bounds.upper[row] = ranks.upper[slot]
        bounds.lower[np.uint32(ranks.groups[slot]), row] = ranks.rest[slot]
    clear = mask(upper < minimum(rest, roots(second))) & mask(norms < splat(INFINITY))
    return ~clear & first_bits(size)


@inlined
def _settle_tie(
    points: Any,
    row: int,
    slot: int,
    bounds: _Bounds,
    centroids: Array,
    rescaling: Rescaling,
    panels: Panels,
    groups: _Groups,
    slots: Slots,
    ranks: _Ranks,
) -> tuple[int, int]:
    """The nearest of the centroids that score within the upper bound, and how many those are.

    Their float64 distances renew the bounds.
    """
    if not slots.norms[slot] < INFINITY:
        for group in range(len(groups.loss)):
            bounds.lower[group, row] = ZERO
        bounds.upper[row] = INFINITY
        return nearest_two(points, row, centroids, rescaling.scale)[0], len(centroids)
    rechecked = 0
    reach = ranks.upper[slot] * ranks.upper[slot] * GROW
    area = rescaling.unit * rescaling.unit
    label, place, best = -1, 0, np.inf
    for group in range(len(groups.loss)):
        if ranks.lowest[group, slot] <= reach:
            start, stop = _span(group, panels, groups)
            for panel in range(start, stop):
                lanes = mask(load(slots.scores, slot * slots.scores.shape[1] + panel * LANES) <= splat(reach))
                lanes &= first_bits(len(centroids) - panel * LANES)  # an infinite reach would take in the padding
                while lanes:
                    position = panel * LANES + lowest_bit(lanes)
                    lanes &= lanes - 1
                    rechecked += 1
                    cluster = signed(panels.ids[position])
                    square = quick_square(points, row, centroids, cluster, rescaling.scale)
                    slots.scores[slot, position] = square * area * SHRINK - FLOOR * FLOOR
                    if is_nearer(points, row, centroids, cluster, square, label, best, rescaling.scale):
                        label, place, best = cluster, position, square
    slots.scores[slot, place] = INFINITY  # a group's lower bound leaves out the row's own centroid
    for group in range(len(groups.loss)):
        if ranks.lowest[group, slot] <= reach:
            start, stop = _span(group, panels, groups)
            bounds.lower[group, row] = smallest(roots(_lowest_scores(slots, slot, start, stop)))
    bounds.upper[row] = math.sqrt(best * area) * GROW + FLOOR
    return label, rechecked
