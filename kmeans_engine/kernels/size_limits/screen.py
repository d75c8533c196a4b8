"""The survey in float32, for squared distances between dense rows. Rows in doubt stay pending, for `survey.py`.

**Error bound.** Take a row's own centroid as the origin, and a unit in which no other centroid has a coordinate above
one. With y the row and g another centroid, the step towards that one is |g|^2 - 2 y.g. In float32 the product errs by
at most (d + 4)u |y| |g|. One more column adds twice that, so each *product* here is at least the true one. Each
*half*, which stands for (|g|^2 + the difference in price) / 2, is rounded down. So half less product is at most half
the row's slack. Nothing is fused, so every CPU gives the same bits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import INFINITY, ROUNDING, SHRINK, ZERO, first_bits
from kmeans_engine.kernels.compiler.jit import inlined, unsigned
from kmeans_engine.kernels.queue.jobs import Rooms, call, job, room_of
from kmeans_engine.kernels.simd.lanes import largest, mask, maximum, minimum, splat, sqrt, to_float32, to_float64, total
from kmeans_engine.kernels.simd.memory import load, load_first, shaped, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.kernels.size_limits.pieces import grade_of
from kmeans_engine.kernels.size_limits.survey import Groups, chunk_of, fill_tile
from kmeans_engine.runtime.types import Array

_AT_ONCE = 4  # centroids
_UNDERFLOW = 2.0**-60  # raises each length, so that the margin also covers the products that underflow
_LONGEST = np.float32(2.0**40)


class Screening(NamedTuple):
    """A worker's scratch."""

    gaps: Array  # cluster x column: g, and then |g|
    squares: Array  # by cluster: |g|^2, in float64
    halves: Array  # by cluster
    rows: Array  # column x lane: y, and then the margin
    products: Array  # cluster x lane
    highest: Array  # cluster x lane: of the rows that stay
    keeping: Array  # by lane: zero for a row that stays, and else minus infinity

    @classmethod
    def pattern(cls, k: int, d: int) -> "Screening":
        k = padded(k, _AT_ONCE)
        by_cluster = shaped(k, padded(d + 1)), shaped(k, dtype=np.float64), shaped(k)
        return cls(*by_cluster, shaped(d + 1, LANES), shaped(k, LANES), shaped(k, LANES), shaped(LANES))


@job
def screen(
    block: int,
    worker: int,
    groups: Groups,  # read
    masses: Array,  # read: n, or empty for ones
    prices: Array,  # read: k or more
    centroids: Array,  # read: k x d, scaled
    grades: Array,  # updated: n, for the rows that are sure to stay
    bounds: Array,  # updated: as by `survey`, for those rows
    costs: Array,  # updated: the same
    costing: int,  # read: with no clusters, it leaves the rows' values in the tile
    tiles: Rooms,  # scratch
    screenings: Rooms,  # scratch
) -> int:
    tile = room_of(tiles, worker)
    room = room_of(screenings, worker)
    k, d = centroids.shape
    own, start, stop = chunk_of(groups, block)
    if stop - start <= LANES:  # aiming would cost more than it saves
        return 0
    groups.tallies[own] += stop - start
    unit = _unit(centroids, own)
    _aim(centroids, own, prices, unit, room)
    cost = 0.0
    for first in range(start, stop, LANES):
        count = fill_tile(groups, first, stop, tile)
        call(costing, 0, worker)
        paid = splat(0.0)
        for j in range(d):
            gaps = load(tile.values, j * LANES) - splat(centroids[own, j])
            paid = paid + gaps * gaps
            store(room.rows, j * LANES, to_float32(gaps * splat(unit)))
        lengths = sqrt(to_float32(paid * splat(unit) * splat(unit))) + splat(np.float32(_UNDERFLOW))
        store(room.rows, d * LANES, lengths * splat(np.float32(2 * (d + 4) * ROUNDING)))
        least = _multiply(room)
        staying = mask(splat(ZERO) < least) & mask(lengths < splat(_LONGEST)) & first_bits(count)
        store(tile.terms, 0, paid)
        store(tile.terms, LANES, to_float64(least * splat(SHRINK)) * splat(2 / unit / unit))
        store(room.keeping, 0, splat(-INFINITY))
        for lane in range(count):
            row = unsigned(groups.rows[unsigned(first + lane)])
            if staying >> lane & 1:
                grades[row] = grade_of(tile.terms[1, lane])
                room.keeping[lane] = 0
                cost += tile.terms[0, lane] * masses[row] if len(masses) else tile.terms[0, lane]
        keeping = load(room.keeping, 0)
        for at in range(0, k * LANES, LANES):
            store(room.highest, at, maximum(load(room.products, at) + keeping, load(room.highest, at)))
    for cluster in range(k):
        step = (room.squares[cluster] - 2 * largest(load(room.highest, cluster * LANES))) / unit / unit
        bounds[own, cluster] = min(bounds[own, cluster], step)
    costs[own] += cost
    return 0


@inlined
def _unit(centroids: Array, own: int) -> float:
    """A power of two. Its cap keeps the squares that underflow in float64 below the margins."""
    k, d = centroids.shape
    widest = splat(0.0)
    for cluster in range(k):
        for j in range(0, d, LANES):
            gaps = _gaps(centroids, cluster, own, j)
            widest = maximum(maximum(gaps, splat(0.0) - gaps), widest)
    return math.ldexp(1.0, min(450, -math.frexp(largest(widest))[1]))


@inlined
def _gaps(centroids: Array, cluster: int, own: int, j: int) -> Any:
    d = centroids.shape[1]
    return load_first(centroids, cluster * d + j, d - j) - load_first(centroids, own * d + j, d - j)


@inlined
def _aim(centroids: Array, own: int, prices: Array, unit: float, room: Screening) -> None:
    k, d = centroids.shape
    for cluster in range(k):
        squares = splat(0.0)
        for j in range(0, d, LANES):
            gaps = _gaps(centroids, cluster, own, j) * splat(unit)
            squares = squares + gaps * gaps
            store(room.gaps, cluster * room.gaps.shape[1] + j, to_float32(gaps))
        square = total(squares)
        room.gaps[cluster, d] = math.sqrt(square) + _UNDERFLOW
        room.squares[cluster] = square * (1 - ROUNDING) - _UNDERFLOW**2
        half = min(2.0**100, (room.squares[cluster] + (prices[cluster] - prices[own]) * unit * unit) / 2)
        room.halves[cluster] = half - abs(half) * 2 * ROUNDING
        store(room.highest, cluster * LANES, splat(-INFINITY))
    for cluster in range(k, len(room.halves)):
        room.halves[cluster] = INFINITY
    room.halves[own] = INFINITY


@inlined
def _multiply(room: Screening) -> Any:
    """Fill the products. Returns each lane's least half less product."""
    least = splat(INFINITY)
    for first in range(0, len(room.halves), _AT_ONCE):
        top = unsigned(first)
        a = b = c = e = splat(ZERO)
        for j in range(len(room.rows)):
            values = load(room.rows, j * LANES)
            a = a + values * splat(room.gaps[top, j])
            b = b + values * splat(room.gaps[top + unsigned(1), j])
            c = c + values * splat(room.gaps[top + unsigned(2), j])
            e = e + values * splat(room.gaps[top + unsigned(3), j])
        for at in range(_AT_ONCE):
            products = (a, b, c, e)[at]
            store(room.products, (first + at) * LANES, products)
            least = minimum(splat(room.halves[top + unsigned(at)]) - products, least)
    return least
