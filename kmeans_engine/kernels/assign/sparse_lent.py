"""Labelling and measuring the rows of a SciPy matrix where they lie. Nothing in it is trusted.

Each row is copied into the worker's room, and checked there. A job gives up at a row that it cannot take.

A label needs the row's entries in order only at a near tie. Until then columns may even repeat, so |x|^2 is not known.
But m times the sum of the m squared entries is no less, and adds the same to every score. That is as if the row had
one more column, in which all centroids are zero, so the screen's error bound holds.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.sparse import Ranking, clear_label, label_row
from kmeans_engine.kernels.assign.sparse_scores import MEASURED_AT_ONCE, Targets, measure_row
from kmeans_engine.kernels.blocks import span_of
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned, unsigned32
from kmeans_engine.kernels.csr import Sorting, order_row
from kmeans_engine.kernels.pairwise import write_distances
from kmeans_engine.kernels.queue.jobs import Rooms, job, room_of
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array


class Lent(NamedTuple):
    """The arrays of a CSR matrix, and its blocks."""

    values: Array  # float32 or float64
    columns: Array  # as many, int32
    starts: Array  # n + 1, int32
    cut: Array  # 2


class Room(NamedTuple):
    """A worker's scratch."""

    row: tuple[Array, Array, Array, Array]  # the arrays of a `Csr` of one row
    sorting: Sorting
    scores: Array  # padded k
    ranking: Ranking
    squares: Array  # 16 x k + 16

    @classmethod
    def pattern(cls, entries: int, k: int) -> "Room":
        """For rows of up to this many entries, which must be no more than d."""
        row = np.empty(entries), np.empty(entries, np.uint32), np.empty(2, np.uint64), np.empty(1)
        return cls(row, Sorting.empty(), np.empty(padded(k)), Ranking.of_one(), np.empty(MEASURED_AT_ONCE * k + LANES))


@job
def label_lent(
    block: int,
    worker: int,
    lent: Lent,  # read
    targets: Targets,  # read
    rooms: Rooms,  # scratch: `Room`
    labels: Array,  # written: n
    done: Array,  # updated: for each block, set if all its rows have labels
) -> int:
    room: Room = room_of(rooms, worker)
    own = Csr(*room.row, (1, targets.centroids.shape[1]))
    start, stop = span_of(lent.cut, block)
    for row in range(start, stop):
        if not _copy(lent, row, own):
            return 0
        label, _ = clear_label(own, signed(0), targets, room.scores)
        if label < 0 and order_row(own, signed(0), room.sorting):
            label, _ = label_row(own, signed(0), targets, room.scores, room.ranking)
        if label < 0:
            return 0
        labels[row] = label
    done[block] = True
    return 0


@job
def measure_lent(
    block: int,
    worker: int,
    lent: Lent,  # read
    targets: Targets,  # read
    rooms: Rooms,  # scratch: `Room`
    out: Array,  # written: n x k distances, flat
    done: Array,  # updated: for each block, set if all its distances are finite
) -> int:
    room: Room = room_of(rooms, worker)
    k, d = targets.centroids.shape
    own = Csr(*room.row, (1, d))
    start, stop = span_of(lent.cut, block)
    for first in range(start, stop, MEASURED_AT_ONCE):
        size = min(MEASURED_AT_ONCE, stop - first)
        for at in range(size):
            if not (_copy(lent, first + at, own) and order_row(own, signed(0), room.sorting)):
                return 0
            measure_row(own, signed(0), targets, room.squares[at * k :])
        if write_distances(room.squares[: size * k], True, out[first * k :]) < size * k:
            return 0
    done[block] = True
    return 0


@inlined
def _copy(lent: Lent, row: int, own: Csr) -> bool:
    """Copy a row, with the bound that stands in for its squared length. Returns whether its indices are in range."""
    start = signed(lent.starts[row])
    count = signed(lent.starts[row + 1]) - start
    if not (0 <= count <= len(own.values) and 0 <= start <= len(lent.values) - count):
        return False
    highest = 0
    squares = 0.0
    for at in range(count):
        value = np.float64(lent.values[unsigned(start + at)])
        column = unsigned32(lent.columns[unsigned(start + at)])
        own.values[at] = value
        own.columns[at] = column
        highest = max(highest, signed(column))
        squares += value * value
    own.starts[1] = count
    own.squares[0] = count * squares
    return highest < own.shape[1]
