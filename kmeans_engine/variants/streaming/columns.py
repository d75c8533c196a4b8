"""A sparse batch uses few of the columns, so it is pooled in those alone."""

import numpy as np

from kmeans_engine.kernels.simd.vector import padded
from kmeans_engine.kernels.update.columns import condense, expand
from kmeans_engine.kernels.used_columns import Marks
from kmeans_engine.points.compact import renumbered
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.runtime.types import Array


class Condensed:
    """Sparse rows and centroids in the columns that the rows use, and one more that stands for all the others.

    There the rows are zero, and a centroid has the length of its other coordinates. That keeps every
    distance between the two, and a mean of rows and a centroid shrinks all those coordinates alike.
    """

    def __init__(self, points: LocalPoints, centroids: Array) -> None:
        marks = Marks(points.dimension)
        marks.add(points.blocks.stored.data.columns)
        self._whole = centroids
        self._used = marks.listed()
        unused = np.ones(padded(points.dimension), np.float32)
        unused[self._used] = 0
        self.points = renumbered(points, marks, len(self._used) + 1)
        self.centroids = np.empty((len(centroids), self.points.dimension))
        condense(centroids, self._used, unused, self.centroids)

    def expanded(self, moved: Array) -> Array:
        """In all columns, the means that `centroids` have moved to."""
        means = np.empty(self._whole.shape)
        expand(self._whole, self._used, self.centroids, moved, means)
        return means
