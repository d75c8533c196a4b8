"""A sparse batch uses few of the columns, so it is pooled in those alone."""

import numpy as np

from kmeans_engine.kernels.simd.vector import padded
from kmeans_engine.kernels.update.columns import narrow, widen
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.kinds import SparseRows
from kmeans_engine.runtime.types import Array


class UsedColumns:
    """Sparse rows and centroids in the columns that the rows use, and one more that stands for all the others.

    There the rows are zero, and a centroid has the length of its other coordinates. That keeps every
    distance between the two, and a mean of rows and a centroid shrinks all those coordinates alike.
    """

    def __init__(self, points: LocalPoints, centroids: Array) -> None:
        rows = points.blocks.stored.data
        is_used = np.zeros(padded(points.dimension), bool)
        is_used[rows.columns] = True
        self._wide = centroids
        self._used = np.flatnonzero(is_used).astype(np.uint32)
        numbers = np.empty(points.dimension, np.uint32)
        d = len(self._used) + 1
        numbers[self._used] = np.arange(d - 1)
        narrowed = rows._replace(columns=numbers.take(rows.columns), shape=(len(points), d))
        self.points = points.holding(SparseRows(narrowed), points.given_weights)
        self.centroids = np.empty((len(centroids), d))
        narrow(centroids, self._used, (~is_used).astype(np.float32), self.centroids)

    def widened(self, moved: Array) -> Array:
        """In all columns, the means that `centroids` have moved to."""
        means = np.empty(self._wide.shape)
        widen(self._wide, self._used, self.centroids, moved, means)
        return means
