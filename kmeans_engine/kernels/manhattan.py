"""Manhattan distances in float64, with 16 points across the lanes.

Each lane adds the scaled absolute differences in column order, with nothing fused. That sum defines "nearest", so
there is nothing to recheck.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.blocks import Blocks, rows_of
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.queue.jobs import Rooms, job, room_of
from kmeans_engine.kernels.simd.lanes import absolute, mask, minimum, splat, to_float64, transpose, where
from kmeans_engine.kernels.simd.memory import aligned, gather, gather_quads, load, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array

_STRIP = 4  # centroids that a tile meets at once, so that each addition need not wait for the last


class Tile(NamedTuple):
    """Scratch for 16 rows."""

    values: Array  # d x 16
    starts: Array  # 16: where each row starts, counted from the first

    @classmethod
    def empty(cls, d: int) -> "Tile":
        return cls(aligned(d, LANES, dtype=np.float64), np.empty(LANES, np.uint32))


class Measures(NamedTuple):
    """What `measure_rows` writes. The rows are padded to whole vectors with copies of the last."""

    labels: Array  # padded n: the nearest centroid, or -1 where no distance is finite
    costs: Array  # padded n: the distance to it
    table: Array  # k x padded n: every distance; or with no rows, if they are not wanted

    @classmethod
    def empty(cls, n: int, tabled: int) -> "Measures":
        n = padded(n)
        return cls(np.empty(n, np.int32), np.empty(n), np.empty((tabled, n)))


@job
def measure(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    tiles: Rooms,  # scratch: `Tile`
    out: Measures,  # written: for the block's rows. Only the last block has padding
    unlabelled: Array,  # written: for each block, whether a row got no label
) -> int:
    """`measure_rows` for a block."""
    start, _, points = rows_of(blocks, block, worker)
    unlabelled[block] = not measure_rows(points, start, centroids, scale, room_of(tiles, worker), out)
    return 0


@kernel
def measure_rows(
    points: Array,  # read: m x d
    offset: int,  # read: the place of the first of them in `out`
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    tile: Tile,  # scratch
    out: Measures,  # written
) -> bool:
    """Returns whether each row got a label."""
    last = len(centroids) - 1
    unlabelled = 0
    for first in range(0, len(points), LANES):
        _fill(tile, points, first)
        best = splat(np.inf)
        label = splat(np.int32(-1))
        for start in range(0, last + 1, _STRIP):
            strip = start, min(start + 1, last), min(start + 2, last), min(start + 3, last)  # a repeat never wins
            distances = _to_strip(tile.values, centroids, strip, scale)
            for at in range(_STRIP):
                label = where(distances[at] < best, splat(np.int32(strip[at])), label)
                best = minimum(distances[at], best)
                if len(out.table):
                    store(out.table, strip[at] * len(out.costs) + offset + first, distances[at])
        store(out.labels, offset + first, label)
        store(out.costs, offset + first, best)
        unlabelled |= mask(label < splat(np.int32(0)))
    return not unlabelled


@kernel
def tabulate_rows(
    points: Array,  # read: n x d
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    tile: Tile,  # scratch
    found: Measures,  # scratch: for 16 rows, with a table
    out: Array,  # written: n x k
) -> int:
    """Write every distance. Returns the first row that has no finite one, or else n."""
    for first in range(0, len(points), LANES):
        some = points[first : first + LANES]
        measure_rows(some, signed(0), centroids, scale, tile, found)
        for lane in range(len(some)):
            if found.labels[lane] < 0:
                return first + lane
            for cluster in range(len(centroids)):
                out[unsigned(first + lane), cluster] = found.table[cluster, lane]
    return len(points)


@kernel
def rank_rows(
    points: Array,  # read: n x d
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    tile: Tile,  # scratch
    found: Measures,  # scratch: for 16 rows, with a table
    lowest_ids: Array,  # scratch: m x 16
    lowest: Array,  # scratch: m x 16
    ids: Array,  # written: n x m, or -1 from where a row's distances are not finite
    costs: Array,  # written: n x m
) -> None:
    """Write each row's m nearest centroids, nearest first. Ties go to the lowest id."""
    m = len(lowest)
    for first in range(0, len(points), LANES):
        some = points[first : first + LANES]
        measure_rows(some, signed(0), centroids, scale, tile, found)
        for place in range(m):
            store(lowest, place * LANES, splat(np.inf))
            store(lowest_ids, place * LANES, splat(np.int32(-1)))
        for cluster in range(len(centroids)):
            _insert(load(found.table, cluster * LANES), splat(np.int32(cluster)), lowest, lowest_ids)
        for lane in range(len(some)):
            for place in range(m):
                ids[unsigned(first + lane), place] = lowest_ids[place, lane]
                costs[unsigned(first + lane), place] = lowest[place, lane]


@inlined
def _insert(distances: Any, cluster: Any, lowest: Array, lowest_ids: Array) -> None:
    """A step of insertion sort in each lane: from the end, what is farther moves back a place and the new takes its."""
    for at in range((len(lowest) - 1) * LANES, -1, -LANES):
        held = load(lowest, at)
        held_ids = load(lowest_ids, at)
        nearer = distances < held
        if not mask(nearer):
            return
        if at + LANES < lowest.size:
            store(lowest, at + LANES, where(nearer, held, load(lowest, at + LANES)))
            store(lowest_ids, at + LANES, where(nearer, held_ids, load(lowest_ids, at + LANES)))
        store(lowest, at, where(nearer, distances, held))
        store(lowest_ids, at, where(nearer, cluster, held_ids))


@inlined
def _fill(tile: Tile, points: Array, first: int) -> None:
    """Lay the 16 rows from `first` across the lanes. The last row stands in for those past the end."""
    n, d = points.shape
    starts = tile.starts
    if first == 0 or first + LANES > n:
        for lane in range(LANES):
            starts[lane] = min(lane, n - 1 - first) * d
    if d < 4:
        for j in range(d):
            store(tile.values, j * LANES, to_float64(gather(points, starts, 0, first * d + j)))
        return
    for quad in range(0, d, 4):
        j = min(quad, d - 4)  # the last four may overlap those before
        at = first * d + j
        columns = transpose(
            gather_quads(points, starts, 0, at),
            gather_quads(points, starts, 1, at),
            gather_quads(points, starts, 2, at),
            gather_quads(points, starts, 3, at),
        )
        for column in range(4):
            store(tile.values, (j + column) * LANES, to_float64(columns[column]))


@inlined
def _to_strip(tile: Array, centroids: Array, strip: Any, scale: Array) -> Any:
    """The distances from the tile's 16 rows to each of four centroids."""
    one, two, three, four = centroids[strip[0]], centroids[strip[1]], centroids[strip[2]], centroids[strip[3]]
    a = b = c = e = splat(0.0)
    for j in range(len(scale)):
        values = load(tile, signed(j) * LANES)
        factor = splat(scale[j])
        a = a + absolute((values - splat(one[j])) * factor)
        b = b + absolute((values - splat(two[j])) * factor)
        c = c + absolute((values - splat(three[j])) * factor)
        e = e + absolute((values - splat(four[j])) * factor)
    return a, b, c, e
