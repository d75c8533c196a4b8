"""Every distance from dense rows to centroids, in float64. The sums are fused, so they decide no label."""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, unsigned
from kmeans_engine.kernels.compiler.levels import FAMILY
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.simd.lanes import fma, splat
from kmeans_engine.kernels.simd.memory import aligned, load, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array

_ROWS = 16  # rows that are measured against a panel while it is in cache
_ROWS_AT_ONCE = 8 if FAMILY == "avx512" else 2  # as many as keep their sums in registers


class PairwiseDistances(NamedTuple):
    """Centroids laid out for `distances`."""

    panels: Array  # panel x column x 16 centroids
    scale: Array  # empty where all columns have the same scale
    factor: float  # that scale, squared

    @classmethod
    def of(cls, centroids: Array, scale: Array) -> "PairwiseDistances":
        k, d = centroids.shape
        panels = aligned(padded(k) // LANES, d, LANES, dtype=np.float64)
        panels[:] = np.resize(centroids, (len(panels), LANES, d)).transpose(0, 2, 1)
        return cls(panels, scale[:0], float(scale[0]) ** 2) if scale.min() == scale.max() else cls(panels, scale, 1.0)

    def distances(self, points: Any, out: Array, *, root: bool) -> int:
        """Fill `out`, n x k. Returns how many rows come before the first whose squares are not all finite."""
        k = out.shape[1]
        scratch = np.zeros((_ROWS, points.shape[1])), np.empty(_ROWS * k + LANES)
        return _distances(points, *self, root, *scratch, out.reshape(-1)) // k


@kernel
def _distances(
    points: Any,  # read: n x d, an array or `Directions`
    panels: Array,  # read: panel x d x 16
    scale: Array,  # read: d, or empty if all columns have the same scale
    factor: float,  # read: multiplies each square
    root: bool,  # read: whether to write distances, not their squares
    rows: Array,  # scratch: 16 x d
    squares: Array,  # scratch: 16 x k + 16
    out: Array,  # written: n x k, flat
) -> int:
    """Returns how many distances come before the first that is not finite."""
    n, d = points.shape
    k = len(out) // n
    for first in range(0, n, _ROWS):
        size = min(_ROWS, n - first)
        for at in range(size):
            for j in range(d):
                rows[at, j] = as_read(points, first + at, stored(points)[unsigned(first + at), j])
        for panel in range(len(panels) - 1, -1, -1):  # the last one's padding spills into the next row's first
            for at in range(0, size, _ROWS_AT_ONCE):
                _measure_some(rows, at, panels, panel, scale, factor, squares, k)
        finite = write_distances(squares[: size * k], root, out[first * k :])
        if finite < size * k:
            return first * k + finite
    return len(out)


@inlined
def write_distances(squares: Array, root: bool, out: Array) -> int:
    """Start `out` with these squares or their roots. Returns how many come before the first that is not finite."""
    finite = 0
    for at in range(len(squares)):
        out[at] = math.sqrt(squares[at]) if root else squares[at]
        finite += squares[at] < np.inf
    for at in range(len(squares) if finite < len(squares) else 0):
        if not squares[at] < np.inf:
            return at
    return len(squares)


@inlined
def _measure_some(
    rows: Array, first: int, panels: Array, panel: int, scale: Array, factor: float, squares: Array, k: int
) -> None:
    """The squared distances from a few rows to the centroids of a panel."""
    d = rows.shape[1]
    a = b = c = e = splat(0.0), splat(0.0)
    for j in range(d):
        centroids = load(panels, (panel * d + j) * LANES)
        a = _add_two(a, rows, first, centroids, scale, j)
        if _ROWS_AT_ONCE == 8:
            b = _add_two(b, rows, first + 2, centroids, scale, j)
            c = _add_two(c, rows, first + 4, centroids, scale, j)
            e = _add_two(e, rows, first + 6, centroids, scale, j)
    sums = a + b + c + e
    for at in range(_ROWS_AT_ONCE):
        store(squares, (first + at) * k + panel * LANES, sums[at] * splat(factor))


@inlined
def _add_two(sums: Any, rows: Array, row: int, centroids: Any, scale: Array, j: int) -> Any:
    """Column j of this row and the next."""
    return (
        _add_squares(sums[0], rows[unsigned(row), j], centroids, scale, j),
        _add_squares(sums[1], rows[unsigned(row + 1), j], centroids, scale, j),
    )


@inlined
def _add_squares(sums: Any, value: float, centroids: Any, scale: Array, j: int) -> Any:
    gaps = splat(value) - centroids
    if len(scale):
        gaps = gaps * splat(scale[j])
    return fma(gaps, gaps, sums)
