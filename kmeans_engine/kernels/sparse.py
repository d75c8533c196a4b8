"""Distances and sums for sparse rows.

Centring would make the rows dense, so a squared distance is |x|^2 - 2 x.c + |c|^2 in float64, good
relative to those norms. That is quick enough to need no screen, and on text bounds prune little.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.jit import Array, inlined, kernel, signed, unsigned32
from kmeans_engine.kernels.lanes import splat
from kmeans_engine.kernels.memory import load, store
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.kernels.screen import Moves, Screen, list_moves, padded
from kmeans_engine.kernels.sums import HEADER
from kmeans_engine.kernels.vector import LANES

_NOISE = 1e-12
"""A squared distance below this share of the squared norms is rounding, and counts as zero."""


class Norms(NamedTuple):
    """What a sparse distance needs besides coordinates. All columns must have the same scale."""

    squares: Array  # |c|^2
    factor: float  # the squared scale

    @classmethod
    def of(cls, centroids: Array, scale: Array) -> "Norms":
        return cls(np.einsum("ij,ij->i", centroids, centroids), float(scale[0]) ** 2)


class SparseScreen(Screen):
    """Scores every row against all centroids, which lie across the lanes."""

    def __init__(self, centroids: Array, scale: Array) -> None:
        k, d = centroids.shape
        self._columns, self._scale = np.zeros((d, padded(k, 8) + 8)), scale
        self.aim(centroids)

    def aim(self, centroids: Array) -> None:
        _transpose(centroids, self._columns)
        self._norms = Norms.of(centroids, self._scale)

    def new_bounds(self, rows: int) -> None:
        return None

    def assign(self, points: Csr, labels: Array, bounds: None) -> Moves:
        rows, previous = np.empty(len(labels) + 2 * LANES, np.uint32), labels.copy()
        moved = _assign(points, self._columns, self._norms, np.empty(self._columns.shape[1]), labels, previous, rows)
        return Moves(rows[:moved], previous[:moved])

    def squares(self, points: Csr, out: Array) -> None:
        """Every row's squared distance to every centroid."""
        _squares(points, self._columns, self._norms, np.empty(self._columns.shape[1]), out)


@kernel
def _transpose(centroids: Array, columns: Array) -> None:
    k, d = centroids.shape
    for first in range(0, d, 32):
        for cluster in range(k):
            for j in range(first, min(first + 32, d)):
                columns[unsigned32(j), cluster] = centroids[cluster, unsigned32(j)]


@inlined
def _distance(own: float, dot: float, norms: Norms, cluster: int) -> float:
    both = own + norms.squares[cluster]
    return 0.0 if both - 2 * dot < _NOISE * both else (both - 2 * dot) * norms.factor


@inlined
def _own_square(points: Csr, row: int) -> float:
    square = 0.0
    for at in range(points.starts[row], points.starts[row + 1]):
        square += points.values[at] * points.values[at]
    return square


@inlined
def sparse_square(points: Csr, row: int, centroids: Array, cluster: int, norms: Norms) -> float:
    dot = 0.0
    for at in range(points.starts[row], points.starts[row + 1]):
        dot += points.values[at] * centroids[cluster, points.columns[at]]
    return _distance(_own_square(points, row), dot, norms, cluster)


@inlined
def _dots(points: Csr, row: int, columns: Array, k: int, dots: Array) -> float:
    """The same sums as `sparse_square` for all centroids. Returns |x|^2."""
    for first in range(0, k, LANES):
        sums = splat(0.0)
        for at in range(points.starts[row], points.starts[row + 1]):
            sums = sums + splat(points.values[at]) * load(columns, points.columns[at] * columns.shape[1] + first)
        store(dots, first, sums)
    return _own_square(points, row)


@kernel
def _assign(points: Csr, columns: Array, norms: Norms, dots: Array, labels: Array, previous: Array, rows: Array) -> int:
    k = len(norms.squares)
    for row in range(len(labels)):
        own, label, best = _dots(points, row, columns, k, dots), -1, np.inf
        for cluster in range(k):
            square = own + norms.squares[cluster] - 2 * dots[cluster]
            if square < best:
                label, best = cluster, square
        labels[row] = label
    return list_moves(labels, previous, rows)


@kernel
def row_squares(points: Csr, out: Array) -> None:
    for row in range(len(out)):
        out[row] = _own_square(points, row)


@kernel
def add_moves(totals: Array, points: Csr, weights: Array, labels: Array, rows: Array, previous: Array) -> None:
    """Move the entries of `rows` from the sums of their previous clusters to those of their present ones."""
    for move in range(len(rows)):
        row = rows[move]
        weight = weights[row] if len(weights) else 1.0
        for at in range(points.starts[row], points.starts[row + 1]):
            totals[labels[row], HEADER + points.columns[at]] += weight * points.values[at]
            if previous[move] >= 0:
                totals[previous[move], HEADER + points.columns[at]] -= weight * points.values[at]


@kernel
def _squares(points: Csr, columns: Array, norms: Norms, dots: Array, out: Array) -> None:
    for row in range(len(out)):
        own = _dots(points, row, columns, signed(out.shape[1]), dots)
        for cluster in range(out.shape[1]):
            out[row, cluster] = _distance(own, dots[cluster], norms, cluster)
