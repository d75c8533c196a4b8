"""Weighted sums of clusters, kept up to date as points come and go.

A table has a row for each cluster: the header columns below, then the sum of w (x - o), where o
is the cluster's origin. Sums about a nearby origin lose no digits to the data's distance from zero.

**Error bound.** Adding m terms errs by at most m u times the sum of their magnitudes, u = 2^-53.
The two error columns gather that bound for the weight W and the squares Q, as E_W and E_Q. By
Cauchy-Schwarz, the vector of sums S then errs by at most sqrt(E_W E_Q). With g = c - o, the cost
about a centroid c is Q - 2 g.S + W |g|^2, which errs by at most 2 (E_Q + E_W |g|^2). A cluster is
*stale* when that is above 5e-10 of its cost, or E_W is above 2.5e-10 of W. If it is not, the mean
o + S / W errs by at most (sqrt(E_W E_Q) + E_W |g|) / W, under 5e-10 of the cluster's spread. A
stale cluster is summed again about its centroid, which makes it fresh.

The origin of a sparse cluster is zero in all but a few columns, its `Support`, so that a row's gap from it is sparse
too. A block's table then holds only the header, and the gaps go straight into the totals.
"""

import math
from typing import Any

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned, unsigned32
from kmeans_engine.kernels.rows import Csr, as_read, by_kind, stored
from kmeans_engine.kernels.simd.fetching import whereabouts
from kmeans_engine.kernels.simd.lanes import splat, splat_quad, total
from kmeans_engine.kernels.simd.memory import fetch, load, load_first, load_quad, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.sparse import ROUNDING, Support, walk
from kmeans_engine.runtime.types import Array

COUNT, WEIGHT, SQUARES, WEIGHT_ERROR, SQUARES_ERROR, TERMS, HEADER = range(7)
"""COUNT counts rows of positive weight. In a block's table the error columns hold sums of magnitudes."""


@inlined
def tally(
    points: Any,  # read: n x d, of any kind
    weights: Array,  # read: n, or empty for ones
    labels: Array,  # read: n, none of them -1
    rows: Array,  # read: those that moved
    previous: Array,  # read: the label that each of them had, or -1
    origins: Array,  # read: k x d
    support: Support | None,  # read: of the origins, if the rows are sparse
    scale: Array,  # read: d
    places: Array,  # written: k, each cluster's row in `table`, or -1 where nothing changed
    table: Array,  # written: a row for each cluster that changed
) -> tuple[int, float]:
    """Sum the moves of rows from their previous clusters to their present ones, in row order.

    Returns how many rows of positive weight moved, and their weight.
    """
    used = 0
    moved = 0
    moved_weight = 0.0
    address, size = _whereabouts(points)
    for cluster in range(len(places)):
        places[cluster] = -1
    lead = 1 + 1024 // max(64, size)
    for at in range(len(rows)):
        row = rows[at]
        upcoming = address + rows[unsigned(min(at + lead, len(rows) - 1))] * size
        fetch(upcoming)
        weight = weights[row] if len(weights) else 1.0
        if weight == 0:
            continue
        moved += 1
        moved_weight += weight
        for side in range(1 + (previous[at] >= 0)):
            cluster = unsigned32(previous[at] if side else labels[row])
            sign = -1.0 if side else 1.0
            if places[cluster] < 0:
                places[cluster] = used
                for column in range(table.shape[1]):
                    table[used, column] = 0.0
                used += 1
            place = unsigned32(places[cluster])
            change = sign * weight
            square = _add_row(points, row, origins, cluster, support, scale, change, table, place, upcoming)
            table[place, COUNT] += sign
            table[place, WEIGHT] += change
            table[place, SQUARES] += change * square
            table[place, WEIGHT_ERROR] += weight
            table[place, SQUARES_ERROR] += weight * square
            table[place, TERMS] += 1.0
    return moved, moved_weight


def _add_dense_row(
    points: Any,
    row: int,
    origins: Array,
    cluster: int,
    support: None,
    scale: Array,
    change: float,
    table: Array,
    place: int,
    upcoming: int,
) -> float:
    """Add `change` times a row's gap from an origin to a row of sums, and return the gap's square.

    It fetches as much of the row at the address `upcoming`.
    """
    d = points.shape[1]
    values = stored(points)
    source = signed(row) * d
    origin = signed(cluster) * d
    to = signed(place) * table.shape[1] + HEADER
    square = 0.0
    if d >= LANES:
        squares = splat(0.0)
        for j in range(0, d & -LANES, LANES):
            fetch(upcoming + j * values.itemsize + 64)
            fetch(upcoming + (j + LANES) * values.itemsize)
            gaps = as_read(points, row, load(values, source + j)) - load(origins, origin + j)
            store(table, to + j, load(table, to + j) + gaps * splat(change))
            gaps = gaps * load(scale, j)
            squares = squares + gaps * gaps
        square = total(squares)
    if d & 12:
        some = splat_quad(0.0)
        for j in range(0, 12, 4):
            if j < d & 12:
                at = (d & -LANES) + j
                quad = as_read(points, row, load_quad(values, source + at)) - load_quad(origins, origin + at)
                store(table, to + at, load_quad(table, to + at) + quad * splat_quad(change))
                quad = quad * load_quad(scale, at)
                some = some + quad * quad
        square += total(some)
    for j in range(3):
        if j < d & 3:
            column = unsigned((d & -4) + j)
            gap = as_read(points, row, values[row, column]) - origins[cluster, column]
            table[place, unsigned(HEADER) + column] += gap * change
            gap *= scale[column]
            square += gap * gap
    return square


