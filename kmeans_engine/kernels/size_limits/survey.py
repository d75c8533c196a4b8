"""The pass that gives each row the cluster where its cost plus the price is least, and bounds the arcs.

The pending rows come grouped by their last label, so a block writes only the arcs of one cluster. Those that change
cluster are left out of its arcs and stay pending, for a second pass in which they are grouped by their new label.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import fill
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.queue.jobs import Rooms, call, job, room_of
from kmeans_engine.kernels.simd.lanes import minimum, smallest, splat
from kmeans_engine.kernels.simd.memory import load, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.size_limits.costs import Tile, list_all
from kmeans_engine.kernels.size_limits.pieces import PENDING, Pieces, grade_of
from kmeans_engine.runtime.types import Array

_TIE = 2.0**-47
"""A row keeps its label unless another saves more than this share of its cost and the largest price.

Each shortest path leaves ties, which the rounding of the prices would otherwise undo.
"""


class Groups(NamedTuple):
    """Rows by cluster. Block b is chunk b // k of cluster b % k, so a step of k blocks has one for each cluster."""

    rows: Array
    starts: Array  # k + 1
    tallies: Array  # k: updated with the rows that each cluster's blocks have measured
    chunk: int  # rows


@inlined
def chunk_of(groups: Groups, block: int) -> tuple[int, int, int]:
    """A block's cluster, and where its rows start and stop."""
    wave, cluster = divmod(block, len(groups.starts) - 1)
    start = groups.starts[cluster] + wave * groups.chunk
    return cluster, start, min(groups.starts[cluster + 1], start + groups.chunk)


@inlined
def fill_tile(groups: Groups, first: int, stop: int, tile: Tile) -> int:
    """Put the next rows of a chunk in the tile. Returns how many."""
    count = min(LANES, stop - first)
    tile.size[0] = count
    for lane in range(count):
        tile.rows[lane] = groups.rows[unsigned(first + lane)]
        tile.upcoming[lane] = groups.rows[unsigned(min(stop - 1, first + LANES + lane))]
    return count


@job
def begin_survey(
    block: int,
    worker: int,
    surveyed: Array,  # read: k, the clusters whose rows are to be read. The others get no slack
    pieces: Pieces,  # updated: `grades`
    bounds: Array,  # written: k or more x k or more
    costs: Array,  # written: k
) -> int:
    for row in range(len(pieces.grades)):
        pieces.grades[row] = PENDING * surveyed[unsigned(pieces.labels[row])]
    for cluster in range(len(costs)):
        fill(bounds[cluster], np.inf)
        costs[cluster] = 0.0
    return 0


@job
def survey(
    block: int,
    worker: int,
    groups: Groups,  # read
    masses: Array,  # read: n, or empty for ones
    prices: Array,  # read: k or more
    pieces: Pieces,  # updated: the `labels` and `grades` of these rows
    bounds: Array,  # updated: k or more x k or more, lowered to the steps of the rows that stay
    costs: Array,  # updated: k, raised by mass x cost for those rows
    costing: int,  # read
    tiles: Rooms,  # scratch
    lowest_steps: Rooms,  # scratch: k x 16
) -> int:
    tile = room_of(tiles, worker)
    (lowest,) = room_of(lowest_steps, worker)
    k = len(costs)
    own, start, stop = chunk_of(groups, block)
    if start >= stop:
        return 0
    groups.tallies[own] += stop - start
    list_all(tile)
    largest_price = 0.0
    for cluster in range(k):
        store(lowest, cluster * LANES, splat(np.inf))
        largest_price = max(largest_price, abs(prices[cluster]))
    total = 0.0
    for first in range(start, stop, LANES):
        count = fill_tile(groups, first, stop, tile)
        call(costing, k, worker)
        paid = load(tile.costs, own * LANES)
        store(tile.costs, own * LANES, splat(np.inf))
        best = splat(np.inf)
        for cluster in range(k):
            best = minimum(load(tile.costs, cluster * LANES) + splat(prices[cluster]), best)
        store(tile.terms, 0, paid)
        store(tile.terms, LANES, best)
        for lane in range(count):
            row = unsigned(groups.rows[unsigned(first + lane)])
            cost = tile.terms[0, lane]
            slack = tile.terms[1, lane] - (cost + prices[own])
            if slack < -_TIE * (abs(cost) + largest_price):
                label = signed(0)
                while label < k - 1 and tile.costs[label, lane] + prices[label] != tile.terms[1, lane]:
                    label += 1
                pieces.labels[row] = label
                tile.terms[0, lane] = -np.inf  # which makes its steps infinite
            else:
                pieces.grades[row] = grade_of(slack)
                total += cost * masses[row] if len(masses) else cost
        for lane in range(count, LANES):
            tile.terms[0, lane] = -np.inf
        paid = load(tile.terms, 0)
        for cluster in range(k):
            steps = load(tile.costs, cluster * LANES) - paid
            store(lowest, cluster * LANES, minimum(steps, load(lowest, cluster * LANES)))
    for cluster in range(k):
        bounds[own, cluster] = min(bounds[own, cluster], smallest(load(lowest, cluster * LANES)))
    costs[own] += total
    return 0
