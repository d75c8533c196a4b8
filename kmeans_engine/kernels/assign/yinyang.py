"""Yinyang on codes, with a bound for each group of centroids: the screen for many columns and centroids.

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

from kmeans_engine.kernels.assign.codes import (
    NORM,
    Coding,
    ceilings,
    end_to_end,
    note_points,
    roots,
    terms_at,
    three_terms,
)
from kmeans_engine.kernels.assign.groups import Groups, aim_groups, grouped, span_of_group
from kmeans_engine.kernels.assign.kept import Kept, coded
from kmeans_engine.kernels.assign.panels import Panels, Slots, score
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import (
    FAR,
    FLOOR,
    GROW,
    INFINITY,
    SHRINK,
    ZERO,
    Screen,
    append_lanes,
    fill,
    first_bits,
    owner_of,
)
from kmeans_engine.kernels.blocks import SIZE, Blocks, bring, bring_row, places_of
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.distance import is_nearer, quick_square
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, parts_for, room_of
from kmeans_engine.kernels.rows import stored
from kmeans_engine.kernels.simd.dots import STRIP
from kmeans_engine.kernels.simd.fetching import fetch_row, plan_fetching, whereabouts
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, maximum, minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import gather, load, scatter, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES
from kmeans_engine.runtime.types import Array

_LEAD = 3  # near ties, by which fetching their rows runs ahead of settling them


class _Bounds(NamedTuple):
    """A block's bounds, padded by one vector. Those of all blocks have one more axis in front."""

    lower: Array  # group x row
    upper: Array  # by row
    kept: Kept


class _Ranks(NamedTuple):
    """What the scores of each slot come to."""

    lowest: Array  # group x slot: the lowest score, or infinity if the group was not scored
    upper: Array  # a bound above the distance to the nearest centroid
    groups: Array  # the group with the lowest score of all
    positions: Array  # the centroid with that score
    rest: Array  # the next lowest score in its group
    ties: Array  # the slots that are near ties

    @classmethod
    def pattern(cls, groups: int, slots: int) -> "_Ranks":
        upper, rest = shaped(slots), shaped(slots)
        positions, ties = shaped(slots, dtype=np.uint32), shaped(slots + LANES, dtype=np.uint32)
        return cls(shaped(groups, slots), upper, shaped(slots, dtype=np.int32), positions, rest, ties)


class _Work(NamedTuple):
    """What the steps of `_assign` share."""

    rows: Array  # the row in each slot
    bounds: _Bounds
    panels: Panels
    groups: Groups
    slots: Slots
    ranks: _Ranks


