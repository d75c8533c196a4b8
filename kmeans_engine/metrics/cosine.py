"""The metric of spherical k-means (Dhillon and Modha 2001)."""

import math
from collections.abc import Sequence

import numpy as np

from kmeans_engine.metrics.metric import even_scale
from kmeans_engine.metrics.squared import Squared
from kmeans_engine.rows.arrays import check_squares
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.types import Array

_LEAST_SQUARE = 1e-290  # a shorter vector has no direction that float64 can work out


class Cosine(Squared):
    """Both cost and distance are one minus the cosine. The centre is the normalised mean of the unit rows."""

    name = "cosine"
    spherical = True
    curvature = 1.0

    def costs(self, rows: Array, centroids: Array) -> Array:
        return np.asarray(1 - self.projected(rows) @ self.projected(centroids).T)

    def centre(self, rows: Array, weights: Array) -> Array:
        total = weights @ self.projected(rows)
        return np.asarray(total / np.linalg.norm(total))

    def prepared(self, rows: RowBlocks) -> RowBlocks:
        """Dense rows are not copied, but multiplied by a factor as they are read."""
        parts = rows.map(lambda block: unit_factors(block.stored, block.start, rows.columns), rows.stored.width / 2)
        return rows.but(stored=rows.stored.times(np.concatenate(list(parts))))

    def projected(self, centroids: Array) -> Array:
        squares = np.einsum("ij,ij->i", centroids, centroids)
        if squares.min() < _LEAST_SQUARE:
            raise ValueError(f'Centroid {squares.argmin()} is zero, but metric="cosine" needs a direction; replace it.')
        astray = np.abs(squares - 1) > 1e-12
        return centroids / np.where(astray, np.sqrt(squares), 1.0)[:, None] if astray.any() else centroids

    def scale(self, d: int) -> Array:
        """Between unit rows, half the squared distance is one minus the cosine."""
        return even_scale(d, math.sqrt(0.5))


def unit_factors(rows: Rows, start: int, columns: Sequence[str] | None) -> Array:
    """What brings each row to unit length. An error calls the first of them row `start`."""
    squares = rows.row_squares()
    if not squares.max() < math.inf:
        check_squares("points", rows.peak(start, columns), math.inf)
    if squares.min() < _LEAST_SQUARE:
        raise ValueError(
            f"points has a zero (or vanishingly small) row, row {start + squares.argmin()}, which has no direction; "
            'drop it, or use metric="euclidean".'
        )
    return np.asarray(1 / np.sqrt(squares))
