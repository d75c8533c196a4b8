"""k-means++."""

from dataclasses import dataclass

import numpy as np

from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array

_MOST_TRIALS = 10_000


@dataclass(frozen=True)
class KMeansPlusPlus(SelectInitialCentroidsPolicy):
    """Draws each centroid in proportion to a row's share of the cost (Arthur and Vassilvitskii 2007).

    It draws `trials` rows each time, and keeps the one that lowers the cost most. `trials=1` is the paper's method.
    The default is 2 + ln k. But from k=16 on, unless the input is small or sparse, it chooses many centroids at once
    from samples of each cluster, which is much quicker and usually ends at a lower cost.
    """

    ignores_zero_columns = True

    trials: int | None = None

    def __post_init__(self) -> None:
        if self.trials is not None and whole_number("trials", self.trials) > _MOST_TRIALS:
            raise ValueError(f"trials={self.trials} is too large; pass at most {_MOST_TRIALS:,}.")

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        first, _ = points.draw(1, rng)
        nearest = points.nearest(points.take(first))
        if self.trials is None:
            nearest.fill(k, rng)
        else:
            nearest.grow(k, self.trials, rng)
        return nearest.centroids
