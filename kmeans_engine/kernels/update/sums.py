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

Sparse rows are summed about zero, and their errors are weighed against Q instead of the cost.
"""

import math
from typing import Any

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned, unsigned32
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.simd.fetching import whereabouts
from kmeans_engine.kernels.simd.lanes import splat, splat_quad, total
from kmeans_engine.kernels.simd.memory import fetch, load, load_first, load_quad, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array

COUNT, WEIGHT, SQUARES, WEIGHT_ERROR, SQUARES_ERROR, TERMS, HEADER = range(7)
"""COUNT counts rows of positive weight. In a block's table the error columns hold sums of magnitudes."""

_ROUNDING = 2.0**-53


@kernel
def tally(
    points: Any,
    weights: Array,
    labels: Array,
    rows: Array,
    previous: Array,
    origins: Array,
    scale: Array,
    places: Array,
    table: Array,
) -> tuple[int, float]:
    """Sum the moves of `rows` from their previous clusters to their present ones, in row order.

    Each cluster that changes takes the next row of `table`, noted in `places`. Empty `weights`
    mean ones. Returns how many rows moved, and their weight.
    """
    used, moved, moved_weight, (address, size) = 0, 0, 0.0, whereabouts(stored(points))
    for cluster in range(len(places)):
        places[cluster] = -1
    lead = 1 + 1024 // max(64, size)
    for at in range(len(rows)):
        row, upcoming = rows[at], address + rows[unsigned(min(at + lead, len(rows) - 1))] * size
        fetch(upcoming)
        weight = weights[row] if len(weights) else 1.0
        if weight == 0:
            continue
        moved += 1
        moved_weight += weight
        for side in range(1 + (previous[at] >= 0)):
            cluster, sign = unsigned32(previous[at] if side else labels[row]), -1.0 if side else 1.0
            if places[cluster] < 0:
                places[cluster] = used
                for column in range(table.shape[1]):
                    table[used, column] = 0.0
                used += 1
            place, change = unsigned32(places[cluster]), sign * weight
            square = _add_row(points, row, origins, cluster, scale, change, table, place, upcoming)
            table[place, COUNT] += sign
            table[place, WEIGHT] += change
            table[place, SQUARES] += change * square
            table[place, WEIGHT_ERROR] += weight
            table[place, SQUARES_ERROR] += weight * square
            table[place, TERMS] += 1.0
    return moved, moved_weight


@inlined
def _add_row(
    points: Any,
    row: int,
    origins: Array,
    cluster: int,
    scale: Array,
    change: float,
    table: Array,
    place: int,
    upcoming: int,
) -> float:
    """Add `change` times a row's gap from an origin to a row of sums, and return the gap's square.

    It fetches as much of the row at the address `upcoming`.
    """
    (_, d), values, square = points.shape, stored(points), 0.0
    source, origin, to = signed(row) * d, signed(cluster) * d, signed(place) * table.shape[1] + HEADER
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


@kernel
def merge(totals: Array, places: Array, table: Array) -> None:
    """Add a block's table to the totals."""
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
                totals[cluster, error] += _ROUNDING * (steps * table[place, error] + abs(totals[cluster, value]))


@kernel
def place_and_measure(
    totals: Array,
    origins: Array,
    scale: Array,
    old: Array,
    to_means: bool,
    spherical: bool,
    sparse: bool,
    new: Array,
    costs: Array,
) -> tuple[float, float, int, int]:
    """Put each `new` centroid at its cluster's mean, or where it was, and measure the cluster's cost about it.

    A stale cluster's cost is NaN. Returns the total cost, the largest shift, and how many clusters
    are stale and how many empty.
    """
    k, d = old.shape
    cost, longest, stale, empty = 0.0, 0.0, 0, 0
    for cluster in range(k):
        if totals[cluster, COUNT] == 0:
            empty += 1
            for column in range(HEADER + d):
                totals[cluster, column] = 0.0
        weight, weight_error = totals[cluster, WEIGHT], totals[cluster, WEIGHT_ERROR]
        moves = to_means and weight > 2 * weight_error
        if moves:
            for j in range(d):
                new[cluster, j] = origins[cluster, j] + totals[cluster, HEADER + j] / weight
        if not moves or (spherical and not _normalise(new, cluster)):
            for j in range(d):
                new[cluster, j] = old[cluster, j]
        changes = offsets = shifts = splat(0.0)
        for j in range(0, d, LANES):
            factors, placed = load_first(scale, j, d - j), load_first(new, cluster * d + j, d - j)
            sums = load_first(totals, cluster * (HEADER + d) + HEADER + j, d - j) * factors
            gaps = (placed - load_first(origins, cluster * d + j, d - j)) * factors
            steps = (placed - load_first(old, cluster * d + j, d - j)) * factors
            changes = changes + gaps * (gaps * splat(weight) - (sums + sums))
            offsets, shifts = offsets + gaps * gaps, shifts + steps * steps
        squares, shift = totals[cluster, SQUARES] + total(changes), total(shifts)
        error = totals[cluster, SQUARES_ERROR] + weight_error * total(offsets)
        yardstick = totals[cluster, SQUARES] + weight * total(offsets) if sparse else squares
        if error <= 2.5e-10 * yardstick + 1e-305 and weight_error <= 2.5e-10 * weight:
            costs[cluster] = squares if squares > 0 else 0.0
        else:
            costs[cluster] = np.nan
            stale += 1
        cost += costs[cluster]
        longest = shift if shift > longest else longest
    return cost, math.sqrt(longest), stale, empty


@inlined
def _normalise(centroids: Array, cluster: int) -> bool:
    """Bring a mean to unit length, unless it has that already. False if it has no direction."""
    d, squares = centroids.shape[1], splat(0.0)
    for j in range(0, d, LANES):
        values = load_first(centroids, cluster * d + j, d - j)
        squares = squares + values * values
    length = math.sqrt(total(squares))
    if abs(length - 1) > 1e-14:
        for j in range(d):
            centroids[cluster, j] /= length
    return length > 1e-12
