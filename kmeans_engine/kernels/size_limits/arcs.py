"""The cheapest way to move a row from one cluster to another.

A piece's *step* towards a cluster is its cost there less its cost where it is, without prices. The *arc* from a to b
has a bound that no step from a to b is below. An arc that a path wants to use also gets a heap of its smallest steps.
Each time that heap runs out, the cluster is searched for four times as many. Heaps are only a cache: when their pool is
full, all are dropped.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.queue.jobs import call
from kmeans_engine.kernels.simd.vector import padded
from kmeans_engine.kernels.size_limits.costs import Tile
from kmeans_engine.kernels.size_limits.pieces import Pieces, first_of, least_slack, take_tile
from kmeans_engine.runtime.types import Array

START, SIZE, ROOM, ARC = range(4)
"""Of a heap: where it lies in the pool, the entries that it has and may have, and its arc as a flat index."""

HEAPS, ENTRIES, EVALUATIONS = range(3)
"""The counters: the heaps and entries in use, and the costs that were worked out."""

_FIRST_STEPS = 2


class Arcs(NamedTuple):
    """Heap 0 stands for none."""

    bounds: Array  # (k + 1) x padded (k + 1): node k is the sink
    heap_of: Array  # k x k
    heaps: Array  # heap x 4
    horizons: Array  # by heap: it holds every piece whose step is below this
    steps: Array  # the pool
    pieces: Array  # the pool
    counters: Array  # 3

    @classmethod
    def empty(cls, n: int, k: int) -> "Arcs":
        pool = 2 * n + 512 * k
        most = 2 + pool // (2 * _FIRST_STEPS)
        bounds = np.full((k + 1, padded(k + 1)), np.inf)
        heaps = np.zeros((k, k), np.int32), np.empty((most, 4), np.int64), np.full(most, -np.inf)
        return cls(bounds, *heaps, np.empty(pool), np.empty(pool, np.int32), np.zeros(3, np.int64))


@inlined
def drop_heaps(arcs: Arcs) -> None:
    for heap in range(1, arcs.counters[HEAPS] + 1):
        arcs.heap_of[divmod(arcs.heaps[heap, ARC], len(arcs.heap_of))] = 0
    arcs.counters[HEAPS] = arcs.counters[ENTRIES] = 0


@inlined
def _push(arcs: Arcs, heap: int, step: float, piece: int) -> None:
    start = arcs.heaps[heap, START]
    at = arcs.heaps[heap, SIZE]
    arcs.heaps[heap, SIZE] += 1
    while at and step < arcs.steps[unsigned(start + (at - 1 >> 1))]:
        _copy(arcs, start + (at - 1 >> 1), start + at)
        at = at - 1 >> 1
    arcs.steps[unsigned(start + at)] = step
    arcs.pieces[unsigned(start + at)] = piece


@inlined
def _pop(arcs: Arcs, heap: int) -> None:
    """Take out the smallest entry, and leave it just past the end."""
    start = arcs.heaps[heap, START]
    size = arcs.heaps[heap, SIZE] - 1
    arcs.heaps[heap, SIZE] = size
    step, piece = arcs.steps[unsigned(start + size)], arcs.pieces[unsigned(start + size)]
    _copy(arcs, start, start + size)
    at = signed(0)
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and arcs.steps[unsigned(start + child + 1)] < arcs.steps[unsigned(start + child)]
        if not arcs.steps[unsigned(start + child)] < step:
            break
        _copy(arcs, start + child, start + at)
        at = child
    arcs.steps[unsigned(start + at)] = step
    arcs.pieces[unsigned(start + at)] = piece


@inlined
def _copy(arcs: Arcs, source: int, to: int) -> None:
    arcs.steps[unsigned(to)] = arcs.steps[unsigned(source)]
    arcs.pieces[unsigned(to)] = arcs.pieces[unsigned(source)]


@inlined
def cheapest_known(arcs: Arcs, pieces: Pieces, a: int, b: int) -> int:
    """The piece with the smallest step from a to b, or -1 if no heap knows it. Raises the bound as far as is known."""
    heap = signed(arcs.heap_of[a, b])
    while heap and arcs.heaps[heap, SIZE]:
        piece = signed(arcs.pieces[arcs.heaps[heap, START]])
        if pieces.masses[piece]:
            arcs.bounds[a, b] = arcs.steps[arcs.heaps[heap, START]]
            return piece
        _pop(arcs, heap)
    arcs.bounds[a, b] = max(arcs.bounds[a, b], arcs.horizons[heap])
    return -1


@kernel
def carrier(
    arcs: Arcs,  # updated
    pieces: Pieces,  # read
    a: int,  # read
    b: int,  # read
    surveyed_prices: Array,  # read: k or more
    costing: int,  # read
    tile: Tile,  # scratch: that of worker 0
) -> int:
    """A piece whose step from a to b meets the arc's bound. If there is none, the bound rises and this returns -1."""
    bound = arcs.bounds[a, b]
    while True:
        piece = cheapest_known(arcs, pieces, a, b)
        if arcs.bounds[a, b] > bound:
            return -1
        if piece >= 0:
            return piece
        _refill(arcs, pieces, a, b, surveyed_prices[a] - surveyed_prices[b], costing, tile)


