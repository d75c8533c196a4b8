"""The metric of plain k-means."""

import numpy as np

from kmeans_engine.metrics.squared import Squared
from kmeans_engine.runtime.types import Array


class Euclidean(Squared):
    """The cost is the squared distance, and the centre is the mean."""

    name = "euclidean"
    scalable = True
    rooted = True

    def costs(self, rows: Array, centroids: Array) -> Array:
        return np.stack([((rows - centroid) ** 2).sum(axis=1) for centroid in centroids], axis=1)

    def centre(self, rows: Array, weights: Array) -> Array:
        return np.asarray(np.average(rows, axis=0, weights=weights))


EUCLIDEAN = Euclidean()
