"""Telling clusters from noise, which k-means also cuts into tidy cells."""

import math

import numpy as np

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.kernels.jit import Array
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.search.scores import squared_silhouette_score

_ROWS, _ROWS_A_CLUSTER, _MOST_VALUES, _COPIES = 2000, 40, 2**22, 3


def beats_noise(points: PointSet, k: int, silhouette: float, seed: int) -> bool:
    """Whether this squared silhouette is clearly above that of k clusters in noise of the points' shape.

    The noise is uniform, with the points' variance along each principal axis: a Gaussian scores lower
    still. It may have fewer rows than the points, which only raises its score.
    """
    rng, weights = np.random.default_rng(seed), points.weights_at(np.arange(len(points)))
    effective = round(1 / ((weights / points.total_weight) ** 2).sum())
    count = max(k + 1, min(effective, max(_ROWS_A_CLUSTER * k, min(_ROWS, _MOST_VALUES // points.dimension))))
    sample = rng.permutation(np.flatnonzero(weights))[:count]
    spreads = principal_axes(points, sample)[0]
    noises = (rng.random((count, len(spreads))) * spreads for _ in range(_COPIES))
    clustering = KMeansClustering(k, workers=1)
    chance = max(squared_silhouette_score(noise, clustering.fit(noise).labels, workers=1) for noise in noises)
    margin = 0.04 + 4 * max(chance, 0) / math.sqrt(count)  # chance strays further with few rows in few dimensions
    return 1 - silhouette < (1 - chance) * math.exp(-margin)


def principal_axes(points: PointSet, sample: Array) -> tuple[Array, Array]:
    """The weighted spreads of these scaled rows, as shares of the largest, and their axes. Copies spread evenly."""
    rows, weights = points.take(sample), points.weights_at(sample)
    rows = (rows - rows[0]) * points.scale
    rows -= np.average(rows, axis=0, weights=weights)
    _, spreads, axes = np.linalg.svd(rows * np.sqrt(weights / weights.max())[:, None], full_matrices=False)
    return spreads / spreads[0] if spreads[0] else np.ones(len(spreads)), axes
