"""Distances and sums for sparse rows.

Centring would make the rows dense, so a squared distance is |x|^2 - 2 x.c + |c|^2 in float64, good
relative to those norms. That is quick enough to need no screen, and on text bounds prune little.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import Moves, Screen, list_moves
from kmeans_engine.kernels.compiler.jit import inlined, kernel, unsigned32
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.kernels.simd.lanes import minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import load, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.kernels.update.sums import HEADER
from kmeans_engine.runtime.types import Array

NOISE = 1e-12
"""A squared distance below this share of the squared norms is rounding, and counts as zero."""


class Norms(NamedTuple):
    """What a sparse distance needs besides coordinates. All columns must have the same scale."""

    squares: Array  # |c|^2, padded to whole vectors with infinity
    factor: float  # the squared scale

    @classmethod
    def of(cls, centroids: Array, scale: Array) -> "Norms":
        squares = np.full(padded(len(centroids)), np.inf)
        np.einsum("ij,ij->i", centroids, centroids, out=squares[: len(centroids)])
        return cls(squares, float(scale[0]) ** 2)


class SparseScreen(Screen):
    """Scores every row against all centroids, which a transposed table puts across the lanes.

    They are read where they lie if they are a mere pair, or if all rows to come have fewer `entries` than columns.
    """

    def __init__(self, centroids: Array, scale: Array, entries: float = np.inf) -> None:
        k, d = centroids.shape
        self._columns, self._scale = np.zeros((0 if k <= 2 or entries < d else d, padded(k))), scale
        self.aim(centroids)

    def aim(self, centroids: Array) -> None:
        if len(self._columns):
            _transpose(centroids, self._columns)
        self._targets = centroids, self._columns, Norms.of(centroids, self._scale)

    def new_bounds(self, rows: int) -> None:
        return None

    def assign(self, points: Csr, labels: Array, bounds: None) -> Moves:
        rows, previous = np.empty(len(labels) + 2 * LANES, np.uint32), labels.copy()
        moved = _assign(points, *self._targets, labels, previous, rows)
        return Moves(rows[:moved], previous[:moved])

    def distances(self, points: Csr, out: Array, *, root: bool) -> int:
        """As `PairwiseDistances.distances`."""
        return _distances(points, *self._targets, root, np.empty(self._columns.shape[1]), out)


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
    return 0.0 if both - 2 * dot < NOISE * both else (both - 2 * dot) * norms.factor


@inlined
def sparse_square(points: Csr, row: int, centroids: Array, cluster: int, norms: Norms) -> float:
    dot = 0.0
    for at in range(points.starts[row], points.starts[row + 1]):
        dot += points.values[at] * centroids[cluster, points.columns[at]]
    return _distance(points.squares[row], dot, norms, cluster)


@inlined
def _dots(points: Csr, row: int, columns: Array, first: int) -> Any:
    """The same sum as in `sparse_square`, for 16 centroids."""
    sums = splat(0.0)
    for at in range(points.starts[row], points.starts[row + 1]):
        sums = sums + splat(points.values[at]) * load(columns, points.columns[at] * columns.shape[1] + first)
    return sums


@inlined
def _two_dots(points: Csr, row: int, centroids: Array, first: int) -> tuple[float, float]:
    """The same sum as in `sparse_square`, for a centroid and the next. The last one is its own next."""
    one, other, second = 0.0, 0.0, unsigned32(min(first + 1, len(centroids) - 1))
    for at in range(points.starts[row], points.starts[row + 1]):
        one += points.values[at] * centroids[unsigned32(first), points.columns[at]]
        other += points.values[at] * centroids[second, points.columns[at]]
    return one, other


@inlined
def _nearest_in_place(points: Csr, row: int, centroids: Array, norms: Norms) -> int:
    label, best = -1, np.inf
    for first in range(0, len(centroids), 2):
        dots = _two_dots(points, row, centroids, first)
        for side in range(2):
            square = points.squares[row] + norms.squares[first + side] - 2 * dots[side]
            label, best = first + side if square < best else label, square if square < best else best
    return label


@kernel
def _assign(
    points: Csr, centroids: Array, columns: Array, norms: Norms, labels: Array, previous: Array, rows: Array
) -> int:
    for row in range(len(labels)):
        if not len(columns):
            labels[row] = _nearest_in_place(points, row, centroids, norms)
        else:
            best, ids = splat(np.inf), splat(np.int32(-1))
            for first in range(0, len(norms.squares), LANES):
                dots = _dots(points, row, columns, first)
                squares = splat(points.squares[row]) + load(norms.squares, first) - (dots + dots)
                ids = where(squares < best, load(LANE_NUMBERS, 0) + splat(np.int32(first)), ids)
                best = minimum(squares, best)
            labels[row] = smallest(where(best <= splat(smallest(best)), ids, splat(np.int32(2**31 - 1))))
    return list_moves(labels, previous, rows)


@kernel
def copy_rows(points: Csr, firsts: Array, out: Csr) -> None:
    """Fill in `out.values` and `out.columns` from the rows that start at `firsts`."""
    for row in range(len(firsts)):
        source, to = firsts[row], out.starts[row]
        for at in range(out.starts[row + 1] - to):
            out.values[to + at], out.columns[to + at] = points.values[source + at], points.columns[source + at]


@kernel
def measure_rows(points: Csr) -> None:
    """Fill in `points.squares`."""
    for row in range(len(points.squares)):
        square = 0.0
        for at in range(points.starts[row], points.starts[row + 1]):
            square += points.values[at] * points.values[at]
        points.squares[row] = square


@kernel
def add_moves(totals: Array, points: Csr, weights: Array, labels: Array, rows: Array, previous: Array) -> None:
    """Move the entries of `rows` from the sums of their previous clusters to those of their present ones."""
    for move in range(len(rows)):
        row = rows[move]
        weight = weights[row] if len(weights) else 1.0
        _add_row(totals[labels[row], HEADER:], points, row, weight)
        if previous[move] >= 0:
            _add_row(totals[previous[move], HEADER:], points, row, -weight)


@inlined
def _add_row(sums: Array, points: Csr, row: int, weight: float) -> None:
    for at in range(points.starts[row], points.starts[row + 1]):
        sums[points.columns[at]] += weight * points.values[at]


@kernel
def _distances(points: Csr, centroids: Array, columns: Array, norms: Norms, root: bool, dots: Array, out: Array) -> int:
    for row in range(len(out)):
        if not len(columns):
            for first in range(0, len(centroids), 2):
                dots[first], dots[first + 1] = _two_dots(points, row, centroids, first)
        else:
            for first in range(0, len(dots), LANES):
                store(dots, first, _dots(points, row, columns, first))
        finite = 0
        for cluster in range(out.shape[1]):
            square = _distance(points.squares[row], dots[cluster], norms, cluster)
            out[row, cluster] = np.sqrt(square) if root else square
            finite += square < np.inf
        if finite < out.shape[1]:
            return row
    return len(out)
