"""Weighted medians, by quickselect (Hoare 1961) with no branch on the data.

A column's *lower median* is the least value at which the weight up to it reaches half. If that weight is just half,
every point up to the next value costs the same, and the median is the middle of those. So whole weights count as
repeats of a row, and equal weights give `numpy.median`.
"""

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.queue.jobs import Rooms, job, room_of
from kmeans_engine.kernels.simd.fetching import whereabouts
from kmeans_engine.kernels.simd.lanes import absolute, minimum, smallest, splat, total, where
from kmeans_engine.kernels.simd.memory import fetch, load_first, shaped
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.kernels.update.members import Members
from kmeans_engine.runtime.types import Array

TIE = 1e-12
"""A share of the weight that is this close to a half counts as a half, so that rounding does not pick an end."""

WEIGHTS, KEPT, KEPT_WEIGHTS, COLUMNS = range(4)
"""The rows of a worker's room: a cluster's weights; the values still in question, and theirs; a band of columns."""

_BAND_COLUMNS = 16  # a cache line of float32
_BAND_VALUES = 2**22
_ROWS_AHEAD = 12
_NEAR_END = 0.15  # of the weight in question: where the median lies this near an end, a pivot near that end is better


def room_pattern(rows: int, d: int) -> Array:
    """Scratch for clusters of up to this many rows. Its length is odd in cache lines, so that columns do not clash."""
    band = max(1, min(d, _BAND_COLUMNS, _BAND_VALUES // rows))
    return shaped(COLUMNS + band, padded(rows) + LANES // 2, dtype=np.float64)


@job
def place_medians(
    number: int,  # the cluster's place in `clusters` times `bands`, plus the band
    worker: int,
    points: Array,  # read: all stored rows x d
    picked: Array,  # read: n, the stored row behind each of the set; or empty for all
    weights: Array,  # read: n, or empty for ones
    members: Members,  # read
    clusters: Array,  # read: those to place
    bands: int,  # read: how many it takes to cover d columns
    rooms: Rooms,  # scratch: `room_pattern`
    centroids: Array,  # updated: k x d
    costs: Array,  # written: `clusters` x d, each column's weighted sum of absolute differences
) -> int:
    """Move one band of a centroid's coordinates to their medians."""
    room = room_of(rooms, worker)
    place = number // bands
    cluster = clusters[place]
    first = number % bands * (len(room) - COLUMNS)
    width = min(len(room) - COLUMNS, points.shape[1] - first)
    rows = members.rows[members.starts[cluster] : members.starts[cluster + 1]]
    address, size = whereabouts(points)
    address += first * points.itemsize
    weight = 0.0
    for at in range(len(rows)):
        upcoming = signed(rows[unsigned(min(at + _ROWS_AHEAD, len(rows) - 1))])
        line = address + (picked[upcoming] if len(picked) else upcoming) * size
        fetch(line)
        fetch(line + width * points.itemsize - 1)
        room[WEIGHTS, at] = weights[rows[at]] if len(weights) else 1.0
        weight += room[WEIGHTS, at]
        row = unsigned(picked[rows[at]] if len(picked) else signed(rows[at]))
        for j in range(width):
            room[unsigned(COLUMNS + j), at] = points[row, unsigned(first + j)]
    for j in range(width):
        values = room[COLUMNS + j][: len(rows)]
        median = _median(values, room, weight, centroids[cluster, first + j])
        centroids[cluster, first + j] = median
        costs[place, first + j] = _cost(values, room[WEIGHTS], median)
    return 0


@inlined
def _median(column: Array, room: Array, weight: float, guess: float) -> float:
    """The first pivot is the `guess`: the last median, which is often right and seldom far off."""
    half = weight * (0.5 - TIE)
    values = column
    weights = room[WEIGHTS]
    kept = room[KEPT]
    kept_weights = room[KEPT_WEIGHTS]
    before = 0.0  # the weight of the values below those in question
    end = weight  # and of those with them
    pivot = guess
    reached = weight
    for turn in range(len(column) + 1):  # each turn but the first drops at least its pivot
        below, through = _weights_up_to(values, weights, pivot)
        reached = before + through
        if before + below < half <= reached:
            break
        side = 1.0 if reached < half else -1.0
        before, end = (reached, end) if reached < half else (before, before + below)
        count = signed(0)
        for at in range(len(values)):
            value = values[at]
            kept_weights[unsigned(count)] = weights[at]
            kept[unsigned(count)] = value
            count += side * value > side * pivot
        if not count:
            break
        values = kept[:count]
        weights = kept_weights
        pivot = _pivot(values, signed(turn), (half - before) / (end - before))
    if reached > weight * (0.5 + TIE):
        return pivot
    return (pivot + _next_above(column, pivot)) / 2


@inlined
def _weights_up_to(values: Array, weights: Array, pivot: float) -> tuple[float, float]:
    """The weight of the values below the pivot, and that of those which do not exceed it."""
    below = through = nothing = splat(0.0)
    for at in range(0, len(values), LANES):
        some = load_first(values, at, len(values) - at)
        theirs = load_first(weights, at, len(values) - at)
        below = below + where(some < splat(pivot), theirs, nothing)
        through = through + where(some <= splat(pivot), theirs, nothing)
    return total(below), total(through)


@inlined
def _pivot(values: Array, turn: int, share: float) -> float:
    """One of three scattered values. The median lies at this `share` of their weight."""
    count = len(values)
    start = (turn + 1) * 2654435761 % count
    a = values[start]
    b = values[(start + count // 3) % count]
    c = values[(start + 2 * count // 3) % count]
    if share < _NEAR_END:
        return float(min(a, b, c))
    return float(max(a, b, c) if share > 1 - _NEAR_END else max(min(a, b), min(max(a, b), c)))


@inlined
def _next_above(values: Array, value: float) -> float:
    """The least of the values that exceed this one, or else itself."""
    whole = len(values) & -LANES
    lowest = splat(np.inf)
    for at in range(0, whole, LANES):
        some = load_first(values, at, LANES)
        lowest = minimum(where(splat(value) < some, some, lowest), lowest)
    least = smallest(lowest)
    for at in range(whole, len(values)):
        least = min(least, values[at] if values[at] > value else np.inf)
    return float(least if least < np.inf else value)


@inlined
def _cost(values: Array, weights: Array, median: float) -> float:
    sums = splat(0.0)
    for at in range(0, len(values), LANES):
        gaps = absolute(load_first(values, at, len(values) - at) - splat(median))
        sums = sums + gaps * load_first(weights, at, len(values) - at)
    return float(total(sums))
