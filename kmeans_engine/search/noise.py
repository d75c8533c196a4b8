"""Telling clusters from noise, which k-means also cuts into tidy cells."""

import math

import numpy as np

from kmeans_engine.clustering import DEFAULT_STOP
from kmeans_engine.controller import run_until
from kmeans_engine.lloyd import Lloyd
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.search.axes import PrincipalAxes
from kmeans_engine.search.scores import Scorer

_ROWS, _ROWS_A_CLUSTER, _COPIES = 2000, 40, 3


def beats_noise(points: PointSet, axes: PrincipalAxes, k: int, silhouette: float, seed: int) -> bool:
    """Whether this squared silhouette is clearly above that of k clusters in noise of the points' shape.

    The noise is uniform, with the points' variance along each principal axis: a Gaussian scores lower
    still. It may have fewer rows than the points, which only raises its score.
    """
    rng, weights = np.random.default_rng(seed), points.given_weights
    effective = round(1 / ((weights / points.total_weight) ** 2).sum()) if len(weights) else len(points)
    count = max(k + 1, min(effective, max(_ROWS_A_CLUSTER * k, _ROWS)))
    mean, variances, _ = axes
    unit = variances[0] or 1.0
    reach = np.sqrt(3 * (variances / unit)) if variances[0] else np.ones(1)

    def score_of_noise() -> float:
        rows = rng.uniform(-reach, reach, (count, len(reach)))
        if points.metric == "cosine":  # directions depend on how far from the origin the rows lie
            rows[:, -1] += np.linalg.norm(mean * points.scale) / math.sqrt(unit)
        noise = PointSet(rows, metric=points.metric, pool=points.pool)
        lloyd = Lloyd(noise, KMeansPlusPlus().select(k, noise, rng))
        run_until(lloyd, DEFAULT_STOP)
        centroids = lloyd.finish().centroids
        return Scorer(noise, lloyd.assignment.labels, centroids).squared_silhouette()

    chance = max(score_of_noise() for _ in range(_COPIES))
    margin = 0.04 + 4 * max(chance, 0) / math.sqrt(count)  # chance strays further with few rows in few dimensions
    return 1 - silhouette < (1 - chance) * math.exp(-margin)
