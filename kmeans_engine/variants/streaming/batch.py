"""Rows that need no second check."""

from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.arrays import NO_WEIGHTS
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.types import Array


class Batch(PointSet):
    """Rows that were taken out of a `whole` which is not standardized. They work on its pool."""

    def __init__(self, source: Rows, whole: PointSet, weights: Array = NO_WEIGHTS) -> None:
        self.source, self.dtype, self.extent = source, source.dtype, whole.extent
        self._describe(source.data.shape, source.sparse, whole.metric, pool=whole.pool)
        self._weigh(weights)
