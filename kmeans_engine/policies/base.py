"""What a policy is, and how the engine takes its answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.centroid import Centroid
from kmeans_engine.kernels.jit import Array
from kmeans_engine.points.arrays import as_centroids, check_squares
from kmeans_engine.points.point_set import PointSet


class SelectInitialCentroidsPolicy(ABC):
    """Picks the centroids that a fit starts from. Fits may share a policy, so it keeps no state."""

    @abstractmethod
    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> ArrayLike | Sequence[Centroid]:
        """From 1 to k rows, as an array or as `Centroid`s. All randomness must come from `rng`."""


def initial_centroids(
    policy: SelectInitialCentroidsPolicy, k: int, points: PointSet, rng: np.random.Generator
) -> Array:
    """The policy's checked choice, with any shortfall filled."""
    name, chosen = f"the result of policy {type(policy).__name__}", policy.select(k, points, rng)
    if isinstance(chosen, list | tuple) and all(isinstance(row, Centroid) for row in chosen):
        chosen = [centroid.coordinates for centroid in sorted(chosen)]
    centroids = as_centroids(name, chosen, points.dimension)
    check_squares(name, float(np.abs(centroids * points.scale).max()), points.dimension * points.total_weight)
    if len(centroids) > k:
        raise ValueError(f"{name} has {len(centroids)} rows, but k={k}; raise k or give at most that many centroids.")
    return filled(centroids, k, points)


def filled(centroids: Array, k: int, points: PointSet) -> Array:
    """The centroids, and after them the farthest distinct rows, until there are k or no rows are left."""
    if len(centroids) == k:
        return centroids
    farthest, _ = points.nearest(centroids).largest(k - len(centroids))
    return np.concatenate([centroids, points.take(farthest)])
