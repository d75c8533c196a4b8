"""The metric of plain k-means."""

from dataclasses import dataclass

import numpy as np

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.runtime.types import Array

_ONES = read_only(np.ones(1024))  # a view of these is quicker to make


@dataclass(frozen=True)
class Euclidean(Metric):
    """The cost is the squared distance, and the centre is the mean."""

    name = "euclidean"
    spherical = False
    scalable = True
    rooted = True

    def costs(self, rows: Array, centroids: Array) -> Array:
        return np.stack([((rows - centroid) ** 2).sum(axis=1) for centroid in centroids], axis=1)

    def centre(self, rows: Array, weights: Array) -> Array:
        return np.asarray(np.average(rows, axis=0, weights=weights))

    def prepared(self, rows: RowBlocks) -> RowBlocks:
        return rows

    def projected(self, centroids: Array) -> Array:
        return centroids

    def scale(self, d: int) -> Array:
        return _ONES[:d] if d <= len(_ONES) else read_only(np.ones(d))


EUCLIDEAN = Euclidean()
