"""Centring and scaling, so that float32 and int16 lose few digits of a distance."""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.simd.lanes import absolute, lane, largest, maximum, minimum, splat, to_float32, total
from kmeans_engine.kernels.simd.memory import load, load_first, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array


class Rescaling(NamedTuple):
    """Screens work on `(point - origin) * stretch`, which is near the data and suits float32.

    That takes two roundings at most, or three with that of the stretch. `stretch` is the column
    scale times `unit`, a power of two that brings the data's extent to about 2^20. Where that would
    bring a usual centroid below 2^-10, as a fill value of 1e20 does, the extent is left to pass the range
    of float32: the screens allow for far points and centroids. Both arrays are padded with zeros to whole vectors.
    """

    origin: Array  # padded d
    stretch: Array  # padded d
    scale: Array  # d: the factor of each column in a distance
    unit: float
    spread: float  # a usual centroid's squared distance from the origin, after rescaling

    @classmethod
    def around(cls, centroids: Array, scale: Array, extent: float, dtype: np.dtype) -> "Rescaling":
        """For points of this dtype, whose scaled coordinates are at most `extent` if that is known."""
        table = np.empty((2, padded(len(scale))))  # the origin, then the stretch
        unit, spread, suits_float32 = _survey(centroids, scale, extent, table, np.empty((40, LANES)))
        if suits_float32 and dtype.itemsize <= 4:
            table = table.astype(np.float32)
        return cls(table[0], table[1], scale, unit, spread)


@inlined
def rescaled(points: Any, row: int, j: int, rescaling: Rescaling) -> Any:
    """The 16 coordinates from `j` of a dense row, in float32. Those past its end are zero."""
    d = points.shape[1]
    values = as_read(points, row, load_first(stored(points), row * d + j, d - j))
    return to_float32((values - load(rescaling.origin, j)) * load(rescaling.stretch, j))


@kernel
def _survey(
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    extent: float,  # read
    table: Array,  # written: 2 x padded d, the origin and the stretch
    medians: Array,  # scratch: 40 x 16
) -> tuple[float, float, bool]:
    """Choose an origin that outliers do not drag: in each column, a median of medians of 27 centroids.

    Returns the unit, the spread, and whether float32 can hold the table.
    """
    k, d = centroids.shape
    for j in range(0, d, LANES):
        for at in range(27):
            store(medians, at * LANES, load_first(centroids, at * k // 27 * d + j, d - j))
        store(table, j, _median(medians))
        store(table, table.shape[1] + j, load_first(scale, j, d - j))
    for at in range(27):
        squares = splat(0.0)
        for j in range(0, d, LANES):
            gaps = load_first(centroids, at * k // 27 * d + j, d - j) - load(table, j)
            gaps = gaps * load(table, table.shape[1] + j)
            squares = squares + gaps * gaps
        store(medians, at * LANES, splat(total(squares)))
    spread = lane(_median(medians), 0)
    extents = splat(extent)
    for cluster in range(k):
        for j in range(0, d, LANES):
            scaled = load_first(centroids, cluster * d + j, d - j) * load(table, table.shape[1] + j)
            extents = maximum(absolute(scaled), extents)
    extent = min(largest(extents), math.sqrt(spread) * 2.0**30) if spread else largest(extents)
    # The cap keeps squares that underflow in float64 below the screens' absolute error terms.
    unit = math.ldexp(1.0, min(20 - math.frexp(extent)[1], 450))
    suits_float32 = True
    for j in range(d):
        table[1, j] *= unit
        suits_float32 &= abs(table[0, j]) < 2.0**120 and 2.0**-120 < table[1, j] < 2.0**120
    return unit, spread * unit * unit, suits_float32


@inlined
def _median(medians: Array) -> Any:
    """Of the first 27 vectors, lane by lane. Appends the median of each three: nine of them, then three, then one."""
    for at in range(13):
        a = load(medians, 3 * at * LANES)
        b = load(medians, (3 * at + 1) * LANES)
        c = load(medians, (3 * at + 2) * LANES)
        store(medians, (27 + at) * LANES, maximum(minimum(a, b), minimum(maximum(a, b), c)))
    return load(medians, 39 * LANES)
