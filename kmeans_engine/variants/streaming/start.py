"""Where a stream starts."""

from dataclasses import dataclass

import numpy as np

from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.kernels.simd.vector import padded
from kmeans_engine.kernels.update.streaming import WEIGHTS
from kmeans_engine.kernels.update.ward import merge_cheapest
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.runtime.types import Array
from kmeans_engine.variants.streaming.state import StreamState

_MOST_CANDIDATES = 2048  # merging them takes a table of every pair
_ROUNDS = 1 / 8, 1 / 4, 1 / 4, 3 / 8
"""The share of the candidates that each round draws."""


@dataclass(frozen=True)
class MergedDraws(SelectInitialCentroidsPolicy):
    """Draws 2k to 3k rows in a few rounds, as k-means|| does, and merges their clusters into k by Ward's method.

    A stream cannot undo a poor start, and this one misses fewer clusters than k-means++, in fewer passes.
    Sparse rows and a very large k get k-means++.
    """

    ignores_zero_columns = True

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        if not isinstance(points, LocalPoints) or points.sparse or not 1 < k <= _MOST_CANDIDATES // 2:
            return KMeansPlusPlus().select(k, points, rng)
        if points.metric.embedding is not None:
            return points.metric.restored(self.select(k, points.embedded, rng))
        nearest = points.nearest(points.take(points.draw(1, rng)[0]))
        wanted = min(3 * k, max(2 * k, len(points) // 3), _MOST_CANDIDATES)
        for share in _ROUNDS:
            if nearest.total > 0:
                nearest.add(points.take(np.unique(nearest.draw(2 + int(share * wanted), rng)[0])))
        state = StreamState.starting(nearest.centroids, points).after(points, 0.0)
        taken = state.statistics[WEIGHTS] > 0  # a second copy of a row takes none
        means = state.centroids[taken]
        weights = state.statistics[WEIGHTS, taken]
        m = len(means)
        prices = np.full((m, padded(m)), np.inf)
        lowest = np.full(padded(m), np.inf)
        prices[:, :m] = KMeansModel(means).distances(means, workers=1)
        merge_cheapest(means, weights, prices, m - k, lowest, np.empty(m, np.int64))
        kept = weights > 0
        if points.metric.spherical:  # opposite rows may have cancelled out, which leaves no direction
            kept &= means.any(axis=1)
        return means[kept]
