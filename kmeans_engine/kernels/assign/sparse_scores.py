"""Scoring and measuring sparse rows against all centroids, with 16 of those across the lanes."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import first_bits, follow
from kmeans_engine.kernels.blocks import Blocks, rows_of
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned, unsigned32
from kmeans_engine.kernels.pairwise import write_distances
from kmeans_engine.kernels.queue.jobs import Rooms, job, part_of, room_of
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, splat
from kmeans_engine.kernels.simd.memory import aligned, fetch, load, load_first, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.kernels.sparse import (
    Norms,
    measure_centroids,
    refined_square,
    trusted_share,
)
from kmeans_engine.runtime.types import Array

_TRANSPOSED_AT_ONCE = 512  # columns
MEASURED_AT_ONCE = 16  # rows: enough that their roots fill whole vectors
_CACHED_VALUES = 2**19  # a larger table is fetched ahead
_LEAD = 24  # by this many entries
_LINE = 8  # values in a cache line


class Targets(NamedTuple):
    """The centroids as the kernels read them."""

    centroids: Array  # k x d
    norms: Norms
    held: Array  # h, ascending: in any other column, the centroids or the rows are all zero. Empty for no table
    table: Array  # (h + 1) x k, padded to whole cache lines: the centroids in each held column, and then zeros
    places: Array  # d: each column's row of the table

    @classmethod
    def empty(cls, centroids: Array, scale: Array, held: Array) -> "Targets":
        """To be filled by `aim`."""
        k, d = centroids.shape
        table = aligned(len(held) + 1, padded(k, _LINE), dtype=np.float64)
        places = np.full(d if len(held) else 0, len(held), np.uint32)
        places[held] = np.arange(len(held))
        return cls(centroids, Norms.empty(k, d, scale), held, table, places)

    def distances(self, points: Csr, out: Array, *, root: bool) -> int:
        """As `PairwiseDistances.distances`."""
        k = len(self.centroids)
        return _distances(points, self, root, np.empty(MEASURED_AT_ONCE * k + LANES), out.reshape(-1)) // k


@job
def aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    targets: Targets,  # written: one part of the clusters, and one part of the columns
    parts: int,  # read
) -> int:
    k = len(centroids)
    first, stop = part_of(k, part, parts)
    for cluster in range(first, stop):
        follow(centroids, targets.centroids, cluster)
    measure_centroids(centroids, first, stop, targets.norms)
    first, stop = part_of(len(targets.held), part, parts)
    for start in range(first, stop, _TRANSPOSED_AT_ONCE):
        for left in range(0, k, _LINE):
            for at in range(start, min(start + _TRANSPOSED_AT_ONCE, stop)):
                column = targets.held[unsigned32(at)]
                for cluster in range(left, left + _LINE):  # the padding repeats the last one
                    targets.table[unsigned32(at), unsigned(cluster)] = centroids[unsigned(min(cluster, k - 1)), column]
    return 0


@inlined
def score_row(points: Csr, row: int, targets: Targets, scores: Array) -> None:
    """Fill `scores` by the short formula, up to padded k. The padding gets no finite score."""
    k = len(targets.centroids)
    if not len(targets.held):
        store(scores, (k - 1) & -LANES, splat(np.inf))
        for first in range(0, k, 2):  # two at a time, as adding to one sum is slow
            second = min(first + 1, k - 1)
            one = other = 0.0
            for at in range(points.starts[row], points.starts[row + 1]):
                one += points.values[at] * targets.centroids[unsigned32(first), points.columns[at]]
                other += points.values[at] * targets.centroids[unsigned32(second), points.columns[at]]
            scores[first] = points.squares[row] + targets.norms.squares[first] - 2 * one
            scores[second] = points.squares[row] + targets.norms.squares[second] - 2 * other
        return
    table = targets.table
    width = table.shape[1]
    own = splat(points.squares[row])
    for first in range(0, k, 2 * LANES):  # two vectors at a time, as the CPU mispredicts each end of a row
        second = first + LANES
        ones = others = splat(0.0)
        for at in range(points.starts[row], points.starts[row + 1]):
            if table.size > _CACHED_VALUES:
                _fetch_ahead(points, at, targets, first)
            start = targets.places[points.columns[at]] * width
            ones = ones + splat(points.values[at]) * load_first(table, start + first, width - first)
            if second < k:
                others = others + splat(points.values[at]) * load_first(table, start + second, width - second)
        store(scores, first, own + load(targets.norms.squares, first) - (ones + ones))
        if second < k:
            store(scores, second, own + load(targets.norms.squares, second) - (others + others))


@inlined
def _fetch_ahead(points: Csr, at: int, targets: Targets, first: int) -> None:
    """Ask for two vectors of the table, from cluster `first`, in the column of a later entry."""
    later = min(at + unsigned(_LEAD), points.starts[points.shape[0]] - unsigned(1))
    start = targets.places[points.columns[later]] * targets.table.shape[1] + first
    for line in range(0, 2 * LANES, _LINE):
        fetch(signed(targets.table.ctypes.data) + 8 * (start + line))


@inlined
def measure_row(points: Csr, row: int, targets: Targets, squares: Array) -> None:
    """Fill `squares`, up to padded k, with the row's squared distance to each centroid: as `checked_square` would."""
    score_row(points, row, targets, squares)
    centroids, norms = targets.centroids, targets.norms
    share = splat(trusted_share(points, row))
    for first in range(0, len(centroids), LANES):
        shorts = load(squares, first)
        trusted = mask(share * (splat(points.squares[row]) + load(norms.squares, first)) < shorts)
        store(squares, first, shorts * splat(norms.scale) * splat(norms.scale))
        doubtful = ~trusted & first_bits(min(LANES, len(centroids) - first))
        while doubtful:
            cluster = first + lowest_bit(doubtful)
            squares[cluster] = refined_square(points, row, centroids, cluster, norms)[0]
            doubtful &= doubtful - 1


@kernel
def _distances(
    points: Csr,  # read: n rows
    targets: Targets,  # read
    root: bool,  # read: whether to write distances, or their squares
    squares: Array,  # scratch: 16 x k + 16
    out: Array,  # written: n x k, flat
) -> int:
    """Returns how many distances come before the first that is not finite."""
    n = points.shape[0]
    k = len(targets.centroids)
    for first in range(0, n, MEASURED_AT_ONCE):
        size = min(MEASURED_AT_ONCE, n - first)
        for at in range(size):
            measure_row(points, first + at, targets, squares[at * k :])
        finite = write_distances(squares[: size * k], root, out[first * k :])
        if finite < size * k:
            return first * k + finite
    return len(out)


@job
def find_runners_up(
    block: int,
    worker: int,
    blocks: Blocks,  # read
    labels: Array,  # read: n
    targets: Targets,  # read
    surcharges: Array,  # read: k
    ids: Array,  # written: n
    squares: Array,  # written: n
    rooms: Rooms,  # scratch: padded k
) -> int:
    start, stop, points = rows_of(blocks, block, worker)
    own = room_of(rooms, worker)
    for row in range(start, stop):
        measure_row(points, row - start, targets, own)
        ids[row] = 0
        squares[row] = np.inf
        for cluster in range(len(surcharges)):
            if own[cluster] + surcharges[cluster] < squares[row] and cluster != labels[row]:
                ids[row] = cluster
                squares[row] = own[cluster] + surcharges[cluster]
    return 0
