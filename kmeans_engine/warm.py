"""Compiling ahead of time."""

import numpy as np

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.policies.parallel import KMeansParallel

_SHAPES = [(100, 4, 3), (8000, 2, 400), (3000, 160, 40)]
"""Rows, columns and k that between them reach every screen."""


def warm_up() -> None:
    """Compile the kernels that fits and models use, or load them from the cache, so that no later call waits."""
    rng = np.random.default_rng(0)
    for dtype in (np.float32, np.float64):
        for n, d, k in _SHAPES:
            points = rng.random((n, d)).astype(dtype)
            model = KMeansClustering(k, stop=MaxIterations(2)).fit(points).model
            KMeansClustering(k, policy=KMeansParallel(), stop=MaxIterations(1)).fit(points)
            for rows in (points, points[0]):
                model.nearest(rows)
                model.nearest(rows, 2)
                model.distances(rows[:2] if rows.ndim == 2 else rows)
