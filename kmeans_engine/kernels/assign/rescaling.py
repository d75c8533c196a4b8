"""Centring and scaling, so that float32 and int16 lose few digits of a distance."""

import math
from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import kernel
from kmeans_engine.kernels.simd.lanes import largest, maximum, minimum, splat, total
from kmeans_engine.kernels.simd.memory import load, load_first, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array


class Rescaling(NamedTuple):
    """Screens work on `(point - origin) * stretch`, which is near the data and suits float32.

    That takes three roundings at most, so each coordinate is good to 3u. `stretch` is the column
    scale times `unit`, a power of two that brings the data's extent to about 2^20. Both arrays
    are padded with zeros to whole vectors.
    """

    origin: Array  # padded d
    stretch: Array  # padded d
    scale: Array  # d: the factor of each column in a distance
    unit: float
    spread: float  # the centroids' mean squared distance from the origin, after rescaling

    @classmethod
    def around(cls, centroids: Array, scale: Array, extent: float, dtype: np.dtype) -> "Rescaling":
        """For points of this dtype. No later centroid may have a scaled coordinate above these and `extent`."""
        table = np.empty((2, padded(len(scale))))  # the origin, then the stretch
        unit, spread, suits_float32 = _survey(centroids, scale, extent, table, np.empty((40, LANES)))
        if suits_float32 and dtype.itemsize <= 4:
            table = table.astype(np.float32)
        return cls(table[0], table[1], scale, unit, spread)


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
        for at in range(13):  # append the median of each three: nine of them, then three, then one
            a = load(medians, 3 * at * LANES)
            b = load(medians, (3 * at + 1) * LANES)
            c = load(medians, (3 * at + 2) * LANES)
            store(medians, (27 + at) * LANES, maximum(minimum(a, b), minimum(maximum(a, b), c)))
        store(table, j, load(medians, 39 * LANES))
        store(table, table.shape[1] + j, load_first(scale, j, d - j))
    extents = squares = splat(0.0)
    for cluster in range(k):
        for j in range(0, d, LANES):
            values = load_first(centroids, cluster * d + j, d - j)
            factors = load(table, table.shape[1] + j)
            scaled = values * factors
            gaps = (values - load(table, j)) * factors
            extents = maximum(maximum(scaled, splat(0.0) - scaled), extents)
            squares = squares + gaps * gaps * splat(1 / k)
    # The cap keeps squares that underflow in float64 below the screens' absolute error terms.
    unit = math.ldexp(1.0, min(20 - math.frexp(max(extent, largest(extents)))[1], 450))
    suits_float32 = True
    for j in range(d):
        table[1, j] *= unit
        suits_float32 &= abs(table[0, j]) < 2.0**120 and 2.0**-120 < table[1, j] < 2.0**120
    return unit, total(squares) * unit * unit, suits_float32
