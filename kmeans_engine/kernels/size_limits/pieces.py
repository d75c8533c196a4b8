"""Which rows each cluster holds, and how much of each.

A row has a whole-numbered *mass*: 1 under limits on rows, and its weight in small units under a limit on weight. A
*piece* is the part of one row that lies in one cluster. Piece i is row i in the cluster where the survey left it.
The later pieces are *arrivals*. A piece never changes its cluster: a move takes mass from it and gives it to another.

A row's *slack* is how much more it would pay in its second-best cluster, at the prices of the survey. Each cluster's
first pieces are in order of slack, so that a search for cheap moves can stop early.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import fill, first_bits
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.queue.jobs import job
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, splat
from kmeans_engine.kernels.simd.memory import load_first
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.size_limits.costs import Tile
from kmeans_engine.runtime.types import Array

GRADES = 128
"""How many grades of slack a cluster tells apart, down from its largest. They span a factor of 2^32."""

PENDING, ANY_GRADE = -1, 2**15 - 1
"""In place of a grade, for a row that the survey has yet to finish; and a bound on all grades."""

_DROPPED_BITS = 50  # a grade is the exponent of a float64, and two more bits


class Pieces(NamedTuple):
    """The first five arrays have a place for each piece, and room for more."""

    rows: Array
    labels: Array
    masses: Array
    siblings: Array  # the next piece of the same row, or -1
    earlier: Array  # for an arrival, the one before it in its cluster, or -1
    used: Array  # 1: how many pieces there are
    latest: Array  # k: the cluster's last arrival, or -1
    members: Array  # n: the first pieces, by cluster and then by grade
    starts: Array  # k + 1: where each cluster's members start
    grades: Array  # n: each row's slack, rounded down

    @classmethod
    def empty(cls, n: int, k: int) -> "Pieces":
        room = n + n // 4 + 8 * (k + 1)
        rows = np.arange(room, dtype=np.int32)
        labels, siblings, earlier = np.empty((3, room), np.int32)
        clusters = np.empty(k, np.int64), np.empty(n, np.int32), np.empty(k + 1, np.int64)
        return cls(
            rows, labels, np.empty(room, np.int64), siblings, earlier, np.array([n]), *clusters, np.empty(n, np.int16)
        )

    def grown(self) -> "Pieces":
        """The same pieces, with twice the room for arrivals."""
        room = 2 * len(self.rows) - len(self.members)
        return self._replace(**{name: np.resize(getattr(self, name), room) for name in self._fields[:5]})


@inlined
def grade_of(slack: float) -> int:
    return signed(np.float64(slack).view(np.int64)) >> _DROPPED_BITS if slack > 0 else 0


@job
def group(
    block: int,
    worker: int,
    pieces: Pieces,  # updated: `starts`
    below: int,  # read: only the rows of a lower grade are taken
    grouped: Array,  # written: n, the rows by cluster
) -> int:
    """A stable counting sort: the first pass counts, and the second places."""
    starts, n = pieces.starts, len(pieces.grades)
    fill(starts, 0)
    for placing in (False, True):
        for first in range(0, n, LANES):
            lanes = mask(load_first(pieces.grades, first, n - first) < splat(np.int16(below)))
            lanes &= first_bits(n - first)
            while lanes:
                row = unsigned(first + lowest_bit(lanes))
                lanes &= lanes - 1
                place = unsigned(pieces.labels[row] + 1)
                if placing:
                    grouped[unsigned(starts[place])] = row
                starts[place] += 1
        total = 0
        for place in range(1, 0 if placing else len(starts)):  # each cluster's start, which placing moves to its end
            starts[place], total = total, total + starts[place]
    return 0


@job
def make_whole(
    block: int,
    worker: int,
    masses: Array,  # read: n, or empty for ones
    pieces: Pieces,  # updated: each row becomes one piece
) -> int:
    pieces.used[0] = len(pieces.members)
    for row in range(len(pieces.members)):
        pieces.masses[row] = masses[row] if len(masses) else 1
        pieces.siblings[row] = -1
    return 0


@kernel
def settle(
    pieces: Pieces,  # updated: only the labels of the first pieces mean anything afterwards
) -> None:
    """Label each row with the cluster of its largest piece."""
    for piece in range(len(pieces.members), pieces.used[0]):
        row = pieces.rows[piece]
        if pieces.masses[piece] > pieces.masses[row]:
            pieces.labels[row] = pieces.labels[piece]
            pieces.masses[row] = pieces.masses[piece]


@job
def sort_members(
    cluster: int,
    worker: int,
    grouped: Array,  # read: n, the rows by cluster
    masses: Array,  # read: n, or empty for ones
    pieces: Pieces,  # updated: this cluster's `members`, `grades` and `latest`
    loads: Array,  # written: k, the mass of each cluster
    counts: Array,  # scratch: worker x (GRADES + 1)
) -> int:
    """Put a cluster's rows in order of grade. Those too far below the largest all get grade zero."""
    rows = grouped[pieces.starts[cluster] : pieces.starts[cluster + 1]]
    places = counts[worker]
    lowest = 0
    load = 0
    for row in rows:
        lowest = max(lowest, pieces.grades[unsigned(row)] - GRADES + 1)
        load += masses[unsigned(row)] if len(masses) else 1
    loads[cluster] = load
    pieces.latest[cluster] = -1
    fill(places, 0)
    places[0] = pieces.starts[cluster]
    for row in rows:
        if pieces.grades[unsigned(row)] <= lowest:
            pieces.grades[unsigned(row)] = 0
        places[unsigned(max(0, pieces.grades[unsigned(row)] - lowest) + 1)] += 1
    for grade in range(GRADES):
        places[grade + 1] += places[grade]
    for row in rows:
        grade = unsigned(max(0, pieces.grades[unsigned(row)] - lowest))
        pieces.members[unsigned(places[grade])] = row
        places[grade] += 1
    return 0


