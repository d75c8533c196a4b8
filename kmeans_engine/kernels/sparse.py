"""Distances from sparse rows, as accurate as those from dense ones.

Centring would make the rows dense, so there are three formulas. Each is used where those before it cannot be trusted.

1. The *short* one is |x|^2 - 2 x.c + |c|^2. For a row of m entries it errs by (2m + 8)u (|x|^2 + |c|^2) at most,
   with u = 2^-53: too much where the distance is small beside those norms.
2. The *refined* one adds the squared gaps in the row's columns to what is left of |c|^2 without those columns.
   That subtraction is carried out in twice the precision, so it errs by only 4 (m + d / 16 + 32) u^2 |c|^2.
3. The *walk* goes in order through each column where the row or the centroid is not zero. Any other column would add
   exactly zero, so it gives the very bits of `exact_square`.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import append_lanes
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.kernels.simd.lanes import count_bits, lane, mask, splat
from kmeans_engine.kernels.simd.memory import load_first
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array

ROUNDING = 2.0**-53
ACCURACY = 1e-10
"""No squared distance that is returned has a larger relative error, besides the rounding of a sum of d terms."""


class Support(NamedTuple):
    """The columns in which each centroid is not zero. Where there are more than `room`, all count as such."""

    columns: Array  # k x (room + 32)
    counts: Array  # k
    room: int

    @classmethod
    def empty(cls, k: int, room: int) -> "Support":
        """Right for centroids that are zero."""
        return cls(np.empty((k, room + 2 * LANES), np.uint32), np.zeros(k, np.int64), room)

    def list_again(self, centroids: Array, clusters: Any) -> None:
        """Follow a change to these clusters, given by id or by mask."""
        for cluster in np.arange(len(centroids))[clusters].tolist():
            list_support(centroids, cluster, self)


class Norms(NamedTuple):
    """What a sparse distance needs of the centroids besides their coordinates."""

    squares: Array  # |c|^2, padded to whole vectors with infinity
    remainders: Array  # k: what rounding left out of those
    support: Support
    scale: float  # that of every column

    @classmethod
    def empty(cls, k: int, d: int, scale: Array) -> "Norms":
        """To be filled by `measure_centroids`."""
        return cls(np.full(padded(k), np.inf), np.empty(k), Support.empty(k, d // 8), float(scale[0]))


@inlined
def _add_precisely(high: Any, low: Any, term: Any) -> tuple[Any, Any]:
    """Add to a sum that is held as a rounded value and a remainder (Knuth's two-sum). For numbers or vectors."""
    rounded = high + term
    taken = rounded - high
    low = low + ((high - (rounded - taken)) + (term - taken))
    high = rounded + low
    return high, low - (high - rounded)


@kernel
def list_support(
    centroids: Array,  # read: k x d
    cluster: int,  # read
    support: Support,  # written: this cluster's
) -> None:
    d = centroids.shape[1]
    support.counts[cluster] = 0
    for j in range(0, d, LANES):
        _list_columns(load_first(centroids, cluster * d + j, d - j), j, cluster, support)


@inlined
def not_zero(values: Any) -> int:
    """A bit for each lane that is above or below zero."""
    return mask(values < splat(0.0)) | mask(splat(0.0) < values)


@inlined
def _list_columns(values: Any, first: int, cluster: int, support: Support) -> bool:
    """Add to a cluster's support those of 16 columns that are not zero. Returns whether there are any."""
    held = not_zero(values)
    if held and support.counts[cluster] <= support.room:
        append_lanes(support.columns[cluster], support.counts[cluster], first, held, LANES)
    support.counts[cluster] += count_bits(held)
    return bool(held)


@kernel
def measure_centroids(
    centroids: Array,  # read: k x d
    first: int,  # read
    stop: int,  # read
    norms: Norms,  # written: for the clusters from `first` to `stop`
) -> None:
    d = centroids.shape[1]
    for cluster in range(first, stop):
        norms.support.counts[cluster] = 0
        highs = lows = splat(0.0)
        for j in range(0, d, LANES):
            values = load_first(centroids, cluster * d + j, d - j)
            if _list_columns(values, j, cluster, norms.support):
                highs, lows = _add_precisely(highs, lows, values * values)
        high = low = 0.0
        for at in range(LANES):
            high, low = _add_precisely(high, low + lane(lows, at), lane(highs, at))
        norms.squares[cluster] = high
        norms.remainders[cluster] = low


@inlined
def walk(
    points: Csr, row: int, centroids: Array, cluster: int, support: Support, scale: float, sums: Any, change: float
) -> float:
    """The third formula. Unless `sums` is None, it also adds `change` times each column's gap to those."""
    d = centroids.shape[1]
    at = signed(points.starts[row])
    end = signed(points.starts[row + 1])
    listed = support.counts[cluster] <= support.room
    place = 0
    places = support.counts[cluster] if listed else d
    square = 0.0
    while at < end or place < places:
        in_row = signed(points.columns[at]) if at < end else d
        in_centroid = d if place == places else signed(support.columns[cluster, place]) if listed else place
        j = min(in_row, in_centroid)
        gap = (points.values[at] if in_row == j else 0.0) - centroids[cluster, j]
        at += in_row == j
        place += in_centroid == j
        if sums is not None:
            sums[j] += gap * change
        square += (gap * scale) * (gap * scale)
    return square


@kernel
def refined_square(
    points: Csr,  # read
    row: int,  # read
    centroids: Array,  # read: k x d
    cluster: int,  # read
    norms: Norms,  # read
) -> tuple[float, bool]:
    """A squared distance by the second formula, or by the third if that is as quick or is needed. Says if it was."""
    entries = signed(points.starts[row + 1] - points.starts[row])
    held = norms.support.counts[cluster]
    if held > min(4 * entries + 16, norms.support.room):
        high = norms.squares[cluster]
        low = norms.remainders[cluster]
        square = 0.0
        for at in range(points.starts[row], points.starts[row + 1]):
            value = centroids[cluster, points.columns[at]]
            square += (points.values[at] - value) * (points.values[at] - value)
            high, low = _add_precisely(high, low, -(value * value))
            held -= value != 0
        doubt = 4 * (entries + centroids.shape[1] / LANES + 32) * ROUNDING * ROUNDING * norms.squares[cluster]
        square += high if held else 0.0
        if not held or doubt < ACCURACY * square:
            return square * norms.scale * norms.scale, False
    return walk(points, row, centroids, cluster, norms.support, norms.scale, None, 0.0), True


@inlined
def trusted_share(points: Csr, row: int) -> float:
    """The short formula is accurate enough where it gives more than this share of |x|^2 + |c|^2."""
    entries = signed(points.starts[row + 1] - points.starts[row])
    return (2 * entries + 8) * (ROUNDING / ACCURACY)


@inlined
def checked_square(points: Csr, row: int, centroids: Array, cluster: int, norms: Norms, short: float) -> float:
    """A squared distance, given what the short formula makes of it before scaling."""
    if trusted_share(points, row) * (points.squares[row] + norms.squares[cluster]) < short:
        return short * norms.scale * norms.scale
    return refined_square(points, signed(row), centroids, signed(cluster), norms)[0]


@inlined
def short_square(points: Csr, row: int, centroids: Array, cluster: int, norms: Norms) -> float:
    dot = 0.0
    for at in range(points.starts[row], points.starts[row + 1]):
        dot += points.values[at] * centroids[cluster, points.columns[at]]
    return points.squares[row] + norms.squares[cluster] - 2 * dot
