"""Starting from centroids that the user has."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.centroid import Centroid
from kmeans_engine.kernels.jit import Array
from kmeans_engine.points.arrays import as_centroids, read_only
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.base import SelectInitialCentroidsPolicy


class GivenCentroids(SelectInitialCentroidsPolicy):
    """Starts from a copy of these centroids. Row i starts cluster i, so a refit keeps a model's ids."""

    def __init__(self, centroids: ArrayLike | Sequence[Centroid]) -> None:
        self._centroids = as_centroids("centroids", centroids)

    @property
    def centroids(self) -> Array:
        return read_only(self._centroids)

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        return self.centroids

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GivenCentroids) and np.array_equal(self._centroids, other._centroids)

    def __hash__(self) -> int:
        return hash(self._centroids.shape)

    def __repr__(self) -> str:
        return "GivenCentroids(<{} x {}>)".format(*self._centroids.shape)
