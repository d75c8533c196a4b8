"""Weighted medians, by selection in the manner of Floyd and Rivest (1975).

A column's *lower median* is the least value at which the weight up to it reaches half. If that weight is just half,
every point up to the next value costs the same, and the median is the middle of those. So whole weights count as
repeats of a row, and equal weights give `numpy.median`.

Each turn weighs the values on either side of a pivot, which narrows a *bracket* around the lower median. That takes
only vector instructions. The values in the bracket are copied out once they are few.
"""

import numpy as np

from kmeans_engine.kernels.assign.screen import first_bits
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.queue.jobs import Rooms, job, room_of
from kmeans_engine.kernels.simd.fetching import whereabouts
from kmeans_engine.kernels.simd.lanes import absolute, lowest_bit, mask, minimum, smallest, splat, total, where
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
_BATCH_ROWS = 64  # rows that stay in cache while their columns are copied one by one
_SHORT_ROW = 32  # bytes: the CPU foresees the reading of such rows
_OVERSHOOT = 3  # a pivot aims this many times as far into the bracket as the median lies, so as to pass it
_FEW = 0.25  # of the weight of the values at hand


def room_pattern(rows: int, d: int) -> Array:
    """Scratch for clusters of up to this many rows. Its length is odd in cache lines, so that columns do not clash."""
    band = max(1, min(d, _BAND_COLUMNS, _BAND_VALUES // rows))
    return shaped(COLUMNS + band, padded(rows) + LANES // 2, dtype=np.float64)


@job
def place_medians(
    number: int,  # the cluster's place in `clusters` times `bands`, plus the band
    worker: int,
    points: Array,  # read: all stored rows x d
    stored_rows: Array,  # read: n, the row of `points` behind each of `members.rows`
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
    own = slice(members.starts[cluster], members.starts[cluster + 1])
    rows = members.rows[own]
    own_weights = room[WEIGHTS][: len(rows)]
    for at in range(len(rows)):
        own_weights[at] = weights[rows[at]] if len(weights) else 1.0
    weight = _weights_up_to(own_weights, own_weights, np.inf)[1]
    _copy_band(points, stored_rows[own], first, room[COLUMNS : COLUMNS + width])
    for j in range(width):
        values = room[COLUMNS + j][: len(rows)]
        median = _median(values, room, weight, centroids[cluster, first + j])
        centroids[cluster, first + j] = median
        costs[place, first + j] = _cost(values, own_weights, median)
    return 0


@inlined
def _copy_band(points: Array, rows: Array, first: int, band: Array) -> None:
    """Write the columns from `first` of these rows, each along a row of `band`."""
    address, size = whereabouts(points)
    address += first * points.itemsize
    for start in range(0, len(rows), _BATCH_ROWS):
        batch = rows[start : start + _BATCH_ROWS]
        if size > _SHORT_ROW:
            for row in rows[start + _BATCH_ROWS : start + 2 * _BATCH_ROWS]:
                fetch(address + signed(row) * size)
                fetch(address + signed(row) * size + len(band) * points.itemsize - 1)
        for j in range(len(band)):
            out = band[j][start:]
            for at in range(len(batch)):
                out[at] = points[batch[at], unsigned(first + j)]


@inlined
def _median(column: Array, room: Array, weight: float, guess: float) -> float:
    """The first pivot is the `guess`: the last median, which is often right and seldom far off."""
    half = weight * (0.5 - TIE)
    values = column  # those at hand: all in the bracket, and maybe others
    weights = room[WEIGHTS]
    dropped = 0.0  # the weight below the values at hand
    at_hand = weight
    low, high = -np.inf, np.inf  # the bracket, without its ends
    to_low, to_high = 0.0, weight  # the weight up to `low`, and that below `high`
    pivot = guess
    reached = weight
    for turn in range(len(column) + 1):  # each turn but the first takes a value out of the bracket
        below, through = _weights_up_to(values, weights, pivot)
        reached = dropped + through
        if reached < half:
            low, to_low = pivot, reached
        elif dropped + below < half:
            break
        else:
            high, to_high = pivot, dropped + below
        upwards = half - to_low < to_high - half
        wanted = _OVERSHOOT * min(half - to_low, to_high - half)
        following = np.nan
        for attempt in range(2):
            if attempt or to_high - to_low < _FEW * at_hand:
                values = room[KEPT][: _keep(values, weights, low, high, room[KEPT], room[KEPT_WEIGHTS])]
                weights = room[KEPT_WEIGHTS]
                dropped = to_low
                at_hand = to_high - to_low
            following = _sampled(values, low, high, upwards, wanted / at_hand, signed(turn))
            if low < following < high:
                break
        else:  # the bracket is empty, by rounding or because the values are no longer finite
            break
        pivot = following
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
def _keep(values: Array, weights: Array, low: float, high: float, kept: Array, kept_weights: Array) -> int:
    """Copy the values in the bracket, and their weights, maybe in place. Returns how many there are."""
    count = signed(0)
    for first in range(0, len(values), LANES):
        some = load_first(values, first, len(values) - first)
        inside = mask(splat(low) < some) & mask(some < splat(high)) & first_bits(len(values) - first)
        while inside:
            at = unsigned(first + lowest_bit(inside))
            inside &= inside - 1
            kept[unsigned(count)] = values[at]
            kept_weights[unsigned(count)] = weights[at]
            count += 1
    return count


@inlined
def _sampled(values: Array, low: float, high: float, upwards: bool, share: float, turn: int) -> float:
    """A value about this share of the way into the bracket, from `low` if `upwards` and else from `high`.

    It is the nearest to that end among evenly spaced values. If none of those is in the bracket, it is the other end.
    The least spacing doubles every other turn, so that uneven weights cannot make the bracket creep.
    """
    spacing = signed(min(share, 1.0) * len(values)) if share > 0 else signed(0)
    step = max(1, min(len(values), max(spacing, 1 << min(turn // 2, 32))))
    sign = 1.0 if upwards else -1.0
    near, found = (low, high) if upwards else (-high, -low)
    for at in range((turn + 1) * 2654435761 % step, len(values), step):
        value = sign * values[unsigned(at)]
        found = min(found, value if value > near else np.inf)
    return sign * found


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
