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
        d = len(scale)
        table = np.empty((2, padded(d)))  # the origin, then the stretch
        own_extent, spread = _survey(centroids, scale, table, np.empty((40, LANES)))
        # The cap keeps squares that underflow in float64 below the screens' absolute error terms.
        unit = 2.0 ** min(20 - math.frexp(max(extent, own_extent))[1], 450)
        table[1] *= unit
        if dtype == np.float32 and np.abs(table).max() < 2.0**120 and table[1, :d].min() > 2.0**-120:
            table = table.astype(np.float32)
        return cls(table[0], table[1], scale, unit, spread * unit * unit)


@kernel
def _survey(
    centroids: Array,  # read: k x d
    scale: Array,  # read: d
    table: Array,  # written: 2 x padded d, the origin and a copy of `scale`
    medians: Array,  # scratch: 40 x 16
) -> tuple[float, float]:
    """Choose an origin that outliers do not drag: in each column, a median of medians of 27 centroids.

    Returns the centroids' largest scaled coordinate, and their mean squared distance from the origin.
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
    return largest(extents), total(squares)
