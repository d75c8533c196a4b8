"""k-means++."""

import math
from dataclasses import dataclass

import numpy as np

from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array


@dataclass(frozen=True)
class KMeansPlusPlus(SelectInitialCentroidsPolicy):
    """Draws each centroid in proportion to a row's share of the cost (Arthur and Vassilvitskii 2007).

    It draws `trials` rows each time, by default 2 + ln k, and keeps the one that lowers the cost
    most. `trials=1` is the paper's method.
    """

    trials: int | None = None

    def __post_init__(self) -> None:
        if self.trials is not None:
            whole_number("trials", self.trials)

    def trials_for(self, k: int) -> int:
        return self.trials or 2 + int(math.log(k))

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        first, _ = points.draw(1, rng)
        nearest = points.nearest(points.take(first))
        nearest.grow(k, self.trials_for(k), rng)
        return nearest.centroids
