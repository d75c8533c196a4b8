"""The mini-batch update: merging a batch into what a stream remembers, with the sums of `sums.py`.

One cluster is summed and placed before the next is begun, so that its sums stay in cache. A cluster's past
is known by its weight and its cost Q about its centroid c. That is enough to start the sums from, because
the sum of w (x - c) is zero; or -Q c times the metric's curvature, where c is the mean brought to unit length.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.kernels.queue.jobs import Rooms, job, part_of, room_of
from kmeans_engine.kernels.rows import Csr, as_read, by_kind, stored
from kmeans_engine.kernels.simd.lanes import splat, total
from kmeans_engine.kernels.simd.memory import load_first
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.sparse import Support, list_support
from kmeans_engine.kernels.update.members import Members
from kmeans_engine.kernels.update.sums import COUNT, HEADER, SQUARES, WEIGHT, add_gaps, merge, place_and_measure, tally
from kmeans_engine.runtime.types import Array

WEIGHTS, COSTS, SIZES, IDLE, MET, SHIFTS, STATISTICS = range(7)
"""The rows of a table of statistics, which has a column for each cluster. STATISTICS is how many there are.

WEIGHTS, COSTS: the cluster's weight and cost, both decayed.
SIZES: how many rows it has taken.
IDLE: how many rows the stream has seen since the cluster last took one.
MET: what its rows of the last batch cost about the centroid that they met.
SHIFTS: the square of the shift that those rows caused.
"""

_TALLIED_ROWS = 2**16  # rows that are tallied at a time: few enough that sums about their mean are never stale
_MOST_RECOUNTS = 64  # each gains about 15 of float64's 630 decimal orders, so only sums that are not finite need more


class Arrivals(NamedTuple):
    """The rows of a batch that have weight, by cluster: those of c are `rows[starts[c] : starts[c + 1]]`."""

    points: Any  # n x d, of any kind
    weights: Array  # n, or empty for ones
    scale: Array  # d
    curvature: float  # the metric's: zero unless centroids have unit length
    starts: Array  # k + 2
    rows: Array  # n
    zeros: Array  # n zeros: as labels, they send each row to the one cluster of a `OneCluster`
    nowhere: Array  # n times -1: as previous labels, they take no row out of a cluster

    @classmethod
    def of(cls, points: Any, weights: Array, scale: Array, curvature: float, labels: Array, k: int) -> "Arrivals":
        zeros = np.zeros(len(labels), np.int32)
        return cls(points, weights, scale, float(curvature), *Members.grouping(labels, weights, k), zeros, ~zeros)


class OneCluster(NamedTuple):
    """Scratch for the sums of one cluster, as `sums.py` has them."""

    origin: Array  # 1 x d
    totals: Array  # 1 x (HEADER + d)
    table: Array  # 1 x (HEADER + d), or for sparse rows only the header
    places: Array  # 1

    @classmethod
    def pattern(cls, d: int, *, sparse: bool) -> "OneCluster":
        table = np.empty((1, HEADER + (0 if sparse else d)))
        return cls(np.empty((1, d)), np.empty((1, HEADER + d)), table, np.empty(1, np.int32))


@job
def absorb_batch(
    part: int,
    worker: int,
    batch: Arrivals,  # read
    decay: float,  # read
    before: tuple[Array, Array],  # read: centroids k x d, and statistics STATISTICS x k
    after: tuple[Array, Array],  # written: the same shapes, only for these clusters
    rooms: Rooms,  # scratch: `OneCluster`
    supports: Support | None,  # scratch: for each worker's origin, if the rows are sparse
    parts: int,  # read
) -> int:
    """Decay the past of one part of the clusters, and add their rows of the batch."""
    sums = room_of(rooms, worker)
    support = _own_support(batch.points, supports, worker)
    first, stop = part_of(len(before[0]), part, parts)
    spherical = batch.curvature > 0
    old, known = before
    new, statistics = after
    for cluster in range(first, stop):
        own = slice(cluster, cluster + 1)
        rows = batch.rows[batch.starts[cluster] : batch.starts[cluster + 1]]
        weight = known[WEIGHTS, cluster] * decay
        cost = known[COSTS, cluster] * decay
        statistics[WEIGHTS, cluster] = weight
        statistics[COSTS, cluster] = cost
        statistics[SIZES, cluster] = known[SIZES, cluster] + len(rows)
        statistics[MET, cluster] = 0
        statistics[SHIFTS, cluster] = 0
        statistics[IDLE, cluster] = 0 if len(rows) else known[IDLE, cluster] + len(batch.rows)
        if not len(rows):
            _copy(old, cluster, new, cluster)
            continue
        if supports is not None:  # sparse rows are summed about zero unless that loses digits
            for j in range(sums.origin.shape[1] if support.counts[0] else 0):
                sums.origin[0, j] = 0.0
            support.counts[0] = 0
        elif weight > 0:
            _copy(old, cluster, sums.origin, signed(0))
        else:  # a centroid without weight may lie anywhere
            _copy_dense(batch.points, signed(rows[0]), sums.origin)
        costs = statistics[COSTS][own]
        shifts = statistics[SHIFTS][own]
        for _recount in range(_MOST_RECOUNTS):  # stale sums are taken again, about the centroid that they gave
            _recall(old, cluster, weight, cost, batch.curvature, sums.origin, batch.scale, sums.totals)
            _add(batch, rows, sums, support)
            place_and_measure(sums.totals, sums.origin, batch.scale, old[own], True, spherical, new[own], costs, shifts)
            if costs[0] >= 0:
                break
            _copy(new, cluster, sums.origin, signed(0))
            if supports is not None:
                list_support(sums.origin, signed(0), support)
        statistics[WEIGHTS, cluster] = sums.totals[0, WEIGHT]
        pull = statistics[WEIGHTS, cluster] - batch.curvature * costs[0]  # on a sphere, the length of the rows' sum
        statistics[MET, cluster] = max(0.0, costs[0] - cost + pull * shifts[0])
    return 0


@inlined
def _copy(points: Any, row: int, out: Array, place: int) -> None:
    for j in range(out.shape[1]):
        out[place, j] = as_read(points, row, stored(points)[row, j])


def _worker_support(points: Csr, supports: Support, worker: int) -> Support:
    return Support(supports.columns[worker : worker + 1], supports.counts[worker : worker + 1], supports.room)


_own_support = by_kind(lambda points, supports, worker: None, _worker_support)
_copy_dense = by_kind(lambda points, row, out: _copy(points, row, out, signed(0)), lambda points, row, out: None)


@inlined
def _add(batch: Arrivals, rows: Array, sums: OneCluster, support: Support | None) -> None:
    """Add these rows of the batch to `sums.totals`."""
    origin, totals, table, places = sums
    points, weights = batch.points, batch.weights
    for first in range(0, len(rows), _TALLIED_ROWS):
        part = rows[first : first + _TALLIED_ROWS]
        tally(points, weights, batch.zeros, part, batch.nowhere, origin, support, batch.scale, places, table)
        merge(totals, places, table)
    if support is not None:
        for row in rows:
            add_gaps(points, signed(row), origin, signed(0), support, weights[row] if len(weights) else 1.0, totals)


@inlined
def _recall(
    old: Array, cluster: int, weight: float, cost: float, curvature: float, origin: Array, scale: Array, totals: Array
) -> None:
    """Start the totals from a cluster's past."""
    shortfall = min(cost * curvature, weight)
    for column in range(HEADER):
        totals[0, column] = 0.0
    for j in range(old.shape[1]):
        totals[0, HEADER + j] = weight * (old[cluster, j] - origin[0, j]) - shortfall * old[cluster, j]
    d = old.shape[1]
    across = splat(0.0)
    for j in range(0, d if curvature else 0, LANES):
        values = load_first(old, cluster * d + j, d - j)
        across = across + values * (values - load_first(origin, j, d - j))
    bend = shortfall / curvature * total(across) if curvature else 0.0
    squares = cost + weight * quick_square(old, signed(cluster), origin, signed(0), scale) - bend
    totals[0, COUNT] = 1.0
    totals[0, WEIGHT] = weight
    totals[0, SQUARES] = squares


@kernel
def find_dead(
    centroids: Array,  # read: k x d
    statistics: Array,  # read: STATISTICS x k
    scale: Array,  # read: d
    idle: int,  # read: how many rows must have passed a cluster by
    share: float,  # read: the most that may be added, as a share of an average cluster's cost
    dead: Array,  # written: k, and starts with the list
) -> int:
    """List the clusters that have long been idle and are worth little. Returns how many there are.

    A cluster is worth little if handing its rows to the heaviest centroid would add little to the cost.
    """
    k = len(centroids)
    heaviest = 0
    cost = 0.0
    count = 0
    for cluster in range(k):
        heaviest = cluster if statistics[WEIGHTS, cluster] > statistics[WEIGHTS, heaviest] else heaviest
        cost += statistics[COSTS, cluster]
    for cluster in range(k):
        if statistics[IDLE, cluster] >= idle and cluster != heaviest:
            dead[count] = cluster
            loss = statistics[WEIGHTS, cluster] * quick_square(centroids, cluster, centroids, heaviest, scale)
            count += loss <= share * cost / k
    return count
