"""Every distance from dense rows to centroids, in float64. The sums are fused, so they decide no label."""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, unsigned
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.simd.lanes import fma, splat_quad
from kmeans_engine.kernels.simd.memory import load_quad, store
from kmeans_engine.runtime.types import Array

_ROWS = 16  # rows that are measured against a panel while it is in cache, four at a time


class PairwiseDistances(NamedTuple):
    """Centroids laid out for `distances`."""

    panels: Array  # panel x column x 8 centroids
    scale: Array  # empty where all columns have the same scale
    factor: float  # that scale, squared

    @classmethod
    def of(cls, centroids: Array, scale: Array) -> "PairwiseDistances":
        whole = np.resize(centroids, (-(-len(centroids) // 8), 8, centroids.shape[1]))
        panels = np.ascontiguousarray(whole.transpose(0, 2, 1))
        return cls(panels, scale[:0], float(scale[0]) ** 2) if scale.min() == scale.max() else cls(panels, scale, 1.0)

    def distances(self, points: Any, out: Array, *, root: bool) -> int:
        """Fill `out`, n x k. Returns how many rows come before the first whose squares are not all finite."""
        scratch = np.zeros((_ROWS, points.shape[1])), np.empty((_ROWS, 8 * len(self.panels)))
        return _distances(points, *self, root, *scratch, out)


@kernel
def _distances(
    points: Any,  # read: n x d, an array or `Directions`
    panels: Array,  # read: panel x d x 8
    scale: Array,  # read: d, or empty if all columns have the same scale
    factor: float,  # read: multiplies each square
    root: bool,  # read: whether to write distances, not their squares
    rows: Array,  # scratch: 16 x d
    squares: Array,  # scratch: 16 x (8 x panels)
    out: Array,  # written: n x k
) -> int:
    """See `PairwiseDistances.distances`."""
    n, k = out.shape
    for first in range(0, n, _ROWS):
        size = min(_ROWS, n - first)
        for at in range(size):
            for j in range(points.shape[1]):
                rows[at, j] = as_read(points, first + at, stored(points)[unsigned(first + at), j])
        for panel in range(len(panels)):
            for at in range(0, size, 4):
                _four_by_eight(rows, at, panels, panel, scale, squares)
        for at in range(size):
            finite = 0
            for cluster in range(k):
                square = squares[at, cluster] * factor
                out[unsigned(first + at), cluster] = math.sqrt(square) if root else square
                finite += square < np.inf
            if finite < k:
                return first + at
    return n


@inlined
def _four_by_eight(rows: Array, first: int, panels: Array, panel: int, scale: Array, squares: Array) -> None:
    """The squared distances from four rows to the eight centroids of a panel. All 32 sums stay in registers."""
    d = rows.shape[1]
    top = unsigned(first)
    a = b = c = e = splat_quad(0.0), splat_quad(0.0)
    for j in range(d):
        centroids = load_quad(panels, (panel * d + j) * 8), load_quad(panels, (panel * d + j) * 8 + 4)
        a = _add_squares(a, rows[top, j], centroids, scale, j)
        b = _add_squares(b, rows[top + unsigned(1), j], centroids, scale, j)
        c = _add_squares(c, rows[top + unsigned(2), j], centroids, scale, j)
        e = _add_squares(e, rows[top + unsigned(3), j], centroids, scale, j)
    for at in range(4):
        for half in range(2):
            store(squares, (first + at) * squares.shape[1] + panel * 8 + 4 * half, (a, b, c, e)[at][half])


@inlined
def _add_squares(sums: Any, value: float, centroids: Any, scale: Array, j: int) -> Any:
    low, high = splat_quad(value) - centroids[0], splat_quad(value) - centroids[1]
    if len(scale):
        low, high = low * splat_quad(scale[j]), high * splat_quad(scale[j])
    return fma(low, low, sums[0]), fma(high, high, sums[1])
