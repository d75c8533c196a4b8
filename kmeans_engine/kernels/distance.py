"""Distances in float64. `scale` holds a factor for each column: ones, unless a fit standardizes."""

from typing import Any

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, unsigned
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.simd.lanes import largest, maximum, splat, total
from kmeans_engine.kernels.simd.memory import load, load_first
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


@inlined
def exact_square(points: Any, row: int, centroids: Array, cluster: int, scale: Array) -> float:
    """The squared distance that defines "nearest": column order, nothing fused or reordered."""
    square = 0.0
    for j in range(points.shape[1]):
        gap = (as_read(points, row, stored(points)[row, j]) - centroids[cluster, j]) * scale[j]
        square += gap * gap
    return square


@inlined
def quick_square(points: Any, row: int, centroids: Array, cluster: int, scale: Array) -> float:
    """The same terms added 16 at a time: the same bits on every CPU, but not those of `exact_square`."""
    d = points.shape[1]
    if d < LANES:
        return exact_square(points, unsigned(row), centroids, unsigned(cluster), scale)
    whole = d - d % LANES
    squares = splat(0.0)
    for j in range(0, whole, LANES):
        values = as_read(points, row, load(stored(points), row * d + j))
        gaps = (values - load(centroids, cluster * d + j)) * load(scale, j)
        squares = squares + gaps * gaps
    if whole < d:
        values = as_read(points, row, load_first(stored(points), row * d + whole, d - whole))
        gaps = (values - load_first(centroids, cluster * d + whole, d - whole)) * load_first(scale, whole, d - whole)
        squares = squares + gaps * gaps
    return total(squares)


@inlined
def is_nearer(
    points: Any, row: int, centroids: Array, cluster: int, square: float, label: int, best: float, scale: Array
) -> bool:
    """Whether `cluster` beats `label` under `exact_square`, given the `quick_square` of each.

    `label` may be -1 if `best` is infinite: the two squares are then never close, so its centroid is not read.
    """
    if abs(square - best) < (points.shape[1] + 4) * 2.0**-51 * square + 2.0**-1070:  # the order of adding could decide
        own = exact_square(points, row, centroids, cluster, scale)
        other = exact_square(points, row, centroids, label, scale)
        return bool(own < other or (own == other and cluster < label))
    return square < best


@inlined
def contest(points: Any, row: int, centroids: Array, cluster: int, square: float, found: Any, scale: Array) -> Any:
    """Add a centroid and its `quick_square` to what is `found`: a label and the two lowest squares so far."""
    label, best, second = found
    if is_nearer(points, row, centroids, cluster, square, label, best, scale):
        return cluster, square, min(second, best)
    return label, best, min(second, square)


@inlined
def nearest_two(points: Any, row: int, centroids: Array, scale: Array) -> tuple[int, float, float]:
    """A row's label and its two lowest squared distances. The label is -1 if none is finite."""
    label, best, second = -1, np.inf, np.inf
    for cluster in range(len(centroids)):
        square = exact_square(points, row, centroids, cluster, scale)
        if square < best:
            label, best, second = cluster, square, best
        elif square < second:
            second = square
    return label, best, second


@kernel
def largest_scaled(
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
) -> float:
    """The largest magnitude among the coordinates, scaled or not. It is NaN if one of them is not finite."""
    k, d = centroids.shape
    peaks = probe = splat(0.0)
    for cluster in range(k):
        for j in range(0, d, LANES):
            values = load_first(centroids, cluster * d + j, d - j)
            probe = probe + (values - values)
            values = values * maximum(load_first(scale, j, d - j), splat(1.0))
            peaks = maximum(maximum(values, splat(0.0) - values), peaks)
    return largest(peaks) + total(probe)


@kernel
def largest_magnitude(
    bits: Array,  # read: any length, floats viewed as integers
    without_sign: int,  # read: a mask of all bits but the sign
) -> int:
    """The bits of the largest absolute value among floats viewed as integers. NaN counts as largest."""
    peak = bits.dtype.type(0)
    for i in range(len(bits)):
        peak = max(peak, bits.dtype.type(bits[i] & without_sign))
    return peak
