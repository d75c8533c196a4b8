"""k-means||."""

from dataclasses import dataclass

import numpy as np

from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.runtime.checks import real_number, whole_number
from kmeans_engine.runtime.types import Array


@dataclass(frozen=True)
class KMeansParallel(SelectInitialCentroidsPolicy):
    """Gathers candidates in a few passes, then clusters them (Bahmani et al. 2012, "Scalable K-Means++").

    Each of `steps` passes takes a row with probability `oversampling` x k x its share of the cost.
    More follow while there are fewer than k candidates.
    """

    ignores_zero_columns = True

    steps: int = 2
    oversampling: float = 2.0

    def __post_init__(self) -> None:
        whole_number("steps", self.steps)
        real_number("oversampling", self.oversampling, least=0.01)

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        first, _ = points.draw(1, rng)
        nearest = points.nearest(points.take(first))
        step = 0
        while (step < self.steps or nearest.count < k) and nearest.total > 0:
            step += 1
            if len(indices := nearest.sample(self.oversampling * k, rng)):
                nearest.add(points.take_distinct(indices))
        if nearest.count <= k:
            return nearest.centroids
        candidates = points.like(nearest.centroids, nearest.cluster_weights)
        start = KMeansPlusPlus().select(k, candidates, rng)
        return run_fit(candidates, start, MaxIterations(30), last_assignment=False).centroids