@inlined
def _refill(arcs: Arcs, pieces: Pieces, a: int, b: int, price_gap: float, costing: int, tile: Tile) -> None:
    """Give an arc a new heap. `price_gap` is the price of a less that of b, at the time of the survey."""
    heap = signed(arcs.heap_of[a, b])
    wanted = min(2 * arcs.heaps[heap, ROOM] if heap else _FIRST_STEPS, len(arcs.steps) // 4)
    if arcs.counters[ENTRIES] + 2 * wanted > len(arcs.steps):
        drop_heaps(arcs)
    heap = arcs.counters[HEAPS] + 1
    arcs.heap_of[a, b] = arcs.counters[HEAPS] = heap
    start = arcs.counters[ENTRIES]
    arcs.counters[ENTRIES] += 2 * wanted
    for at, value in enumerate((start, signed(0), 2 * wanted, a * len(arcs.heap_of) + b)):
        arcs.heaps[heap, at] = value

    # While the cluster is searched the steps are negated, so that the largest is the one to go.
    horizon = np.inf
    tile.clusters[0], tile.clusters[1] = a, b
    cursor = first_of(pieces, a)
    while least_slack(pieces, cursor) + price_gap < horizon:
        cursor = take_tile(pieces, cursor, signed(1), tile)
        call(costing, 2, 0)
        arcs.counters[EVALUATIONS] += 2 * tile.size[0]
        for lane in range(tile.size[0]):
            step = tile.costs[1, lane] - tile.costs[0, lane]
            if step < horizon:
                if arcs.heaps[heap, SIZE] == wanted:
                    _pop(arcs, heap)
                _push(arcs, heap, -step, tile.pieces[lane])
                horizon = -arcs.steps[start] if arcs.heaps[heap, SIZE] == wanted else horizon
    size = arcs.heaps[heap, SIZE]
    for at in range(size - 1, -1, -1):
        _pop(arcs, heap)
        arcs.steps[start + at] *= -1
    arcs.heaps[heap, SIZE] = size
    arcs.horizons[heap] = horizon


@inlined
def enter(arcs: Arcs, pieces: Pieces, tile: Tile) -> None:
    """Tell the arcs of each piece in a tile, which holds their costs in all clusters."""
    k = len(arcs.heap_of)
    arcs.counters[EVALUATIONS] += k * tile.size[0]
    for lane in range(tile.size[0]):
        a = unsigned(pieces.labels[tile.pieces[lane]])
        own = tile.costs[a, lane]
        for b in range(k):
            step = tile.costs[b, lane] - own
            arcs.bounds[a, b] = step if step < arcs.bounds[a, b] else arcs.bounds[a, b]
            heap = signed(arcs.heap_of[a, b])
            if step < arcs.horizons[unsigned(heap)]:
                if arcs.heaps[heap, SIZE] < arcs.heaps[heap, ROOM]:
                    _push(arcs, heap, step, tile.pieces[lane])
                else:
                    arcs.heaps[heap, SIZE] = 0
                    arcs.horizons[heap] = -np.inf