class Yinyang(Screen):
    """`groups` is the most lower bounds that a point may keep, and `keep_codes` whether it also keeps its code."""

    def __init__(
        self, centroids: Array, rescaling: Rescaling, groups: int, *, keep_codes: bool, bytewise: bool = False
    ) -> None:
        super().__init__(centroids)
        self._rescaling = rescaling
        self._keep_codes = keep_codes
        self._groups, ids = grouped(centroids, rescaling, groups)
        self._panels = Panels.empty(ids, Coding.of(centroids.shape[1], bytewise=bytewise))

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        parts = min(parts_for(2 * centroids.size, workers), len(self._groups.loss))
        rooms = Rooms.like(Slots.pattern(LANES, centroids.shape[1], self._panels), workers)
        aim = aim_groups(centroids, self.centroids, self._rescaling, self._panels, self._groups, rooms, parts)
        return [Step(aim, parts)]

    def new_bounds(self, blocks: int, rows: int) -> _Bounds:
        size = rows + LANES  # groups 2^n apart would share cache sets
        lower = np.empty((blocks, len(self._groups.loss), size), np.float32)
        kept = Kept.empty(blocks, rows if self._keep_codes else 0, self._panels.coding)
        return _Bounds(lower, np.empty((blocks, size), np.float32), kept)

    def labelling(self, blocks: Blocks, labels: Array, bounds: _Bounds, workers: int) -> Job:
        k, d = self.centroids.shape
        # Whole vectors and whole strips of slots, and few enough that their codes and scores stay in cache.
        width = self._panels.coding.width
        count = 48 * max(1, min(8, max(2**16 // k, d) // 48, 2**9 // width + 1))
        ranks = _Ranks.pattern(len(self._groups.loss), count)
        pattern = Slots.pattern(count, d, self._panels), ranks, shaped(blocks.cut[SIZE] + 2 * LANES, dtype=np.uint32)
        targets = self.centroids, self._rescaling, self._panels, self._groups
        return _assign(blocks, labels, bounds, *targets, Rooms.like(pattern, workers))


@job
def _assign(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    all_labels: Array,  # updated: n
    all_bounds: _Bounds,  # updated: each block's, or each worker's
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    panels: Panels,  # read
    groups: Groups,  # read
    rooms: Rooms,  # scratch: `Slots`, `_Ranks` and a list of rows
) -> int:
    """Bring a block's labels and bounds up to date. Returns how many distances were worked out."""
    begin, end, points = places_of(blocks, block, worker)
    labels = all_labels[begin:end]
    own = owner_of(len(all_bounds.upper), blocks, block, worker)
    kept = Kept(all_bounds.kept.terms[own], all_bounds.kept.codes[own])
    bounds = _Bounds(all_bounds.lower[own], all_bounds.upper[own], kept)
    slots, ranks, rows = room_of(rooms, worker)
    known = len(kept.codes) > 0 and labels[0] >= 0  # the first pass codes every row
    count = _find_doubtful(labels, bounds, groups, rows)
    capacity = len(ranks.upper)
    location = whereabouts(kept.codes) if known else whereabouts(stored(points))
    steps = capacity // STRIP * panels.coding.width * (1 + len(panels.codes) // 4)
    evaluations = 0
    for first in range(0, count, capacity):
        size = min(capacity, count - first)
        work = _Work(rows[first:], bounds, panels, groups, slots, ranks)
        if not known:
            bring(blocks, block, worker, work.rows, size)
        _fill_slots(points, size, rescaling, known, work)
        plan_fetching(location, rows, first + size, min(first + size + capacity, count), steps, slots.fetching)
        for group in range(len(groups.loss)):
            evaluations += _score_group(group, size, work)
        ties = signed(0)
        for start in range(0, size, LANES):
            tied = _take_winners(start, min(LANES, size - start), labels, work)
            ties = append_lanes(ranks.ties, ties, start, tied, LANES)
        for at in range(-_LEAD, ties):
            if known and at + _LEAD < ties:
                upcoming = signed(work.rows[ranks.ties[at + _LEAD]])
                bring_row(blocks, block, worker, upcoming)
                fetch_row(whereabouts(stored(points)), upcoming)
            if at >= 0:
                evaluations += _settle_tie(points, signed(ranks.ties[at]), labels, centroids, rescaling, work)
    return evaluations


@inlined
def _find_doubtful(labels: Array, bounds: _Bounds, groups: Groups, rows: Array) -> int:
    """Loosen all bounds by the last shifts, and list the rows that another centroid might now win.

    If the first row has no label, all are listed.
    """
    n = len(labels)
    stride = bounds.lower.shape[1]
    if labels[0] < 0:
        fill(bounds.upper, INFINITY)
        for group in range(len(groups.loss)):
            fill(bounds.lower[group], ZERO)
    count = signed(0)
    for row in range(n):
        bounds.upper[row] = (bounds.upper[row] + groups.shifts[np.uint32(labels[row] + 1)]) * GROW
    for first in range(0, n, LANES):
        lowest = splat(INFINITY)
        for group in range(len(groups.loss)):
            lower = load(bounds.lower, group * stride + first) * splat(SHRINK) - splat(groups.loss[group])
            store(bounds.lower, group * stride + first, lower)
            lowest = minimum(lower, lowest)
        doubtful = ~mask(load(bounds.upper, first) < lowest) & first_bits(n - first)
        count = append_lanes(rows, count, first, doubtful, LANES)
    for at in range(count):  # a doubtful row is scored against its own group too
        bounds.lower[groups.of_cluster[np.uint32(labels[rows[at]] + 1)], rows[at]] = ZERO
    store(rows, count, splat(np.uint32(n)))  # spare lanes read the bounds' padding
    return count


@inlined
def _fill_slots(points: Any, size: int, rescaling: Rescaling, known: bool, work: _Work) -> None:
    rows, bounds, panels, _, slots, ranks = work
    for slot in range(0, size, LANES):
        store(ranks.upper, slot, gather(bounds.upper, rows, slot, 0))
        end_to_end(slot, slots.codes, slots.coder)
        count = min(LANES, size - slot)
        described = coded(
            points, rows, slot, count, rescaling, panels.coding, slots.coder, bounds.kept, slots.codes, known
        )
        note_points(slots.terms, slot, described, panels.coding)


@inlined
def _lowest_scores(slots: Slots, slot: int, start: int, stop: int) -> Any:
    """In each lane, a slot's lowest score over these panels."""
    at = slot * slots.scores.shape[1]
    lowest = load(slots.scores, at + start * LANES)
    for panel in range(start + 1, stop):
        lowest = minimum(load(slots.scores, at + panel * LANES), lowest)
    return lowest


@inlined
def _score_group(group: int, size: int, work: _Work) -> int:
    """Score a group for the slots that need it, and renew their bounds on it. Returns the number of scores."""
    rows, bounds, panels, groups, slots, ranks = work
    count = signed(0)
    lower = bounds.lower[group]
    lowest = ranks.lowest[group]
    for slot in range(0, size, LANES):
        needed = ~mask(load(ranks.upper, slot) < gather(lower, rows, slot, 0))
        count = append_lanes(slots.chosen, count, slot, needed & first_bits(min(LANES, size - slot)), LANES)
        store(lowest, slot, splat(INFINITY))
    start, stop = span_of_group(group, panels, groups)
    if count:
        store(slots.chosen, count, splat(slots.chosen[count - 1]))
        for at in range(0, count + STRIP - 1, LANES):
            store(slots.rows, at, gather(rows, slots.chosen, min(at, count), 0))
        keeping = len(bounds.kept.codes) > 0
        codes = bounds.kept.codes if keeping else slots.codes
        score(slots, count, codes, slots.rows if keeping else slots.chosen, panels, start, stop)
        for at in range(count):
            slot = slots.chosen[at]
            lowest[slot] = smallest(_lowest_scores(slots, signed(slot), start, stop))
        for at in range(0, count, LANES):
            scatter((lower,), slots.rows, at, (roots(gather(lowest, slots.chosen, at, 0)),))
    return count * (min(stop * LANES, len(panels.ids)) - start * LANES)


@inlined
def _take_winners(start: int, size: int, labels: Array, work: _Work) -> int:
    """Give up to 16 slots their best-scoring centroid and its bounds. Returns a bit for each near tie."""
    rows, bounds, panels, groups, slots, ranks = work
    best = splat(INFINITY)
    second = splat(INFINITY)
    winners = splat(np.int32(0))
    for group in range(len(groups.loss)):
        lowest = load(ranks.lowest, group * ranks.lowest.shape[1] + start)
        winners = where(lowest < best, splat(np.int32(group)), winners)
        second = minimum(maximum(lowest, best), second)
        best = minimum(lowest, best)
    store(ranks.groups, start, winners)
    for slot in range(start, start + size):
        _find_winner(slot, work)
    winners = terms_at(panels.terms, load(ranks.positions, start), panels.coding)
    upper = roots(ceilings(best, three_terms(slots.terms, NORM, start), winners, panels.coding))
    rest = roots(minimum(load(ranks.rest, start), splat(FAR)))
    store(ranks.rest, start, rest)
    store(ranks.upper, start, minimum(upper, load(ranks.upper, start)))
    for slot in range(unsigned(start), unsigned(start + size)):
        row = rows[slot]
        labels[row] = panels.ids[ranks.positions[slot]]
        bounds.upper[row] = ranks.upper[slot]
        bounds.lower[np.uint32(ranks.groups[slot]), row] = ranks.rest[slot]
    return ~mask(upper < minimum(rest, roots(second))) & first_bits(size)


@inlined
def _find_winner(slot: int, work: _Work) -> None:
    """Find the position of a slot's best score in its group, and the next best score there."""
    _, _, panels, groups, slots, ranks = work
    group = signed(ranks.groups[unsigned(slot)])
    low, high = span_of_group(group, panels, groups)
    wanted = splat(ranks.lowest[unsigned(group), unsigned(slot)])
    position = low * LANES
    rest = splat(INFINITY)
    for panel in range(low, high):
        lanes = mask(load(slots.scores, slot * slots.scores.shape[1] + panel * LANES) <= wanted)
        position = max(position, (panel * LANES + lowest_bit(lanes)) * (lanes > 0))
    for panel in range(low, high):
        scores = load(slots.scores, slot * slots.scores.shape[1] + panel * LANES)
        others = load(LANE_NUMBERS, 0) != splat(np.int32(position - panel * LANES))
        rest = minimum(where(others, scores, rest), rest)
    ranks.positions[unsigned(slot)] = min(position, len(panels.ids) - 1)
    ranks.rest[unsigned(slot)] = smallest(rest)


@inlined
def _settle_tie(points: Any, slot: int, labels: Array, centroids: Array, rescaling: Rescaling, work: _Work) -> int:
    """Label a slot with the nearest of the centroids that score within its upper bound. Returns how many those are.

    Their float64 distances renew the bounds.
    """
    rows, bounds, panels, groups, slots, ranks = work
    row = signed(rows[slot])
    rechecked = 0
    reach = min(ranks.upper[slot] * ranks.upper[slot] * GROW, FAR)
    area = rescaling.unit * rescaling.unit
    label, place, best = -1, 0, np.inf
    for group in range(len(groups.loss)):
        if ranks.lowest[group, slot] <= reach:
            start, stop = span_of_group(group, panels, groups)
            for panel in range(start, stop):
                lanes = mask(load(slots.scores, slot * slots.scores.shape[1] + panel * LANES) <= splat(reach))
                lanes &= first_bits(len(centroids) - panel * LANES)
                while lanes:
                    position = panel * LANES + lowest_bit(lanes)
                    lanes &= lanes - 1
                    rechecked += 1
                    cluster = signed(panels.ids[position])
                    square = quick_square(points, row, centroids, cluster, rescaling.scale)
                    slots.scores[slot, position] = min(square * area * SHRINK, FAR) - FLOOR * FLOOR
                    if is_nearer(points, row, centroids, cluster, square, label, best, rescaling.scale):
                        label, place, best = cluster, position, square
    slots.scores[slot, place] = FAR  # a group's lower bound leaves out the row's own centroid
    for group in range(len(groups.loss)):
        if ranks.lowest[group, slot] <= reach:
            start, stop = span_of_group(group, panels, groups)
            bounds.lower[group, row] = smallest(roots(_lowest_scores(slots, slot, start, stop)))
    labels[row] = label
    bounds.upper[row] = math.sqrt(best * area) * GROW + FLOOR
    return rechecked
