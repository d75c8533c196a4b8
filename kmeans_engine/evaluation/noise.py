"""Telling clusters from noise, which k-means also cuts into tidy cells."""

import math

import numpy as np

from kmeans_engine.clustering import DEFAULT_STOP
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.evaluation.axes import PrincipalAxes
from kmeans_engine.evaluation.scores import Scorer
from kmeans_engine.points.local import GivenPoints, LocalPoints
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.result import ClusteringResult

_ROWS = 2000  # the noise has at most this many rows, unless its clusters need more
_ROWS_A_CLUSTER = 40
_COPIES = 3  # of the noise: the one that scores best counts


def beats_noise(points: LocalPoints, axes: PrincipalAxes, result: ClusteringResult) -> bool:
    """Whether a result's squared silhouette is clearly above that of as many clusters in noise of the points' shape.

    The noise is uniform, with the points' variance along each principal axis: a Gaussian scores lower
    still. It may have fewer rows than the points, which only raises its score. A few rows cut off
    from all the others also score well, so the clusters must also explain a like share of the variance.
    """
    rng = np.random.default_rng(result.seed)
    weights = points.given_weights
    k = len(result.centroids)
    # As many rows of equal weight would give a mean of the same variance.
    effective = round(1 / ((weights / points.total_weight) ** 2).sum()) if len(weights) else len(points)
    count = max(k + 1, min(effective, max(_ROWS_A_CLUSTER * k, _ROWS)))
    mean, variances, _ = axes
    unit = variances[0] or 1.0
    half_widths = np.sqrt(3 * (variances / unit)) if variances[0] else np.ones(1)

    def scores_of_noise() -> tuple[float, float]:
        rows = rng.uniform(-half_widths, half_widths, (count, len(half_widths)))
        if points.metric.spherical:  # directions depend on how far from the origin the rows lie
            rows[:, -1] += np.linalg.norm(mean * points.scale) / math.sqrt(unit)
        noise = GivenPoints(rows, metric=points.metric, pool=points.pool)
        run = run_fit(noise, KMeansPlusPlus().select(k, noise, rng), DEFAULT_STOP)
        scorer = Scorer(noise, run.labels, run.centroids)
        return scorer.squared_silhouette(), scorer.separation()

    chance, separation = max(scores_of_noise() for _ in range(_COPIES))
    own = Scorer(points, result.labels, np.array(result.centroids))
    margin = 0.04 + 4 * max(chance, 0) / math.sqrt(count)  # chance strays further with few rows in few dimensions
    least = separation / 2 if separation > 0.05 else separation  # in few dimensions, slicing noise explains a lot
    return 1 - own.squared_silhouette() < (1 - chance) * math.exp(-margin) and own.separation() > least
