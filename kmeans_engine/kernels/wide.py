"""The screen for many columns and centroids: int16 codes, and a bound for each group of centroids.

`codes.py` derives the error bound of a score. Centroids that lie close together form a group of
whole panels. Each point keeps an upper bound on the distance to its own centroid and, for each
group, a lower bound on the distance to the group's other centroids (Ding et al. 2015, "Yinyang
K-Means"). Between passes the first grows by its centroid's shift, and the others lose the largest
shift in their group. A point is scored against the groups whose bound no longer clears its upper
bound, and against its own; if there is no such group it is not read.
"""

import math
from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.codes import INFINITY, Batch, Panels, ceiling, encode, multiply, score
from kmeans_engine.kernels.distance import exact_square, nearest_two, quick_square
from kmeans_engine.kernels.jit import Array, inlined, kernel
from kmeans_engine.kernels.lanes import LANES, load, lowest_bit, mask, minimum, smallest, splat, store
from kmeans_engine.kernels.screen import GROW, SHRINK, Frame, Moves, Screen, keep_moved, padded

_ZERO, _FLOOR = np.float32(0), np.float32(2.0**-50)


class _Groups(NamedTuple):
    panels: int  # in each group but the last
    of_cluster: Array  # by label + 1
    shifts: Array  # by label + 1
    loss: Array  # the largest shift in each group


class _Ranks(NamedTuple):
    """By slot: the two lowest scores of any groups, and the group with the lowest."""

    best: Array
    second: Array
    group: Array


