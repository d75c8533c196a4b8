"""Hamerly's bound, as one number a point: its *slack*, by which any other centroid is further away than its own.

Between passes a slack loses the shift of the point's own centroid c and the largest shift of any
centroid (Hamerly 2010, "Making k-means even faster"). While some is left, the label stands.

Far centroids need not count, however fast they move. If U bounds the distance to c, one that lies
at least R = 2U + slack from c is further from the point than c by the whole slack; and R never
grows, since the slack loses at least twice what U gains. So a table gives the loss for each cluster
and *ring*, the binary exponent of R^2. A slack carries its point's ring in its five lowest bits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import (
    FLOOR,
    GROW,
    SHRINK,
    WORD_ROWS,
    ZERO,
    append_lanes,
    fill,
    first_bits,
    follow,
)
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.kernels.queue.jobs import Step, job, part_of, parts_for
from kmeans_engine.kernels.simd.lanes import from_bits, lane, mask, maximum, minimum, splat, to_bits
from kmeans_engine.kernels.simd.memory import load, load_first, pick, scatter, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array

_RINGS = 32  # the last ring also stands for all larger ones
_WITHOUT_RING = np.float32(1 - 2.0**-17)  # lowers a slack by more than its ring bits and rounding could raise it
_SLOWER = np.float32(0.625)  # the step by which the limit between slow and fast centroids is lowered


class Losses(NamedTuple):
    """What slacks lose in the coming pass."""

    by_ring: Array  # (k + 1) x 32, by label + 1 and ring
    shifts: Array  # k
    ring_factor: float  # brings R^2 to the range of the rings
    movers: int  # how many fast centroids are worth measuring against all the others

    @classmethod
    def empty(cls, k: int, rescaling: Rescaling, rows: int) -> "Losses":
        """`rows` is how many points will keep slacks."""
        movers = min(192, max(0, rows - 1000) // (6 * k))
        ring_factor = 2.0 ** (_RINGS - 9 - max(-60, math.frexp(rescaling.spread)[1]))
        return cls(np.zeros((k + 1, _RINGS), np.float32), np.empty(k, np.float32), ring_factor, movers)

    def setting(self, centroids: Array, rescaling: Rescaling, workers: int) -> Step:
        """The step that fills `by_ring`, once every centroid has been through `note_shift`."""
        k, d = centroids.shape
        parts = parts_for(k * (40 + min(k, self.movers) * (1 + d / 8)), workers)
        return Step(_set_losses(centroids, rescaling, self, parts), parts)


@inlined
def note_shift(centroids: Array, aimed: Array, cluster: int, rescaling: Rescaling, losses: Losses) -> None:
    """Measure how far a centroid lies from the one that a screen is aimed at, and then follow it."""
    square = quick_square(aimed, cluster, centroids, cluster, rescaling.scale)
    losses.shifts[cluster] = math.sqrt(square) * rescaling.unit
    follow(centroids, aimed, cluster)


@job
def _set_losses(
    part: int,
    worker: int,
    new: Array,  # read: k x d
    rescaling: Rescaling,  # read
    losses: Losses,  # written: `by_ring`, for one part of the clusters
    parts: int,  # read
) -> int:
    """Work out what slacks lose as the centroids move by `losses.shifts` to `new`.

    Measuring a centroid against all others takes k distances, so only the fastest few are measured. The shift of
    a slow one counts in every ring of every cluster.
    """
    k = len(new)
    first, stop = part_of(k, part, parts)
    shifts = losses.shifts
    loss = losses.by_ring
    slow = ZERO
    for cluster in range(k):
        slow = shifts[cluster] if shifts[cluster] > slow else slow
    for _ in range(16):  # lower the limit while at most `movers` centroids exceed it
        faster = 0
        for cluster in range(k):
            faster += shifts[cluster] > slow * _SLOWER
        if faster > losses.movers or faster == 0:
            break
        slow *= _SLOWER
    area = rescaling.unit * rescaling.unit * losses.ring_factor * SHRINK
    for cluster in range(first, stop):
        for ring in range(_RINGS):
            loss[cluster + 1, ring] = slow
    for mover in range(k):  # a fast centroid counts from the ring in which it lies
        if shifts[mover] > slow:
            for cluster in range(first, stop):
                square = np.float32(quick_square(new, cluster, new, mover, rescaling.scale) * area)
                ring = min(max(signed(square.view(np.int32) >> 23) - 127, 0), _RINGS - 1)
                loss[cluster + 1, ring] = max(loss[cluster + 1, ring], shifts[mover])
    for cluster in range(first, stop):  # each ring takes the longest shift within it, plus the cluster's own
        longest = ZERO
        for ring in range(_RINGS):
            longest = loss[cluster + 1, ring] if loss[cluster + 1, ring] > longest else longest
            loss[cluster + 1, ring] = (shifts[cluster] + longest) * GROW + FLOOR
    return 0


@inlined
def find_doubtful(slacks: Array, labels: Array, losses: Losses, rows: Array) -> int:
    """Take the losses from the slacks, and list the rows that have none left. Returns their count.

    The last row of the list is repeated to fill a vector. If the first row has no label, all are listed.
    """
    if labels[0] < 0:
        fill(slacks, ZERO)
    count = signed(0)
    for first in range(0, len(labels), WORD_ROWS):
        sure = 0
        for at in range(first, first + WORD_ROWS, LANES):
            old = load(slacks, at)
            rings = to_bits(old) & splat(np.int32(_RINGS - 1))
            places = (load_first(labels, at, len(labels) - at) + splat(np.int32(1))) * splat(np.int32(_RINGS)) + rings
            left = old * splat(_WITHOUT_RING) - pick(losses.by_ring, places)
            store(slacks, at, _with_rings(left, rings))
            sure |= mask(splat(ZERO) < left) << at - first
        count = append_lanes(rows, count, first, ~sure & first_bits(len(labels) - first), WORD_ROWS)
    store(rows, count, splat(rows[max(count - 1, 0)]))
    return count


@inlined
def renew(kept: Any, rows: Array, first: int, size: int, ranked: Any, losses: Losses) -> int:
    """Store the slacks and labels of `rows[first : first + size]`. Returns a bit for each lane that is a near tie.

    `kept` is the block's slacks and labels. `ranked` holds the new labels, a bound above the distance to those
    centroids, and one below that to any other. The label of a near tie may be padding: `settle` must replace it.
    """
    labels, upper, lower = ranked
    squares = (lower + upper) * (lower + upper) * splat(np.float32(losses.ring_factor * GROW))
    within = minimum(maximum(squares, splat(np.float32(1))), splat(np.float32(2.0 ** (_RINGS - 1))))
    slacks = _with_rings(lower - upper, (to_bits(within) >> splat(np.int32(23))) + splat(np.int32(-127)))
    if size == LANES and rows[first + LANES - 1] == rows[first] + LANES - 1:
        store(kept[0], rows[first], slacks)
        store(kept[1], rows[first], labels)
    else:
        scatter(kept, rows, first, (slacks, labels))
        last = rows[first + size - 1]  # the spare lanes repeat it, and were stored over it
        kept[0][last], kept[1][last] = lane(slacks, size - 1), lane(labels, size - 1)
    return ~mask(upper < lower) & first_bits(size)


@inlined
def settle(kept: Any, row: int, found: tuple[int, float, float], rescaling: Rescaling) -> None:
    """Renew one row from its label and its two lowest squared distances in float64."""
    label, nearest, second = found
    slack = np.float32((math.sqrt(second) * SHRINK - math.sqrt(nearest) * GROW) * rescaling.unit - FLOOR)
    kept[0][row] = np.int32(slack.view(np.int32) | _RINGS - 1).view(np.float32)
    kept[1][row] = label


@inlined
def _with_rings(slacks: Any, rings: Any) -> Any:
    return from_bits((to_bits(slacks) & splat(np.int32(-_RINGS))) + rings)
