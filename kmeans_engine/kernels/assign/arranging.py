"""Putting centroids into an order in which neighbours lie close together, by halving them again and again."""

import numpy as np

from kmeans_engine.kernels.assign.screen import ZERO
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.simd.lanes import absolute, largest, lowest_bit, mask, splat
from kmeans_engine.kernels.simd.memory import aligned, load
from kmeans_engine.kernels.simd.rows import add, clear, dot, normalize
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array

ANY_DIRECTION = 0

_SAMPLED = 32  # pairs of centroids, by which a column is chosen to split
_CLUSTER = 0xFFFFFFFF  # the bits of a key that hold its cluster


def arranged(places: Array, smallest: int, largest_run: int, columns: int) -> Array:
    """The clusters in order, given their float32 coordinates, padded to whole vectors.

    Runs of `smallest`, of 16 times as many, and so on up to `largest_run` are kept together. A cut goes across one
    of the first `columns`, or across ANY_DIRECTION.
    """
    keys = np.arange(len(places), dtype=np.int64)
    scratch = aligned(2, places.shape[1]), np.empty(len(places), np.float32), np.empty(128, np.int64)
    _arrange(places, smallest, largest_run, columns, keys, *scratch)
    return keys.astype(np.uint32)


def positions_of(ids: Array) -> Array:
    """Where each cluster stands in this order, by label + 1: zero for no label."""
    positions = np.zeros(len(ids) + 1, np.int32)
    positions[ids + 1] = np.arange(len(ids))
    return positions


@kernel
def _arrange(
    places: Array,  # read: k x padded d
    smallest: int,  # read
    largest_run: int,  # read
    columns: int,  # read
    keys: Array,  # updated: k, a cluster in the low bits of each
    directions: Array,  # scratch: 2 x padded d
    along: Array,  # scratch: k
    stack: Array,  # scratch: 128
) -> None:
    stack[0], stack[1] = 0, len(keys)
    depth = 2
    while depth:
        depth -= 2
        start, stop = stack[depth], stack[depth + 1]
        while stop - start > smallest:
            run = largest_run
            while run >= stop - start:
                run //= LANES
            middle = start + (stop - start + run - 1) // run // 2 * run
            own = keys[start:stop]
            if columns == ANY_DIRECTION:
                _along_widest_direction(places, own, directions, along)
            else:
                column = _widest_column(places, columns, own)
                for at in range(len(own)):
                    along[at] = places[own[at] & _CLUSTER, column]
            for at in range(len(own)):
                bits = signed(np.float32(along[at]).view(np.int32))
                own[at] = (bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | own[at] & _CLUSTER  # sorts as the float does
            _partition(keys, start, middle, stop)
            stack[depth], stack[depth + 1] = middle, stop
            depth += 2
            stop = middle


@inlined
def _along_widest_direction(places: Array, keys: Array, directions: Array, along: Array) -> None:
    """Two rounds of power iteration, in which a centroid counts only by its side of the mean."""
    mean, direction = directions[0], directions[1]
    clear(mean)
    for key in keys:
        add(mean, places[key & _CLUSTER], 1 / len(keys))
    for at in range(len(keys)):
        along[at] = 1 if at == 0 else -1
    middle = ZERO
    for _ in range(3):
        clear(direction)
        above = 0
        for at in range(len(keys)):
            if along[at] > middle:
                add(direction, places[keys[at] & _CLUSTER], 1.0)
                above += 1
        add(direction, mean, -1.0 * above)
        normalize(direction)
        middle = dot(direction, mean)
        for at in range(len(keys)):
            along[at] = dot(direction, places[keys[at] & _CLUSTER])


@inlined
def _widest_column(places: Array, columns: int, keys: Array) -> int:
    """The column in which these centroids lie furthest apart, two by two."""
    widest, column = np.float32(-1), 0
    pairs = min(_SAMPLED, len(keys) // 2)
    for j in range(0, columns, LANES):
        widths = splat(ZERO)
        for at in range(pairs):
            one = keys[at * len(keys) // (2 * pairs)] & _CLUSTER
            other = keys[(at + pairs) * len(keys) // (2 * pairs)] & _CLUSTER
            widths = widths + absolute(load(places[one], j) - load(places[other], j))
        width = largest(widths)
        if width > widest:
            widest, column = width, j + lowest_bit(mask(splat(width) <= widths))
    return min(column, columns - 1)


@inlined
def _partition(keys: Array, start: int, middle: int, stop: int) -> None:
    """Quickselect, for distinct keys: bring the lowest before `middle`."""
    while start < middle < stop:
        chosen = start + (keys[start] * 0x2545F4914F6CDD1D >> 33 & 0x7FFFFFFF) % (stop - start)
        pivot = keys[chosen]
        keys[chosen] = keys[stop - 1]
        lower = start
        for at in range(start, stop - 1):
            key = keys[unsigned(at)]
            keys[unsigned(at)] = keys[unsigned(lower)]
            keys[unsigned(lower)] = key
            lower += key < pivot
        keys[stop - 1] = keys[lower]
        keys[lower] = pivot
        start, stop = (lower + 1, stop) if lower < middle else (start, lower)