def _measure_sparse_row(
    points: Csr,
    row: int,
    origins: Array,
    cluster: int,
    support: Support,
    scale: Array,
    change: float,
    table: Array,
    place: int,
    upcoming: int,
) -> Any:
    """Only the square of a row's gap. `add_gaps` adds the gap itself."""
    if not support.counts[cluster]:
        return points.squares[row] * scale[0] * scale[0]
    return walk(points, signed(row), origins, signed(cluster), support, scale[0], None, 0.0)


_add_row = by_kind(_add_dense_row, _measure_sparse_row)
_whereabouts = by_kind(lambda points: whereabouts(stored(points)), lambda points: (signed(0), signed(0)))


@inlined
def add_gaps(
    points: Csr, row: int, origins: Array, cluster: int, support: Support, change: float, totals: Array
) -> None:
    """Add `change` times a sparse row's gap from a cluster's origin to that cluster's sums."""
    sums = totals[cluster][HEADER:]
    if support.counts[cluster]:
        walk(points, row, origins, cluster, support, 1.0, sums, change)
    else:
        for at in range(points.starts[row], points.starts[row + 1]):
            sums[points.columns[at]] += change * points.values[at]


@inlined
def merge(totals: Array, places: Array, table: Array) -> None:
    """Add a block's table to the totals of some clusters, given their `places` in it."""
    width = table.shape[1]
    for cluster in range(len(places)):
        place = places[cluster]
        if place >= 0:
            for column in range(SQUARES + 1):
                totals[cluster, column] += table[place, column]
            for j in range(width - HEADER):
                totals[cluster, HEADER + j] += table[place, HEADER + j]
            steps = table[place, TERMS] + width / LANES + 32  # a square takes d/16 + 24 roundings at most
            for value, error in ((WEIGHT, WEIGHT_ERROR), (SQUARES, SQUARES_ERROR)):
                totals[cluster, error] += ROUNDING * (steps * table[place, error] + abs(totals[cluster, value]))


@inlined
def place_and_measure(
    totals: Array,  # updated: k x (HEADER + d), where an empty cluster's are cleared
    origins: Array,  # read: k x d
    scale: Array,  # read: d
    old: Array,  # read: k x d
    to_means: bool,  # read: whether the centroids move
    spherical: bool,  # read: whether a mean is brought to unit length
    new: Array,  # written: k x d
    costs: Array,  # written: k, NaN for a stale cluster
    shifts: Array,  # written: k, the square of each move
) -> None:
    """Put each `new` centroid at its cluster's mean, or where it was, and measure the cluster's cost about it."""
    k, d = old.shape
    for cluster in range(k):
        if totals[cluster, COUNT] == 0:
            for column in range(HEADER + d):
                totals[cluster, column] = 0.0
        weight = totals[cluster, WEIGHT]
        weight_error = totals[cluster, WEIGHT_ERROR]
        moves = to_means and weight > 2 * weight_error
        if moves:
            for j in range(d):
                new[cluster, j] = origins[cluster, j] + totals[cluster, HEADER + j] / weight
        if not moves or (spherical and not _normalise(new, cluster)):
            for j in range(d):
                new[cluster, j] = old[cluster, j]
        changes = offsets = shift = splat(0.0)
        for j in range(0, d, LANES):
            factors = load_first(scale, j, d - j)
            placed = load_first(new, cluster * d + j, d - j)
            sums = load_first(totals, cluster * (HEADER + d) + HEADER + j, d - j) * factors
            gaps = (placed - load_first(origins, cluster * d + j, d - j)) * factors
            steps = (placed - load_first(old, cluster * d + j, d - j)) * factors
            changes = changes + gaps * (gaps * splat(weight) - (sums + sums))
            offsets = offsets + gaps * gaps
            shift = shift + steps * steps
        cost = totals[cluster, SQUARES] + total(changes)
        error = totals[cluster, SQUARES_ERROR] + weight_error * total(offsets)
        fresh = error <= 2.5e-10 * cost + 1e-305 and weight_error <= 2.5e-10 * weight and cost < np.inf
        costs[cluster] = max(cost, 0.0) if fresh else np.nan
        shifts[cluster] = total(shift)


@inlined
def _normalise(centroids: Array, cluster: int) -> bool:
    """Bring a mean to unit length, unless it has that already. False if it has no direction."""
    d = centroids.shape[1]
    squares = splat(0.0)
    for j in range(0, d, LANES):
        values = load_first(centroids, cluster * d + j, d - j)
        squares = squares + values * values
    length = math.sqrt(total(squares))
    if abs(length - 1) > 1e-14:
        for j in range(d):
            centroids[cluster, j] /= length
    return length > 1e-12
