"""Starting from random rows."""

from dataclasses import dataclass

import numpy as np

from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


@dataclass(frozen=True)
class RandomPoints(SelectInitialCentroidsPolicy):
    """k distinct rows, drawn in proportion to their weight."""

    ignores_zero_columns = True

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        indices, _ = points.draw(2 * k, rng)
        chosen = points.take_distinct(indices)[:k]
        if len(chosen) == k:
            return chosen
        # Too many draws were repeats. Draw among the other rows: the sign of their distance is 1, and a repeat's is 0.
        nearest = points.nearest(chosen)
        while nearest.count < k and nearest.total > 0:
            indices, _ = nearest.apply(np.sign).draw(2 * k, rng)
            nearest.add(points.take_distinct(indices)[: k - nearest.count])
        return nearest.centroids
