"""What a tile of rows would cost in some clusters, in float64 with nothing fused.

A *costing* is a job that fills the costs of the worker's tile. In place of a block it takes the number of clusters.
The other kernels call it by address, so they are compiled once, whatever the rows and the metric.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, unsigned
from kmeans_engine.kernels.measure import any_square
from kmeans_engine.kernels.queue.jobs import Rooms, call, job, room_of
from kmeans_engine.kernels.rows import Csr, as_read, stored
from kmeans_engine.kernels.simd.fetching import whereabouts
from kmeans_engine.kernels.simd.lanes import maximum, splat
from kmeans_engine.kernels.simd.memory import fetch, load, shaped, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.sparse import Norms
from kmeans_engine.runtime.types import Array


class Tile(NamedTuple):
    """A worker's scratch for up to 16 rows, across the lanes. The lanes past its size hold anything."""

    size: Array  # 1: how many rows it holds
    pieces: Array  # by lane
    rows: Array  # by lane: a costing may overwrite them
    upcoming: Array  # by lane: rows that may come next. They are only fetched, so any numbers are safe
    clusters: Array  # k + 1
    values: Array  # column x lane
    terms: Array  # 2 x lane: scratch
    costs: Array  # place in `clusters` x lane

    @classmethod
    def pattern(cls, k: int, d: int) -> "Tile":
        whole = [shaped(size, dtype=np.int64) for size in (1, LANES, LANES, LANES, k + 1)]
        floats = [shaped(size, LANES, dtype=np.float64) for size in (d, 2, k + 1)]
        return cls(*whole, *floats)


@inlined
def list_all(tile: Tile) -> int:
    """Ask for every cluster. Returns k."""
    for cluster in range(len(tile.clusters) - 1):
        tile.clusters[cluster] = cluster
    return len(tile.clusters) - 1


@job
def read_dense(
    clusters: int,
    worker: int,
    points: Any,  # read: an array or `Directions`
    scale: Array,  # read: d
    comparing: int,  # read: the job of `compare_dense`
    tiles: Rooms,  # updated
) -> int:
    """The costing of dense rows: lay them across the lanes, scaled, and compare them."""
    tile = room_of(tiles, worker)
    address, size = whereabouts(stored(points))
    for lane in range(tile.size[0]):
        fetch(address + tile.rows[lane] * size)
    for lane in range(tile.size[0]):
        for offset in (0, size // 2, size - 1):
            fetch(address + tile.upcoming[lane] * size + offset)
        row = tile.rows[lane]
        for j in range(points.shape[1]):
            tile.values[j, lane] = as_read(points, row, stored(points)[unsigned(row), j]) * scale[j]
    return call(comparing, clusters, worker)


@job
def compare_dense(
    clusters: int,
    worker: int,
    centroids: Array,  # read: k x d, scaled
    squared: bool,  # read: whether to add the squares of the gaps, or their magnitudes
    tiles: Rooms,  # updated: `costs`
) -> int:
    """Two clusters at a time, since adding to one sum is slow."""
    tile = room_of(tiles, worker)
    zero = splat(0.0)
    for at in range(0, clusters, 2):
        first = centroids[unsigned(tile.clusters[at])]
        second = centroids[unsigned(tile.clusters[min(at + 1, clusters - 1)])]
        one = other = zero
        for j in range(len(first) if squared else 0):
            a, b = load(tile.values, j * LANES) - splat(first[j]), load(tile.values, j * LANES) - splat(second[j])
            one, other = one + a * a, other + b * b
        for j in range(0 if squared else len(first)):
            a, b = load(tile.values, j * LANES) - splat(first[j]), load(tile.values, j * LANES) - splat(second[j])
            one, other = one + maximum(a, zero - a), other + maximum(b, zero - b)
        store(tile.costs, at * LANES, one)
        store(tile.costs, (at + 1) * LANES, other)
    return 0


@job
def compare_sparse(
    clusters: int,
    worker: int,
    points: Csr,  # read
    centroids: Array,  # read: k x d
    norms: Norms,  # read
    tiles: Rooms,  # updated: `costs`
) -> int:
    tile = room_of(tiles, worker)
    for at in range(clusters):
        for lane in range(tile.size[0]):
            tile.costs[at, lane] = any_square(points, tile.rows[lane], centroids, tile.clusters[at], norms)
    return 0


@job
def look_up(
    clusters: int,
    worker: int,
    table: Array,  # read: n x k
    tiles: Rooms,  # updated: `costs`
) -> int:
    """The costing of a metric that only Python can work out."""
    tile = room_of(tiles, worker)
    for lane in range(tile.size[0]):
        for at in range(clusters):
            tile.costs[at, lane] = table[tile.rows[lane], tile.clusters[at]]
    return 0


@job
def pick_rows(
    clusters: int,
    worker: int,
    picked: Array,  # read: for each row of a subset, its row in the whole
    costing: int,  # read: that of the whole
    tiles: Rooms,  # updated
) -> int:
    """The costing of a subset."""
    tile = room_of(tiles, worker)
    for lane in range(tile.size[0]):
        tile.rows[lane] = picked[unsigned(tile.rows[lane])]
    return call(costing, clusters, worker)


@job
def weigh(
    clusters: int,
    worker: int,
    factors: Array,  # read: n
    shares: Array,  # read: n
    surcharges: Array,  # read: k
    costing: int,  # read
    tiles: Rooms,  # updated
) -> int:
    """The costing in which a row pays its factor times its cost, plus its share times the cluster's surcharge."""
    tile = room_of(tiles, worker)
    for lane in range(tile.size[0]):
        tile.terms[0, lane] = factors[unsigned(tile.rows[lane])]
        tile.terms[1, lane] = shares[unsigned(tile.rows[lane])]
    call(costing, clusters, worker)
    for at in range(clusters):
        extra = load(tile.terms, LANES) * splat(surcharges[unsigned(tile.clusters[at])])
        store(tile.costs, at * LANES, load(tile.terms, 0) * load(tile.costs, at * LANES) + extra)
    return 0
