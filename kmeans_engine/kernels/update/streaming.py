"""Pooling a stream's past with a batch, by the sums of a fit.

One cluster is summed and placed before the next is begun, so that its sums stay in cache. Its past enters
them from its weight and its cost Q about its centroid c, for the sum of w (x - c) is known: it is zero, or
under cosine, where c is the mean brought to unit length, -Q c.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.sparse import add_moves
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.kernels.rows import Csr, as_read, stored
from kmeans_engine.kernels.simd.lanes import splat, total
from kmeans_engine.kernels.simd.memory import load_first
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.update.sums import COUNT, HEADER, SQUARES, WEIGHT, merge, place_and_measure, tally
from kmeans_engine.runtime.types import Array

WEIGHTS, COSTS, SIZES, IDLE, MET, SHIFTS, STATISTICS = range(7)
"""The rows of a table of facts about clusters: decayed weight and cost, rows taken, and rows seen since the last.
Of the last batch: what its rows cost about the centroid that they met, and the square of the move that they caused."""

_RUN = 2**16  # rows that are tallied at a time: few enough that sums about their mean are never stale


class Arrivals(NamedTuple):
    """The rows of a batch that have weight, by cluster: those of c are `rows[starts[c] : starts[c + 1]]`."""

    points: Any  # of sparse rows, only their lengths
    weights: Array
    scale: Array
    spherical: bool
    starts: Array
    rows: Array
    zeros: Array  # for each row, the labels of a move into a lone cluster
    nowhere: Array

    @classmethod
    def of(cls, points: Any, weights: Array, scale: Array, spherical: bool, labels: Array, k: int) -> "Arrivals":
        starts, rows, zeros = (
            np.zeros(k + 2, np.int64),
            np.empty(len(labels), np.uint32),
            np.zeros(len(labels), np.int32),
        )
        _group(labels, weights, starts, rows)
        return cls(points, weights, scale, spherical, starts, rows, zeros, ~zeros)


class Sums(NamedTuple):
    """Room for the sums of one cluster, as `sums.py` has them."""

    origin: Array
    totals: Array
    table: Array
    places: Array

    @classmethod
    def empty(cls, d: int, batch: Arrivals) -> "Sums":
        table = np.empty((1, HEADER + batch.points.shape[1]))
        return cls(np.zeros((1, d)), np.empty((1, HEADER + d)), table, np.empty(1, np.int32))


@kernel
def _group(labels: Array, weights: Array, starts: Array, rows: Array) -> None:
    """A counting sort."""
    for row in range(len(labels)):
        starts[unsigned(labels[row] + 2)] += weights[row] > 0 if len(weights) else 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    for row in range(len(labels)):
        if not len(weights) or weights[row] > 0:
            at_next = unsigned(labels[row] + 1)
            rows[unsigned(starts[at_next])] = row
            starts[at_next] += 1


@kernel
def absorb_batch(
    batch: Arrivals,
    sparse: Csr | None,
    decay: float,
    before: tuple[Array, Array],
    after: tuple[Array, Array],
    first: int,
    stop: int,
    sums: Sums,
) -> None:
    """From the centroids and facts `before` a batch, write those `after` it, for the clusters `first` to `stop`."""
    (old, known), (new, facts), about_zero = before, after, sparse is not None
    for cluster in range(first, stop):
        own, rows = slice(cluster, cluster + 1), batch.rows[batch.starts[cluster] : batch.starts[cluster + 1]]
        weight, cost = known[WEIGHTS, cluster] * decay, known[COSTS, cluster] * decay
        facts[WEIGHTS, cluster], facts[COSTS, cluster] = weight, cost
        facts[SIZES, cluster], facts[MET, cluster], facts[SHIFTS, cluster] = known[SIZES, cluster] + len(rows), 0, 0
        facts[IDLE, cluster] = 0 if len(rows) else known[IDLE, cluster] + len(batch.rows)
        if not len(rows):
            _copy(old, cluster, new, cluster)
            continue
        if sparse is None and weight > 0:
            _copy(old, cluster, sums.origin, signed(0))
        elif sparse is None:  # a centroid without weight may lie anywhere
            _copy(batch.points, signed(rows[0]), sums.origin, signed(0))
        while True:
            _recall(old, cluster, weight, cost, batch.spherical, sums.origin, batch.scale, sums.totals)
            _add(batch, sparse, rows, sums)
            costs = facts[COSTS][own]
            _, shift, stale, _ = place_and_measure(
                sums.totals, sums.origin, batch.scale, old[own], True, batch.spherical, about_zero, new[own], costs
            )
            if not stale or about_zero:
                break
            _copy(new, cluster, sums.origin, signed(0))
        facts[WEIGHTS, cluster], facts[SHIFTS, cluster] = sums.totals[0, WEIGHT], shift * shift
        pull = facts[WEIGHTS, cluster] - batch.spherical * costs[0]  # under cosine, the length of the rows' sum
        facts[MET, cluster] = max(0.0, costs[0] - cost + pull * shift * shift)


@inlined
def _copy(points: Any, row: int, out: Array, place: int) -> None:
    for j in range(out.shape[1]):
        out[place, j] = as_read(points, row, stored(points)[row, j])


@inlined
def _add(batch: Arrivals, sparse: Csr | None, rows: Array, sums: Sums) -> None:
    origin, totals, table, places = sums
    for first in range(0, len(rows), _RUN):
        run = rows[first : first + _RUN]
        tally(batch.points, batch.weights, batch.zeros, run, batch.nowhere, origin, batch.scale, places, table)
        if sparse is not None:
            table[0, HEADER] = 0
            add_moves(totals, sparse, batch.weights, batch.zeros, run, batch.nowhere)
        merge(totals, places, table)


@inlined
def _recall(
    old: Array, cluster: int, weight: float, cost: float, spherical: bool, origin: Array, scale: Array, totals: Array
) -> None:
    """Start the totals from a cluster's past."""
    shortfall = min(cost, weight) * spherical
    for column in range(HEADER):
        totals[0, column] = 0.0
    for j in range(old.shape[1]):
        totals[0, HEADER + j] = weight * (old[cluster, j] - origin[0, j]) - shortfall * old[cluster, j]
    d, across = old.shape[1], splat(0.0)
    for j in range(0, d * spherical, LANES):
        values = load_first(old, cluster * d + j, d - j)
        across = across + values * (values - load_first(origin, j, d - j))
    squares = cost + weight * quick_square(old, signed(cluster), origin, signed(0), scale) - shortfall * total(across)
    totals[0, COUNT], totals[0, WEIGHT], totals[0, SQUARES] = 1.0, weight, squares


@kernel
def find_dead(centroids: Array, facts: Array, scale: Array, idle: int, share: float, dead: Array) -> int:
    """List the clusters that are idle this long and are worth little. Returns how many there are.

    Handing their rows to the heaviest centroid would add at most this share of an average cluster's cost.
    """
    k, heaviest, cost, count = len(centroids), 0, 0.0, 0
    for cluster in range(k):
        heaviest = cluster if facts[WEIGHTS, cluster] > facts[WEIGHTS, heaviest] else heaviest
        cost += facts[COSTS, cluster]
    for cluster in range(k):
        if facts[IDLE, cluster] >= idle and cluster != heaviest:
            dead[count] = cluster
            loss = facts[WEIGHTS, cluster] * quick_square(centroids, cluster, centroids, heaviest, scale)
            count += loss <= share * cost / k
    return count