class WideScreen(Screen):
    """`groups` is the most bounds that a point may keep."""

    def __init__(self, centroids: Array, frame: Frame, groups: int) -> None:
        k, d = centroids.shape
        self._frame, self._centroids = frame, centroids
        size = padded(-(-k // groups))
        ids = np.arange(k, dtype=np.int32)
        if k > size:
            ids = _arrange(((centroids - frame.origin[:d]) * frame.stretch[:d]).astype(np.float32), ids, size)
        of_cluster = np.zeros(k + 1, np.uint32)
        of_cluster[ids + 1] = np.arange(k) // size
        loss = np.zeros(-(-k // size), np.float32)
        self._panels = Panels.empty(ids, d)
        self._groups = _Groups(size // LANES, of_cluster, np.zeros(k + 1, np.float32), loss)
        self._slots = max(48, min(384, 2**18 // k, 2**17 // d))  # codes and scores stay in cache
        self._panels.fill(centroids, frame)

    def aim(self, centroids: Array) -> None:
        _measure_shifts(self._centroids, centroids, self._frame, self._groups)
        self._panels.fill(centroids, self._frame)
        self._centroids = centroids

    def new_bounds(self, rows: int) -> Array:
        """A row of lower bounds for each group, then the upper bounds."""
        bounds = np.zeros((len(self._groups.loss) + 1, padded(rows, 2 * LANES) + LANES), np.float32)
        bounds[-1] = INFINITY
        return bounds

    def assign(self, points: Array, labels: Array, bounds: Array) -> Moves:
        n, d = points.shape
        rows, previous, slots = np.empty(n, np.uint32), np.empty(n, np.int32), min(n, self._slots)
        batch = Batch.empty(slots, d, len(self._panels.norms))
        ranks = _Ranks(np.empty(slots, np.float32), np.empty(slots, np.float32), np.empty(slots, np.uint32))
        moved = _assign(
            points,
            labels,
            bounds,
            self._centroids,
            self._frame,
            self._panels,
            self._groups,
            rows,
            previous,
            batch,
            ranks,
        )
        return Moves(rows[:moved], previous[:moved])


def _arrange(centroids: Array, ids: Array, size: int) -> Array:
    """Order `ids` so that each run of `size` lies close together, by halving along the direction of most spread."""
    if len(ids) <= size:
        return ids
    members = centroids[ids]
    members -= members.mean(axis=0)
    along = np.einsum("ij,j->i", members, members[0])  # unlike `@`, einsum starts no BLAS threads
    for _ in range(2):
        direction = np.einsum("ij,i->j", members, np.sign(along))
        along = np.einsum("ij,j->i", members, direction)
    ids, half = ids[np.argsort(along)], padded(len(ids) // 2, size)
    return np.concatenate([_arrange(centroids, ids[:half], size), _arrange(centroids, ids[half:], size)])


@kernel
def _measure_shifts(old: Array, new: Array, frame: Frame, groups: _Groups) -> None:
    for group in range(len(groups.loss)):
        groups.loss[group] = 0
    for cluster in range(len(new)):
        shift = math.sqrt(quick_square(old, cluster, new, cluster, frame.scale)) * frame.unit * GROW + _FLOOR
        groups.shifts[cluster + 1], group = shift, groups.of_cluster[cluster + 1]
        if shift > groups.loss[group]:
            groups.loss[group] = shift


@kernel
def _assign(
    points: Array,
    labels: Array,
    bounds: Array,
    centroids: Array,
    frame: Frame,
    panels: Panels,
    groups: _Groups,
    rows: Array,
    previous: Array,
    batch: Batch,
    ranks: _Ranks,
) -> int:
    count, slots = _find_doubtful(labels, bounds, groups, rows, previous), len(batch.norms)
    for first in range(0, count, slots):
        size = min(slots, count - first)
        for slot in range(size):
            upcoming = np.int64(rows[min(first + slot + 2, count - 1)])
            encode(points, np.int64(rows[first + slot]), upcoming, frame, batch, slot)
            ranks.best[slot], ranks.second[slot], ranks.group[slot] = INFINITY, INFINITY, 0
        for group in range(len(groups.loss)):
            _score_group(group, rows, first, size, bounds, panels, groups, batch, ranks)
        for slot in range(size):
            row = np.int64(rows[first + slot])
            if not batch.norms[slot] < INFINITY:
                labels[row] = nearest_two(points, row, centroids, frame.scale)[0]
                for group in range(len(bounds)):
                    bounds[group, row] = _ZERO if group < len(groups.loss) else INFINITY
            elif not _take_clear_winner(row, slot, labels, bounds, panels, groups, batch, ranks):
                labels[row] = _settle_tie(points, row, slot, bounds, centroids, frame, panels, groups, batch)
    return keep_moved(labels, rows, previous, count)


@inlined
def _find_doubtful(labels: Array, bounds: Array, groups: _Groups, rows: Array, previous: Array) -> int:
    """Loosen all bounds by the last shifts, and list the rows that another centroid might now win."""
    n, last, stride, count = len(labels), len(bounds) - 1, bounds.shape[1], 0
    for row in range(n):
        bounds[last, row] = (bounds[last, row] + groups.shifts[np.uint32(labels[row] + 1)]) * GROW
    for group in range(last):
        loss = splat(groups.loss[group])
        for at in range(group * stride, group * stride + n, LANES):
            store(bounds, at, load(bounds, at) * splat(SHRINK) - loss)
    for first in range(0, n, LANES):
        lowest = splat(INFINITY)
        for group in range(last):
            lowest = minimum(load(bounds, group * stride + first), lowest)
        doubtful = mask(lowest <= load(bounds, last * stride + first)) & ((1 << min(LANES, n - first)) - 1)
        while doubtful:
            row = first + lowest_bit(doubtful)
            rows[count], previous[count] = row, labels[row]
            bounds[groups.of_cluster[labels[row] + 1], row] = _ZERO  # so that its own group is scored
            doubtful &= doubtful - 1
            count += 1
    return count


@inlined
def _span(group: int, panels: Panels, groups: _Groups) -> tuple[int, int]:
    return group * groups.panels, min((group + 1) * groups.panels, len(panels.codes))


@inlined
def _root(square: float) -> float:
    return math.sqrt(square if square > _ZERO else _ZERO)


@inlined
def _score_group(
    group: int,
    rows: Array,
    first: int,
    size: int,
    bounds: Array,
    panels: Panels,
    groups: _Groups,
    batch: Batch,
    ranks: _Ranks,
) -> None:
    """Score a group for the slots that need it, and renew their bound on it."""
    count, own, last = np.uint64(0), np.uint64(group), np.uint64(len(bounds) - 1)
    for slot in range(size):
        row = rows[np.uint64(first + slot)]
        batch.chosen[count] = slot
        count += np.uint64(bounds[own, row] <= bounds[last, row])
    if count:
        start, stop = _span(group, panels, groups)
        multiply(batch, np.int64(count), panels, start, stop)
        for at in range(count):
            slot = batch.chosen[at]
            lowest, best = smallest(score(batch, np.int64(slot), panels, start, stop)), ranks.best[slot]
            bounds[own, rows[np.uint64(first + slot)]] = _root(lowest)
            loser, second = lowest if lowest > best else best, ranks.second[slot]
            ranks.second[slot] = loser if loser < second else second
            ranks.best[slot] = lowest if lowest < best else best
            ranks.group[slot] += (group - ranks.group[slot]) * (lowest < best)


@inlined
def _lowest_score(batch: Batch, slot: int, start: int, stop: int) -> float:
    lowest = splat(INFINITY)
    for panel in range(start, stop):
        lowest = minimum(load(batch.scores, slot * batch.scores.shape[1] + panel * LANES), lowest)
    return smallest(lowest)


@inlined
def _take_clear_winner(
    row: int, slot: int, labels: Array, bounds: Array, panels: Panels, groups: _Groups, batch: Batch, ranks: _Ranks
) -> bool:
    """Renew the upper bound, and label the row if just one centroid scores within it."""
    best, group = ranks.best[slot], np.int64(ranks.group[slot])
    start, stop = _span(group, panels, groups)
    position = 0
    for panel in range(start, stop):
        lanes = mask(load(batch.scores, slot * batch.scores.shape[1] + panel * LANES) <= splat(best))
        position = panel * LANES + lowest_bit(lanes) if lanes else position
    upper, last = _root(ceiling(best, batch.norms[slot], panels, position)), len(bounds) - 1
    if upper < bounds[last, row]:
        bounds[last, row] = upper
    batch.scores[slot, position] = INFINITY
    rest = _root(_lowest_score(batch, slot, start, stop))
    if rest > upper and _root(ranks.second[slot]) > upper:
        labels[row], bounds[group, row] = panels.ids[position], rest
        return True
    batch.scores[slot, position] = best
    return False


@inlined
def _settle_tie(
    points: Array,
    row: int,
    slot: int,
    bounds: Array,
    centroids: Array,
    frame: Frame,
    panels: Panels,
    groups: _Groups,
    batch: Batch,
) -> int:
    """The nearest of the centroids that score within the upper bound. Their float64 distances renew the bounds."""
    last, area = len(bounds) - 1, frame.unit * frame.unit
    upper = bounds[last, row]  # never above what it was when groups were chosen, so those within it have scores
    reach, alike = splat(upper * upper * GROW), (points.shape[1] + 4) * 2.0**-51
    label, place, best = 0, 0, np.inf
    for group in range(last):
        if bounds[group, row] <= upper:
            start, stop = _span(group, panels, groups)
            for panel in range(start, stop):
                lanes = mask(load(batch.scores, slot * batch.scores.shape[1] + panel * LANES) <= reach)
                while lanes:
                    position = panel * LANES + lowest_bit(lanes)
                    lanes &= lanes - 1
                    cluster = np.int64(panels.ids[position])
                    square = quick_square(points, row, centroids, cluster, frame.scale)
                    batch.scores[slot, position] = square * area * SHRINK - _FLOOR * _FLOOR
                    nearer = square < best
                    if abs(square - best) <= alike * square:  # the order of adding could decide
                        own = exact_square(points, row, centroids, cluster, frame.scale)
                        other = exact_square(points, row, centroids, label, frame.scale)
                        nearer = own < other or (own == other and cluster < label)
                    if nearer:
                        label, place, best = cluster, position, square
    batch.scores[slot, place] = INFINITY
    for group in range(last):
        if bounds[group, row] <= upper:
            start, stop = _span(group, panels, groups)
            bounds[group, row] = _root(_lowest_score(batch, slot, start, stop))
    bounds[last, row] = math.sqrt(best * area) * GROW + _FLOOR
    return label