@inlined
def first_of(pieces: Pieces, cluster: int) -> tuple[int, int, int]:
    """A *cursor* over a cluster's pieces: its next arrival, its next member, and the end of its members."""
    return pieces.latest[cluster], pieces.starts[cluster], pieces.starts[cluster + 1]


@inlined
def take_tile(pieces: Pieces, cursor: tuple[int, int, int], least: int, tile: Tile) -> tuple[int, int, int]:
    """Fill a tile with the next pieces of at least this mass, arrivals first. It is empty when none are left."""
    arrival, at, stop = cursor
    count = 0
    while count < LANES and (arrival >= 0 or at < stop):
        if arrival >= 0:
            piece = arrival
            tile.rows[count] = pieces.rows[piece]
            arrival = signed(pieces.earlier[piece])
        else:
            piece = signed(pieces.members[unsigned(at)])
            tile.rows[count] = piece
            at += 1
        tile.pieces[count] = piece
        count += pieces.masses[unsigned(piece)] >= least
    tile.size[0] = count
    for lane in range(min(LANES, stop - at)):
        tile.upcoming[lane] = pieces.members[unsigned(at + lane)]
    return arrival, at, stop


@inlined
def least_slack(pieces: Pieces, cursor: tuple[int, int, int]) -> float:
    """No piece from the cursor on has less. An arrival may lie where it would not at the prices of the survey."""
    arrival, at, stop = cursor
    if arrival >= 0:
        return -np.inf
    if at == stop:
        return np.inf
    return np.int64(signed(pieces.grades[pieces.members[at]]) << _DROPPED_BITS).view(np.float64)


@inlined
def move(pieces: Pieces, piece: int, cluster: int, mass: int) -> int:
    """Move some of a piece's mass to a cluster, and return the piece that gets it. There must be room for one more."""
    row = signed(pieces.rows[piece])
    other = row
    while other >= 0 and pieces.labels[other] != cluster:
        other = signed(pieces.siblings[other])
    if other < 0:
        other = pieces.used[0]
        pieces.used[0] += 1
        pieces.rows[other] = row
        pieces.labels[other] = cluster
        pieces.masses[other] = 0
        pieces.siblings[other] = pieces.siblings[row]
        pieces.siblings[row] = other
        pieces.earlier[other] = pieces.latest[cluster]
        pieces.latest[cluster] = other
    pieces.masses[piece] -= mass
    pieces.masses[other] += mass
    return other
