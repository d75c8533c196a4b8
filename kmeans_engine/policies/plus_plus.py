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

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        trials = self.trials or 2 + int(math.log(k))
        nearest = points.nearest(points.take(points.draw(1, rng)[0]))
        while nearest.count < k and nearest.total > 0:
            # Enough to about double the centroids, while a bit for each row and candidate stays small.
            wanted = trials * min(2 * nearest.count + 1, 2 * (k - nearest.count))
            stock = nearest.candidates(max(trials, min(wanted, 56 + 8 * points.dimension, 512)), rng)
            while nearest.count < k and (drawn := stock.draw(trials)) is not None:
                stock.add(drawn[stock.gains(drawn).argmax() if trials > 1 else 0])
        return nearest.centroids
