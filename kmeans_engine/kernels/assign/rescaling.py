"""Coordinates that suit low precision."""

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

    origin: Array
    stretch: Array
    scale: Array
    unit: float
    spread: float  # the centroids' mean squared distance from the origin, after rescaling

    @classmethod
    def around(cls, centroids: Array, scale: Array, extent: float, dtype: np.dtype) -> "Rescaling":
        """For points of this dtype. No later centroid may have a scaled coordinate above these and `extent`."""
        rescaling = np.empty((2, padded(len(scale))))
        own_extent, spread = _survey(centroids, scale, rescaling, np.empty((40, LANES)))
        # The cap keeps squares that underflow in float64 below the screens' absolute error terms.
        unit = 2.0 ** min(20 - math.frexp(max(extent, own_extent))[1], 450)
        rescaling[1] *= unit
        if dtype == np.float32 and np.abs(rescaling).max() < 2.0**120 and rescaling[1, : len(scale)].min() > 2.0**-120:
            rescaling = rescaling.astype(np.float32)
        return cls(rescaling[0], rescaling[1], scale, unit, spread * unit * unit)


@kernel
def _survey(centroids: Array, scale: Array, rescaling: Array, medians: Array) -> tuple[float, float]:
    """Put the scale and an origin into `rescaling`: a median of medians of 27 centroids, which outliers do not drag.

    Returns the centroids' largest scaled coordinate, and their spread. `medians` is room for 40 vectors.
    """
    k, d = centroids.shape
    for j in range(0, d, LANES):
        for at in range(27):
            store(medians, at * LANES, load_first(centroids, at * k // 27 * d + j, d - j))
        for at in range(13):  # each three make one more: nine, then three, then one
            a, b, c = (
                load(medians, 3 * at * LANES),
                load(medians, (3 * at + 1) * LANES),
                load(medians, (3 * at + 2) * LANES),
            )
            store(medians, (27 + at) * LANES, maximum(minimum(a, b), minimum(maximum(a, b), c)))
        store(rescaling, j, load(medians, 39 * LANES))
        store(rescaling, rescaling.shape[1] + j, load_first(scale, j, d - j))
    extents = squares = splat(0.0)
    for cluster in range(k):
        for j in range(0, d, LANES):
            values, factors = load_first(centroids, cluster * d + j, d - j), load(rescaling, rescaling.shape[1] + j)
            scaled, gaps = values * factors, (values - load(rescaling, j)) * factors
            extents, squares = (
                maximum(maximum(scaled, splat(0.0) - scaled), extents),
                squares + gaps * gaps * splat(1 / k),
            )
    return largest(extents), total(squares)
