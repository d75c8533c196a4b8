"""Telling clusters from noise, which k-means also cuts into tidy cells."""

import math

import numpy as np

from kmeans_engine.clustering import DEFAULT_STOP
from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.evaluation.axes import PrincipalAxes
from kmeans_engine.evaluation.scores import Scorer
from kmeans_engine.evaluation.sweep.sampled import SampledSilhouette
from kmeans_engine.points.local import GivenPoints, LocalPoints
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array

_ROWS = 2000  # the noise has at most this many rows, unless its clusters need more
_ROWS_A_CLUSTER = 40
_COPIES = 3  # of the noise: the one that scores best counts


def beats_noise(points: LocalPoints, axes: PrincipalAxes, result: ClusteringResult) -> bool:
    """Whether a result's silhouette is clearly above that of as many clusters in noise of the points' shape.

    The noise is uniform, with the variance along each of `axes`, those of the embedded points: a Gaussian scores lower
    still. It may have fewer rows than the points, which only raises its score. A few rows cut off
    from all the others also score well, so the clusters must also explain a like share of the variance.
    """
    if (k := len(result.centroids)) == 1:
        return False
    rng = np.random.default_rng(0)  # a yardstick, which is the same for every seed
    weights = points.given_weights
    # As many rows of equal weight would give a mean of the same variance.
    effective = round(1 / ((weights / points.total_weight) ** 2).sum()) if len(weights) else len(points)
    count = max(k + 1, min(effective, max(_ROWS_A_CLUSTER * k, _ROWS)))
    mean, variances, _ = axes
    embedded = points.embedded
    unit = variances[0] or 1.0
    half_widths = np.sqrt(3 * (variances / unit)) if variances[0] else np.ones(1)

    def scores_of_noise(copy: int) -> tuple[float, float]:
        rows = rng.uniform(-half_widths, half_widths, (count, len(half_widths)))
        if not points.metric.has_means and len(half_widths) > 1:  # such distances change as the cloud turns
            angle = copy / (_COPIES - 1) * math.pi / 4
            rows[:, :2] = rows[:, :2] @ [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
        if embedded.metric.spherical:  # directions depend on how far from the origin the rows lie
            rows[:, -1] += np.linalg.norm(mean * embedded.scale) / math.sqrt(unit)
        noise = GivenPoints(rows, metric=embedded.metric, pool=points.pool)
        run = run_fit(noise, KMeansPlusPlus().select(k, noise, rng), DEFAULT_STOP)
        return _scores(noise, run.labels, run.centroids, run.cost)

    chance, separation = max(map(scores_of_noise, range(_COPIES)))
    silhouette, own_separation = _scores(points, result.labels, np.array(result.centroids), result.cost)
    margin = 0.04 + 4 * max(chance, 0) / math.sqrt(count)  # chance strays further with few rows in few dimensions
    least = separation / 2 if separation > 0.05 else separation  # in few dimensions, slicing noise explains a lot
    return 1 - silhouette < (1 - chance) * math.exp(-margin) and own_separation > least


def _scores(points: LocalPoints, labels: Array, centroids: Array, cost: float) -> tuple[float, float]:
    """The squared silhouette, and the variance between clusters over that within. Without means, their like."""
    if points.metric.has_means:
        scorer = Scorer(points, labels, centroids)
        return scorer.squared_silhouette(), scorer.separation()
    undivided = run_fit(points, centroids[:1], MaxIterations(1), last_assignment=False).cost
    silhouette = SampledSilhouette(points).of(labels, len(centroids))
    return 1 - (1 - silhouette) ** 2, (undivided / cost) ** 2 - 1 if cost else math.inf
