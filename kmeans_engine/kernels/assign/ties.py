"""Rechecking the near ties of a tile in float64, against the centroids that score within their reach."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import FAR
from kmeans_engine.kernels.assign.slack import settle
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.distance import contest, quick_square
from kmeans_engine.kernels.simd.lanes import count_bits, lowest_bit, mask, minimum, splat, to_float64
from kmeans_engine.kernels.simd.memory import load, shaped, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


class Found(NamedTuple):
    """For each lane: its nearest centroid so far, and its two lowest squares."""

    labels: Array
    best: Array
    second: Array

    @classmethod
    def pattern(cls) -> "Found":
        return cls(*(shaped(LANES, dtype=kind) for kind in (np.int32, np.float64, np.float64)))


@inlined
def start_rechecks(found: Found, beyond: Any, rescaling: Rescaling) -> None:
    """Each centroid that will not be rechecked is further away than `beyond`, after rescaling."""
    distances = to_float64(beyond) * splat(1 / rescaling.unit)
    store(found.labels, 0, splat(np.int32(-1)))
    store(found.best, 0, splat(np.inf))
    store(found.second, 0, distances * distances)


@inlined
def recheck(points: Any, rows: Array, lanes: int, centroids: Array, cluster: int, scale: Array, found: Found) -> int:
    """Measure one centroid against the rows of these lanes. Returns how many they are."""
    left = lanes
    while left:
        at = lowest_bit(left)
        left &= left - 1
        row = signed(rows[at])
        square = quick_square(points, row, centroids, cluster, scale)
        before = signed(found.labels[at]), found.best[at], found.second[at]
        found.labels[at], found.best[at], found.second[at] = contest(
            points, row, centroids, cluster, square, before, scale
        )
    return count_bits(lanes)


@inlined
def recheck_within(
    points: Any, rows: Array, ties: int, reach: Any, scores: Array, centroids: Array, rescaling: Rescaling, found: Found
) -> int:
    """`recheck` each lane that is a tie against the centroids that score within its reach."""
    rechecked = 0
    for cluster in range(len(centroids)):
        lanes = ties & ~mask(reach < minimum(splat(FAR), load(scores, cluster * LANES)))
        if lanes:
            rechecked += recheck(points, rows, lanes, centroids, cluster, rescaling.scale, found)
    return rechecked


@inlined
def settle_ties(kept: Any, rows: Array, ties: int, found: Found, rescaling: Rescaling) -> None:
    """Renew the slacks and labels of these lanes' rows from what was found."""
    while ties:
        at = lowest_bit(ties)
        ties &= ties - 1
        settle(kept, rows[at], (found.labels[at], found.best[at], found.second[at]), rescaling)
