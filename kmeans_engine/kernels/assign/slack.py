"""One bound a point: its *slack*, by which every other centroid is further away than its own.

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
from kmeans_engine.kernels.assign.screen import FLOOR, GROW, SHRINK, WORD_ROWS, ZERO, append_lanes
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.kernels.simd.lanes import from_bits, mask, maximum, minimum, splat, to_bits
from kmeans_engine.kernels.simd.memory import load, load_first, pick, scatter, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array

_RINGS = 32  # that are told apart; the last stands for any larger one
_WITHOUT_RING = np.float32(1 - 2.0**-17)  # takes off more than a ring adds, and the rounding


class Losses(NamedTuple):
    """What slacks lose in the coming pass."""

    by_ring: Array  # (label + 1) x ring
    shifts: Array  # by cluster
    ring_factor: float  # brings R^2 to the range of the rings
    movers: int  # how many fast centroids are worth measuring against all the others

    @classmethod
    def empty(cls, k: int, rescaling: Rescaling, rows: int) -> "Losses":
        """`rows` is how many points will keep slacks."""
        movers = min(192, max(0, rows - 1000) // (6 * k))
        ring_factor = 2.0 ** (_RINGS - 6 - max(-60, math.frexp(rescaling.spread)[1]))
        return cls(np.zeros((k + 1, _RINGS), np.float32), np.empty(k, np.float32), ring_factor, movers)


def new_slacks(rows: int) -> Array:
    """Padded to whole runs with rows that are never doubtful."""
    slacks = np.zeros(padded(rows, WORD_ROWS), np.float32)
    slacks[rows:] = np.inf
    return slacks


@kernel
def set_losses(old: Array, new: Array, rescaling: Rescaling, losses: Losses) -> None:
    k, shifts, loss, slow = len(new), losses.shifts, losses.by_ring, ZERO
    for cluster in range(k):
        shifts[cluster] = math.sqrt(quick_square(old, cluster, new, cluster, rescaling.scale)) * rescaling.unit
        slow = shifts[cluster] if shifts[cluster] > slow else slow
    for _ in range(16):  # a shift up to `slow` counts everywhere; a longer one only within its ring
        faster = 0
        for cluster in range(k):
            faster += shifts[cluster] > slow * np.float32(0.625)
        if faster > losses.movers or faster == 0:
            break
        slow *= np.float32(0.625)
    area = rescaling.unit * rescaling.unit * losses.ring_factor * SHRINK
    for cluster in range(k):
        for ring in range(_RINGS):
            loss[cluster + 1, ring] = slow
    for mover in range(k):
        if shifts[mover] > slow:
            for cluster in range(k):
                square = np.float32(quick_square(new, cluster, new, mover, rescaling.scale) * area)
                ring = min(max(signed(square.view(np.int32) >> 23) - 127, 0), _RINGS - 1)
                loss[cluster + 1, ring] = max(loss[cluster + 1, ring], shifts[mover])
    for cluster in range(k):
        longest = ZERO
        for ring in range(_RINGS):
            longest = loss[cluster + 1, ring] if loss[cluster + 1, ring] > longest else longest
            loss[cluster + 1, ring] = (shifts[cluster] + longest) * GROW + FLOOR


@inlined
def find_doubtful(slacks: Array, labels: Array, losses: Losses, rows: Array) -> int:
    """Take the losses from the slacks, and list the rows that have none left. Returns their count.

    The last is repeated to fill a vector.
    """
    count = signed(0)
    for first in range(0, len(slacks), WORD_ROWS):
        sure = 0
        for at in range(first, first + WORD_ROWS, LANES):
            old = load(slacks, at)
            rings = to_bits(old) & splat(np.int32(_RINGS - 1))
            places = (load_first(labels, at, len(labels) - at) + splat(np.int32(1))) * splat(np.int32(_RINGS)) + rings
            left = old * splat(_WITHOUT_RING) - pick(losses.by_ring, places)
            store(slacks, at, _with_rings(left, rings))
            sure |= mask(splat(ZERO) < left) << at - first
        count = append_lanes(rows, count, first, ~sure, WORD_ROWS)
    store(rows, count, splat(rows[max(count - 1, 0)]))
    return count


@inlined
def renew(kept: Any, rows: Array, first: int, ascending: bool, ranked: Any, losses: Losses) -> int:
    """Give 16 listed rows their slacks and labels: the arrays in `kept`. Returns the lanes that stay in doubt.

    `ranked` holds the labels, a bound above the distance to those centroids, and one below that to any other.
    """
    labels, upper, lower = ranked
    squares = (lower + upper) * (lower + upper) * splat(np.float32(losses.ring_factor * GROW))
    within = minimum(maximum(squares, splat(np.float32(1))), splat(np.float32(2.0 ** (_RINGS - 1))))
    slacks = _with_rings(lower - upper, (to_bits(within) >> splat(np.int32(23))) + splat(np.int32(-127)))
    if ascending and rows[first + LANES - 1] == rows[first] + LANES - 1:
        store(kept[0], rows[first], slacks)
        store(kept[1], rows[first], labels)
    else:
        scatter(kept, rows, first, (slacks, labels))
    return mask(upper < lower) ^ 0xFFFF


@inlined
def settle(kept: Any, row: int, found: tuple[int, float, float], rescaling: Rescaling) -> None:
    """Renew one row from its label and its two lowest squared distances in float64."""
    label, nearest, second = found
    slack = np.float32((math.sqrt(second) * SHRINK - math.sqrt(nearest) * GROW) * rescaling.unit - FLOOR)
    kept[0][row], kept[1][row] = np.int32(slack.view(np.int32) | _RINGS - 1).view(np.float32), label


@inlined
def _with_rings(slacks: Any, rings: Any) -> Any:
    return from_bits((to_bits(slacks) & splat(np.int32(-_RINGS))) + rings)
