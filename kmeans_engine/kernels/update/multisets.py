"""The jobs of an iteration: making each block's local multiset, merging those, and moving the centroids."""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import fill, list_moves, lowest_label
from kmeans_engine.kernels.blocks import ROWS, SIZE, Blocks, bring, places_of, span_of
from kmeans_engine.kernels.compiler.jit import kernel, signed, unsigned
from kmeans_engine.kernels.queue.jobs import call, job, part_of
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.kernels.sparse import Support
from kmeans_engine.kernels.update.sums import COUNT, add_gaps, merge, place_and_measure, tally
from kmeans_engine.runtime.types import Array

MOVED, MOVED_WEIGHT, EVALUATIONS, UNLABELLED, LISTED, TRAFFIC = range(6)
"""What a pass, or one block of it, comes to. TRAFFIC is how many numbers there are.

MOVED, MOVED_WEIGHT: the rows of positive weight that changed cluster, and their weight.
EVALUATIONS: the distances that were worked out.
UNLABELLED: the blocks in which a row had no finite distance. They add nothing to the sums.
LISTED: for a block, the rows in its list.
"""


class Sums(NamedTuple):
    """The merged multiset."""

    totals: Array  # k x (HEADER + d): see `sums.py`
    origins: Array  # k x d
    scale: Array  # d
    spherical: bool
    shifts: Array  # k: the square of each centroid's last move
    traffic: Array  # TRAFFIC: since it was last cleared


class Slots(NamedTuple):
    """Room for the local multisets of one wave of blocks. Block b has slot b modulo their number."""

    places: Array  # slot x cluster: its row in the slot's table, or -1 where nothing changed
    tables: Array  # slot x row x (HEADER + d), or for sparse rows only the header
    traffic: Array  # slot x TRAFFIC, padded so that no two share a cache line
    rows: Array  # list x row: those that moved. Sparse rows need a list for each slot, dense ones for each worker
    previous: Array  # list x row: the labels that they had

    @classmethod
    def empty(cls, count: int, k: int, table: tuple[int, int], lists: int, rows: int) -> "Slots":
        return cls(
            np.empty((count, padded(k)), np.int32),
            np.empty((count, *table)),
            np.empty((count, LANES)),
            np.empty((lists, rows + 2 * LANES), np.uint32),
            np.empty((lists, rows + 2 * LANES), np.int32),
        )


@job
def calculate(
    block: int,
    worker: int,
    blocks: Blocks,  # read
    all_labels: Array,  # updated: n
    sums: Sums,  # read: `origins` and `scale`
    support: Support | None,  # read: of the origins, if the rows are sparse
    slots: Slots,  # written: this block's
    begun: Array,  # updated: whether each block has labels
    wanted: Array,  # read: k, the clusters to sum whole in place of labelling; or empty
    labelling: int,  # read: the job that labels a block, and answers with the distances that it worked out
) -> int:
    """What a calculator does with a block: label it, and sum what that adds to each cluster and takes from it."""
    start, stop, points = places_of(blocks, block, worker)
    labels = all_labels[start:stop]
    slot = block % len(slots.places)
    rows = slots.rows[worker if support is None else slot]
    previous = slots.previous[worker if support is None else slot]
    traffic = slots.traffic[slot]
    fill(traffic, 0.0)
    listed = signed(0)
    if len(wanted):
        for row in range(len(labels)):
            rows[unsigned(listed)] = row
            previous[row] = -1
            listed += labels[row] >= 0 and wanted[labels[row]]
    else:
        if not begun[block]:
            fill(labels, -1)
            begun[block] = True
        for row in range(len(labels)):
            previous[row] = labels[row]
        traffic[EVALUATIONS] = call(labelling, block, worker)
        if traffic[EVALUATIONS]:
            traffic[UNLABELLED] = lowest_label(labels) < 0
            listed = 0 if traffic[UNLABELLED] else list_moves(labels, previous, rows)
    if listed:
        bring(blocks, block, worker, rows, listed)
        weights = blocks.weights[start:stop]
        local = slots.places[slot], slots.tables[slot]
        moves = tally(points, weights, labels, rows[:listed], previous, sums.origins, support, sums.scale, *local)
        traffic[LISTED] = listed
        if not len(wanted):
            traffic[MOVED], traffic[MOVED_WEIGHT] = moves
    return 0


@job
def copy_labels(
    block: int,
    worker: int,
    cut: Array,  # read
    given: Array,  # read: n
    labels: Array,  # written: n
    k: int,  # read
) -> int:
    """In place of a screen's job: take the labels that a plug-in gave. It counts as working out every distance."""
    start, stop = span_of(cut, block)
    for row in range(start, stop):
        labels[row] = given[row]
    return (stop - start) * k


@job
def merge_wave(
    number: int,  # the wave times `parts`, plus the part
    worker: int,
    cut: Array,  # read
    sums: Sums,  # updated: `totals` for one part of the clusters; `traffic` by the first part
    slots: Slots,  # read
    parts: int,  # read
    sparse: Any,  # read: for sparse rows, their blocks, their labels and the origins' support; or else None
) -> int:
    """Add a wave's local multisets to the totals, in block order."""
    first_block = number // parts * len(slots.places)
    first, stop = part_of(len(sums.totals), number % parts, parts)
    for slot in range(min(len(slots.places), -(-cut[ROWS] // cut[SIZE]) - first_block)):
        traffic = slots.traffic[slot]
        for at in range(TRAFFIC if number % parts == 0 else 0):
            sums.traffic[at] += traffic[at]
        if traffic[LISTED]:
            merge(sums.totals[first:stop], slots.places[slot][first:stop], slots.tables[slot])
        if sparse is not None:
            blocks, labels, support = sparse
            start, _ = span_of(cut, first_block + slot)
            for at in range(signed(traffic[LISTED])):
                row = start + signed(slots.rows[slot, at])
                weight = blocks.weights[row] if len(blocks.weights) else 1.0
                for cluster, change in ((signed(labels[row]), weight), (signed(slots.previous[slot, at]), -weight)):
                    if first <= cluster < stop and weight:
                        add_gaps(blocks.points, row, sums.origins, cluster, support, change, sums.totals)
    return 0


@job
def place(
    part: int,
    worker: int,
    sums: Sums,  # updated: `shifts`, and the `totals` of empty clusters
    old: Array,  # read: k x d
    to_means: Array,  # read: one bool
    new: Array,  # written: k x d
    costs: Array,  # written: k
    parts: int,  # read
) -> int:
    """`place_and_measure` for one part of the clusters."""
    first, stop = part_of(len(old), part, parts)
    own = slice(first, stop)
    before = sums.totals[own], sums.origins[own], sums.scale, old[own]
    place_and_measure(*before, to_means[0], sums.spherical, new[own], costs[own], sums.shifts[own])
    return 0


@kernel
def summarise(
    sums: Sums,  # read
    costs: Array,  # read: k
) -> tuple[float, float, int, int]:
    """After `place`: the total cost, the largest shift, and how many clusters are stale and how many empty."""
    cost = 0.0
    longest = 0.0
    stale = 0
    empty = 0
    for cluster in range(len(costs)):
        cost += costs[cluster]
        longest = sums.shifts[cluster] if sums.shifts[cluster] > longest else longest
        stale += not costs[cluster] >= 0
        empty += sums.totals[cluster, COUNT] == 0
    return cost, math.sqrt(longest), stale, empty
